"""`cohort catalog`: what a set of traces holds, without their payload."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

import msgspec

from maatml.cohorts.catalog import Catalog, read_catalog
from maatml.cohorts.entries import trace_files
from maatml.cohorts.strata import counts_of
from maatml.errors import listing, refuse
from maatml.plan.cohort import CohortRequest, ReadingOptions, compile_request
from maatml.progress import log
from maatml.records.cohort_results import CatalogSummary
from maatml.records.files import staged_file
from maatml.steps.cohorts.files import Paths, relative, spare_cohort
from maatml.steps.policies.outputs import answering

_ROW = b'{"schema_version":"execution/v1",%b,"file":%b,"line":%b,"pointer":%b}\n'


def catalog_traces(
    inputs: Paths,
    overrides: Sequence[str] = (),
    *,
    out: Path | str | None = None,
    **options: Unpack[ReadingOptions],
) -> CatalogSummary:
    """Count the runs in trace files and, with `out`, write a line of metadata for each."""
    request = request_of(inputs, options, overrides)
    files = trace_files(map(Path, request.traces))
    spare_cohort(out)
    with answering([out], [*files, *inputs]):
        catalog = read_catalog(files, request, request.skip_malformed)
        if out:
            _write(catalog, Path(out))
    runs = catalog.executions.values()
    strata: dict[str, dict[str, int]] = {}
    for (axis, value), count in sorted(counts_of(runs, {}).items()):
        strata.setdefault(axis, {})[value] = count
    warn_of_unknown_tools(catalog)
    return CatalogSummary(
        executions=len(runs),
        tasks=len({run.task for run in runs}),
        scored=sum(run.score is not None for run in runs),
        formats=dict(sorted(catalog.formats.items())),
        excluded=dict(sorted(catalog.excluded.items())),
        strata=strata,
        tools=dict(sorted(catalog.tools.items())),
        out=str(out) if out else None,
    )


def request_of(inputs: Paths, options: Mapping[str, object], overrides: Sequence[str]) -> CohortRequest:
    """`inputs` are trace files, and at most one YAML file of settings."""
    files = [Path(it) for it in inputs if Path(it).suffix.lower() in (".yaml", ".yml")]
    if len(files) > 1:
        raise refuse(f"give one file of settings, not {listing(files)}")
    traces = [str(it) for it in inputs if Path(it) not in files]
    request = compile_request(files[0] if files else None, {**options, "traces": traces or None}, overrides)
    if not request.traces:
        raise refuse("there are no traces to read", fix="Name their files, here or under `traces`.")
    return request


def warn_of_unknown_tools(catalog: Catalog) -> None:
    if unknown := sorted(tool for tool, kind in catalog.tools.items() if kind == "unknown"):
        log.warning(
            "Whether these tools write is unknown: %s. Say with --read-tools or --write-tools.",
            listing(unknown),
        )


def _write(catalog: Catalog, out: Path) -> None:
    encode = msgspec.json.Encoder().encode
    files = {file: encode(relative(file, out.parent)) for file in {it.file for it in catalog.places.values()}}
    with staged_file(out) as draft, draft.open("wb") as stream:
        for name in sorted(catalog.executions):
            file, line, pointer = catalog.places[name]
            fields = encode(catalog.executions[name])[1:-1]
            stream.write(_ROW % (fields, files[file], encode(line), encode(pointer)))
