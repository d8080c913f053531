"""`runs --pack`: a run, with all that a verdict on it reads, as one file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from maatml.data.seen import SEEN
from maatml.errors import refuse
from maatml.measure.storage import outcomes_path
from maatml.records.archives import entries, write_archive
from maatml.records.bundles import REPORTS, Bundle, Packed, place_of
from maatml.records.derivations import written_floors
from maatml.records.evaluations import Evaluations, numbered
from maatml.records.ledger import Look
from maatml.records.output import LOCK, Output
from maatml.records.reports import Report
from maatml.records.runs import LATEST, Run, Runs, all_looks
from maatml.records.signatures import sign_digest
from maatml.records.verdicts import recorded_releases, recorded_verdicts
from maatml.steps.history import recorded_output


def pack(
    folder: Path | str, run: str = LATEST, *, with_checkpoints: bool = False, key: Path | str | None = None
) -> Packed:
    """Write `output/bundles/<run>.maatml-run.tar.gz`, signed if a private `key` is named."""
    output = recorded_output(folder)
    found = Runs(output).finished(run)
    target = output.bundle(found.run_id)
    bundle = write_bundle(output, found, target, with_checkpoints, Path(key) if key else None)
    return Packed(
        bundle=str(target),
        run_id=found.run_id,
        files=len(bundle.files),
        bytes=target.stat().st_size,
        signed=bundle.signature is not None,
    )


def write_bundle(
    output: Output, run: Run, target: Path, with_checkpoints: bool, key: Path | None = None
) -> Bundle:
    bundle = Bundle(
        files={},
        run=run,
        looks=tuple(all_looks(output)),
        floors=tuple(written_floors(output).read()),
        verdicts=tuple(recorded_verdicts(output).read()),
        releases=tuple(recorded_releases(output).read()),
    ).narrowed()
    paths = [
        *_run_files(output, run, with_checkpoints),
        *_evidence_files(output, run, bundle.looks),
        *numbered(output.operating_points, run.run_id),
    ]
    sources = {path.relative_to(output.root).as_posix(): path for path in paths}
    bundle = bundle.model_copy(update={"files": entries(sources)})
    if fault := incompleteness(bundle):
        raise refuse(f"run {run.run_id} cannot be packed: {fault}", fix="Restore it, or train again.")
    if key:
        bundle = bundle.model_copy(update={"signature": sign_digest(bundle.digest, key)})
    write_archive(target, bundle, sources)
    return bundle


def incompleteness(bundle: Bundle) -> str | None:
    """Why the files are not enough for the run to be judged."""
    run = bundle.run
    if run.status == "finished" and bundle.weights_hash != run.weights_hash:
        return "its weights are missing, or were changed after it was trained"
    missing = [name for name in (SEEN, LOCK) if f"runs/{run.run_id}/{name}" not in bundle.files]
    return f"its {missing[0]} is missing" if missing else None


def _run_files(output: Output, run: Run, with_checkpoints: bool) -> Iterator[Path]:
    directory = output.run(run.run_id)
    for path in directory.rglob("*"):
        top = path.relative_to(directory).parts[0]
        is_selected = run.weights and path.is_relative_to(directory / run.weights)
        is_wanted = not top.startswith(".") and (with_checkpoints or not top.startswith("checkpoint-"))
        if path.is_file() and (is_selected or is_wanted):
            yield path


def _evidence_files(output: Output, run: Run, looks: Sequence[Look]) -> Iterator[Path]:
    evaluations, own = Evaluations(output), f"{run.run_id}.*"
    candidates = {
        *output.eval.glob(own),
        *output.eval.glob(f"replay/{own}"),
        *output.eval.glob(f"select/{run.run_id}/*"),
        *(output.folder / look.report for look in looks if look.report),
    }
    for path in candidates:
        if path.is_file() and place_of(path.relative_to(output.root).as_posix(), run.run_id) in REPORTS:
            yield path
            yield from filter(Path.is_file, files_behind(Report.read(path), evaluations))


def files_behind(report: Report, evaluations: Evaluations) -> Iterator[Path]:
    """The Outcomes and the prediction cache that a Report names."""
    if report.outcomes:
        yield outcomes_path(evaluations.outcomes, report.outcomes)
    if report.subject and report.subject.predictions:
        yield evaluations.cache(report.subject.predictions)
