"""`cohort create`, `cohort score` and `cohort tag`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from maatml.cohorts.assembly import assemble, rescored
from maatml.cohorts.catalog import Catalog, read_catalog
from maatml.cohorts.marks import Marks, read_marks
from maatml.cohorts.selection import ticket, tickets_of
from maatml.cohorts.strata import Tags
from maatml.cohorts.tags import joined, read_tags, write_tags
from maatml.errors import Refusal, listing, refuse
from maatml.plan.cohort import CohortOptions, check_drift, split_commas
from maatml.progress import log
from maatml.records.cohort_results import Created, Tagged
from maatml.records.cohorts import Cohort
from maatml.records.files import locked
from maatml.records.reports import Report
from maatml.steps.cohorts.catalog import request_of, warn_of_unknown_tools
from maatml.steps.cohorts.files import CohortFiles, Paths, holds, report_of, spare_cohort
from maatml.steps.policies.outputs import answering


def create_cohort(inputs: Paths, overrides: Sequence[str] = (), **options: Unpack[CohortOptions]) -> Created:
    """Select a cohort from trace files, or as a YAML file says. `options` are that file's keys."""
    request = request_of(inputs, options, overrides)
    if request.out is None:
        raise refuse("the cohort needs a file", fix="Add --out cohort.json.")
    files = CohortFiles(Path(request.out))
    before = CohortFiles(Path(request.expand_from)) if request.expand_from else None
    marks = read_marks(Path(request.scores), request.skip_malformed) if request.scores else None
    given_tags = read_tags(Path(request.tags)) if request.tags else {}

    with locked(files.lock):
        replaced = _replaced(files.cohort)
        earlier = Cohort.read(before.cohort) if before else None
        settings = request.settings(earlier.settings if earlier else None)
        if before and earlier:
            check_drift(settings, earlier.settings, before.cohort)
        catalog = read_catalog(map(Path, request.traces), settings, request.skip_malformed)
        tags = before.tags_now(earlier) if before and earlier else {}
        tags = joined(tags if files == before else joined(tags, files.noted_tags()), given_tags)
        cohort = assemble(catalog, settings, tags=tags, marks=marks, earlier=earlier)
        _point_out(cohort, catalog, given_tags, marks)

        windows, scores = before.sources() if before else ([], [])
        if replaced and not _frozen(replaced) <= _frozen(cohort):
            replaced.write(kept := files.beside(f"{replaced.split_contract.id[:12]}.json"))
            log.warning("%s held another selection, which is kept as %s.", files.cohort, kept)
        # First, so that no Report outlives the cohort that it describes.
        files.report.unlink(missing_ok=True)
        scores = [Path(request.scores), *scores] if request.scores else scores
        files.keep_sources([catalog.files, *windows], scores)
        cohort.write(files.cohort)
        report = report_of(cohort, files.report, files.cohort.stem)
    return Created(cohort, files.cohort, files.report if report else None)


def score_cohort(cohort: Path | str, scores: Path | str, out: Path | str | None = None) -> Report:
    """The Report of a frozen cohort under any model's scores. Two such Reports pair up row by row."""
    spare_cohort(out)
    with answering([out], [cohort, scores]):
        scored = rescored(Cohort.read(Path(cohort)), read_marks(Path(scores)))
        if not (report := report_of(scored, Path(out) if out else None, Path(scores).stem)):
            missing = [member.id for member in scored.selection if member.score is None]
            message = f"it has no score for {listing(missing, 3) or 'any run, as the cohort is empty'}"
            raise refuse(message, file=scores, fix="Score every selected run. A crash is a score too.")
        return report


def tag_execution(cohort: Path | str, execution: str, tags: Sequence[str], remove: bool = False) -> Tagged:
    """Note tags beside the cohort, whose own file stays frozen. Its next expansion takes them in."""
    files = CohortFiles(Path(cohort))
    if not files.cohort.is_file():
        raise refuse("no such file", file=files.cohort)
    given = {tag for text in tags for tag in split_commas(text)}
    with locked(files.lock):
        frozen = Cohort.read(files.cohort)
        if ticket(execution, frozen.settings.seed) not in tickets_of(frozen):
            fix = f"Its ids are like {listing((member.id for member in frozen.selection), 3)}."
            raise refuse(f"no run has the id '{execution}'", file=files.cohort, fix=fix)
        now = set(files.tags_now(frozen).get(execution, ()))
        changed = tuple(sorted(now - given if remove else now | given))
        write_tags({**files.noted_tags(), execution: changed}, files.tags)
    return Tagged(id=execution, tags=changed, file=str(files.tags))


def _replaced(out: Path) -> Cohort | None:
    try:
        return Cohort.read(out) if out.exists() and out.stat().st_size else None
    except Refusal:
        message = "this file is no cohort, and would be overwritten"
        raise refuse(message, file=out, fix="Name another.") from None


def _frozen(cohort: Cohort) -> set[tuple[str, str | None]]:
    return {(member.id, member.split) for member in cohort.selection}


def _point_out(cohort: Cohort, catalog: Catalog, tags: Tags, marks: Marks | None) -> None:
    """Warn of inputs that match nothing, which is nearly always a slip."""
    seen, seed = tickets_of(cohort) if cohort.tags else set(), cohort.settings.seed
    if strays := [name for name in cohort.tags if name in tags and ticket(name, seed) not in seen]:
        log.warning("%d tagged ids are no run's so far: %s", len(strays), listing(strays, 3))
    if marks and cohort.selection and all(member.score is None for member in cohort.selection):
        log.warning("No score is for a selected run. Their ids are like %s.", cohort.selection[0].id)
    if others := [it.id for it in cohort.selection if it.id in catalog.executions and not holds(catalog, it)]:
        log.warning(
            "These traces differ from the frozen runs of the same ids, which stand: %s", listing(others, 3)
        )
    warn_of_unknown_tools(catalog)
