"""The files that lie beside a cohort, and the way back from its runs to their traces."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from maatml.cohorts.catalog import Catalog, read_catalog
from maatml.cohorts.strata import Tags
from maatml.cohorts.tags import read_tags
from maatml.errors import refuse
from maatml.records.cohorts import Cohort, Member, Sources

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
        return self.cohort.with_name(f".{self.cohort.name}.lock")

    def tags_now(self, cohort: Cohort) -> Tags:
        """The frozen tags, as a reviewer has changed them since."""
        return {**cohort.tags, **(read_tags(self.tags) if self.tags.exists() else {})}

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
                catalog = read_catalog(window, cohort.settings, skip_malformed=True)
                yield catalog, [member for member in wanted if holds(catalog, member)]
                wanted = [member for member in wanted if not holds(catalog, member)]

    def _named(self, files: Iterable[Path]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(relative(file, self.cohort.parent) for file in files))

    def _found(self, names: Iterable[str]) -> list[Path]:
        return [file for name in names if (file := self.cohort.parent / name).exists()]


def evidence_of(file: Path) -> Path:
    """The file itself or, if it is a cohort, its Report."""
    if not file.is_file():
        return file
    with file.open("rb") as stream:
        if b'"schema_version": "cohort/v' not in stream.read(64):
            return file
    if not (report := CohortFiles(file).report).exists():
        fix = "Score every selected run, and give `cohort create` the table as --scores."
        raise refuse("this cohort has no Report beside it", file=file, fix=fix)
    return report


def holds(catalog: Catalog, member: Member) -> bool:
    """Whether the catalog has this very run, and not another under its id."""
    run = catalog.executions.get(member.id)
    return run is not None and (run.tools, run.turns, run.captures) == (
        member.tools,
        member.turns,
        member.captures,
    )


def relative(file: Path, folder: Path) -> str:
    return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()


def spare_inputs(out: Path, inputs: Iterable[Path]) -> None:
    if out.resolve() in {file.resolve() for file in inputs}:
        raise refuse(
            "this file is an input, and would be overwritten", file=out, fix="Name another with --out."
        )
