"""The files that lie beside a cohort, and the way back from its runs to their traces."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from maatml.cohorts.catalog import Catalog, read_catalog
from maatml.cohorts.entries import record_kind
from maatml.cohorts.marks import outcomes_of
from maatml.cohorts.strata import Tags
from maatml.cohorts.tags import read_tags
from maatml.errors import refuse
from maatml.measure.storage import store_outcomes
from maatml.records.cohorts import Cohort, Member, Sources
from maatml.records.files import lock_beside
from maatml.records.reports import Method, Readiness, Report
from maatml.steps.policies.receipts import OUTCOMES, write_receipt

Paths = Sequence[Path | str]


@dataclass(frozen=True)
class CohortFiles:
    cohort: Path

    def beside(self, ending: str) -> Path:
        return self.cohort.with_name(f"{self.cohort.name.removesuffix('.json')}.{ending}")

    @property
    def report(self) -> Path:
        return self.beside("report.json")

    @property
    def tags(self) -> Path:
        return self.beside("tags.json")

    @property
    def lock(self) -> Path:
        return lock_beside(self.cohort)

    def tags_now(self, cohort: Cohort) -> Tags:
        """The frozen tags, as a reviewer has changed them since."""
        return {**cohort.tags, **self.noted_tags()}

    def noted_tags(self) -> Tags:
        return read_tags(self.tags) if self.tags.exists() else {}

    def sources(self) -> tuple[list[list[Path]], list[Path]]:
        """The trace files of each window, and the files of scores, latest first."""
        file = self.beside("sources.json")
        sources = Sources.read(file) if file.exists() else Sources()
        return list(map(self._found, sources.windows)), self._found(sources.scores)

    def keep_sources(self, windows: Iterable[Iterable[Path]], scores: Iterable[Path]) -> None:
        sources = Sources(windows=tuple(dict.fromkeys(map(self._named, windows))), scores=self._named(scores))
        sources.write(self.beside("sources.json"))

    def located(self, cohort: Cohort, given: Paths = ()) -> Iterator[tuple[Catalog, list[Member]]]:
        """Each window that is still on disk, with the selected runs that it holds as they were frozen."""
        wanted = list(cohort.selection)
        for window in [list(map(Path, given)), *self.sources()[0]]:
            if wanted and window:
                catalog = read_catalog(window, cohort.settings, skip_malformed=True, keep_spans=True)
                yield catalog, [member for member in wanted if holds(catalog, member)]
                wanted = [member for member in wanted if not holds(catalog, member)]

    def _named(self, files: Iterable[Path]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(relative(file, self.cohort.parent) for file in files))

    def _found(self, names: Iterable[str]) -> list[Path]:
        return [file for name in names if (file := self.cohort.parent / name).exists()]


def report_of(cohort: Cohort, out: Path | None, name: str) -> Report | None:
    """None until every weighted run has a score."""
    if (outcomes := outcomes_of(cohort.selection)) is None:
        return None
    return write_receipt(outcomes, Method(), out, name=name, cohort=_readiness(cohort))


def evidence_of(file: Path) -> Path:
    """The file itself or, if it is a cohort, its Report, which must be of these very runs and scores."""
    if record_kind(file) != "cohort":
        return file
    cohort, report = Cohort.read(file), CohortFiles(file).report
    if (outcomes := outcomes_of(cohort.selection)) is None:
        fix = "Score every selected run, and give `cohort create` the table as --scores."
        raise refuse("this cohort is not fully scored, so it has no Report", file=file, fix=fix)
    fix = f"Bring its own {report.name} and {OUTCOMES}/ along, or run its `cohort create` again."
    if not report.exists():
        raise refuse("this cohort's Report is not beside it", file=file, fix=fix)
    found = Report.read(report)
    with TemporaryDirectory() as scratch:
        if (found.outcomes, found.cohort) != (store_outcomes(outcomes, Path(scratch)), _readiness(cohort)):
            raise refuse(f"{report.name} is of other runs or scores than this cohort's", file=file, fix=fix)
    return report


def _readiness(cohort: Cohort) -> Readiness:
    return Readiness(ready=cohort.ready, blocking=cohort.blocking)


def holds(catalog: Catalog, member: Member) -> bool:
    """Whether the catalog has this very run, and not another under its id."""
    run = catalog.executions.get(member.id)
    frozen = member.tools, member.turns, member.captures
    return run is not None and (run.tools, run.turns, run.captures) == frozen


def relative(file: Path, folder: Path) -> str:
    return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()


def spare_cohort(out: Path | str | None) -> None:
    if out and record_kind(Path(out)) in ("cohort", "cohort-sources"):
        raise refuse("this file belongs to a frozen cohort", file=out, fix="Name another with --out.")
