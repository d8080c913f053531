"""All the records of a model folder, read together. model.yml is not among them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from maatml.records.corpus import CorpusLock
from maatml.records.derivations import Sweep
from maatml.records.evaluations import numbered
from maatml.records.ledger import Look
from maatml.records.output import LEADERBOARD, Output
from maatml.records.reports import Report
from maatml.records.runs import Run, Runs, all_looks
from maatml.records.studies import Leaderboard, SeedStudy, seed_studies
from maatml.records.verdicts import Verdict, recorded_verdicts


@dataclass(frozen=True)
class RunFile:
    """A run, and what was recorded of it."""

    run: Run
    reports: dict[str, Report]
    """By their path from the model folder, oldest first."""
    lock: CorpusLock | None
    sweep: Sweep | None
    """Its last search for an operating point."""


@dataclass(frozen=True)
class Dossier:
    files: list[RunFile]
    verdicts: list[Verdict]
    looks: list[Look]
    studies: list[SeedStudy]
    leaderboards: list[Leaderboard]

    @classmethod
    def read(cls, output: Output) -> Self:
        runs, reports = Runs(output).all(), _reports(output)
        return cls(
            files=[_run_file(output, run, reports.get(run.run_id, {})) for run in runs],
            verdicts=recorded_verdicts(output).read(),
            looks=all_looks(output),
            studies=seed_studies(output),
            leaderboards=[*map(Leaderboard.read, sorted(output.root.glob(f"studies/*/{LEADERBOARD}")))],
        )

    @property
    def reports(self) -> list[Report]:
        return [report for file in self.files for report in file.reports.values()]


def _reports(output: Output) -> dict[str, dict[str, Report]]:
    """Each run's Reports. The current one is a copy of a numbered one, and is listed once."""
    paths = sorted([*output.eval.glob("*.json"), *output.eval.glob("replay/*.json")])
    found: dict[bytes, Path] = {}
    for path in sorted(paths, key=lambda path: -len(path.suffixes)):
        found.setdefault(path.read_bytes(), path)
    by_run: dict[str, dict[str, Report]] = {}
    reports = [(Report.parse(data, path), output.relative(path)) for data, path in found.items()]
    for report, name in sorted(reports, key=lambda pair: (pair[0].created, pair[1])):
        if report.subject:
            by_run.setdefault(report.subject.run_id, {})[name] = report
    return by_run


def _run_file(output: Output, run: Run, reports: dict[str, Report]) -> RunFile:
    lock = output.corpus_lock(run.run_id)
    sweeps = map(Sweep.read, numbered(output.operating_points, run.run_id))
    return RunFile(
        run,
        reports,
        CorpusLock.read(lock) if lock.exists() else None,
        max(sweeps, key=lambda sweep: sweep.created, default=None),
    )
