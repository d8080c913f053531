"""`cohort export`: the selected runs as a benchmark."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from maatml.cohorts.benchmark import benchmark_rows
from maatml.cohorts.entries import trace_files
from maatml.errors import listing, refuse, suggest
from maatml.records.cohort_results import Exported
from maatml.records.cohorts import Cohort, Member
from maatml.records.files import write_atomically
from maatml.steps.cohorts.files import CohortFiles, Paths
from maatml.steps.policies.outputs import answering


def export_cohort(
    cohort: Path | str,
    out: Path | str,
    *,
    split: str = "holdout",
    allow_payload: bool = False,
    traces: Paths = (),
) -> Exported:
    """Write a split's runs, with their prompts and weights, as a benchmark that `prepare` takes."""
    files, out = CohortFiles(Path(cohort)), Path(out)
    frozen = Cohort.read(files.cohort)
    if not allow_payload:
        raise refuse(
            "a benchmark holds the runs' prompts and replies", fix="Pass --allow-payload to write them."
        )
    if out.suffix.lower() != ".jsonl":
        raise refuse("a benchmark is written as JSON Lines", file=out, fix="End its name in .jsonl.")
    if not (wanted := {it.id: it for it in frozen.selection if split in (it.split, "all")}):
        fix = suggest(split, [*frozen.split_contract.counts, "all"])
        raise refuse(f"no selected run is in the split '{split}'", file=files.cohort, fix=fix)
    windows, scores = files.sources()
    given = trace_files(map(Path, traces))
    with answering([out], [*(it for window in windows for it in window), *scores, *given]):
        rows = _rows(files, frozen, wanted, traces)
        write_atomically(out, msgspec.json.Encoder().encode_lines(rows))
    weighted, tasks = sum(it.weight > 0 for it in wanted.values()), {it.task for it in wanted.values()}
    return Exported(out=str(out), split=split, rows=len(rows), weighted=weighted, tasks=len(tasks))


def _rows(files: CohortFiles, frozen: Cohort, wanted: Mapping[str, Member], traces: Paths) -> list[object]:
    rows, located = dict[str, object](), set[str]()
    for catalog, found in files.located(frozen, traces):
        located.update(member.id for member in found)
        rows |= {
            row["sample_id"]: row for row in benchmark_rows([it for it in found if it.id in wanted], catalog)
        }
    # Leaving a run out would leave its weight out, and bias whatever is measured on the rest.
    if gone := sorted(wanted.keys() - located):
        raise refuse(
            f"the traces of these runs are gone or changed: {listing(gone, 3)}",
            fix="Name them with --traces.",
        )
    if silent := sorted(wanted.keys() - rows.keys()):
        raise refuse(f"the traces of these runs hold no user's request to export: {listing(silent, 3)}")
    return [rows[name] for name in wanted]
