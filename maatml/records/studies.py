"""What a study found: the spread of one recipe over seeds, or a sweep's leaderboard."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Literal, Self

from pydantic import Field, JsonValue

from maatml.digests import digest_value
from maatml.plan.schema import RunTier
from maatml.records.base import Part, Record
from maatml.records.decisions import Status
from maatml.records.output import Output
from maatml.records.runs import RunId


class Spread(Part):
    """One metric over seeds. It has no summary unless every seed has a value: survivors would flatter."""

    values: tuple[float | None, ...]
    """In the order of the trials."""
    mean: float | None = None
    sd: float | None = None
    """The sample standard deviation, which takes two seeds."""
    min: float | None = None
    max: float | None = None

    @classmethod
    def of(cls, values: Sequence[float | None]) -> Self:
        known = [value for value in values if value is not None]
        if len(known) < len(values):
            return cls(values=tuple(values))
        sd = stdev(known) if len(known) > 1 else None
        return cls(values=tuple(values), mean=fmean(known), sd=sd, min=min(known), max=max(known))


class Trial(Part):
    """One job of a study. It is finished once its run has been trained and evaluated."""

    run_id: RunId
    seed: int
    status: Literal["finished", "failed", "unfinished"]
    error: str | None = None
    weights: str | None = None


class Trials(Part):
    """One recipe at each of its seeds."""

    overrides: tuple[str, ...]
    """Those that the seeds share."""
    trials: tuple[Trial, ...] = Field(min_length=1)
    metrics: dict[str, Spread]

    @property
    def missing(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.status != "finished"]


class SeedStudy(Record, Trials):
    """`output/seeds/<first-run>-xN.json`. Its metrics are on test."""

    schema_version: Literal["seed-study/v1"] = "seed-study/v1"
    study_id: str
    name: str
    tier: RunTier
    benchmark_version: str
    headline: str
    departures: tuple[str, ...] = ()
    """The overridden keys that made its Reports exploratory."""


class Variant(Trials):
    rank: int | None
    """None where a seed has not finished, or leaves the metric undefined. Equal means share a rank."""
    differs: dict[str, JsonValue]
    """Its value of each key on which the sweep's plans disagree."""


class Leaderboard(Record):
    """`output/studies/<study>/leaderboard.json`. Its metrics are on val."""

    schema_version: Literal["leaderboard/v1"] = "leaderboard/v1"
    study_id: str
    name: str
    tier: RunTier
    population: str
    metric: str
    variants: tuple[Variant, ...]
    """Best first."""
    best: str | None
    """Of the first variant's runs, the best on val."""


class Study(Part):
    """What `train` answers with when it makes several runs."""

    study: str
    """The path of the spread, or of the leaderboard."""
    study_id: str
    runs: tuple[str, ...]
    complete: bool
    launched: int
    """How many jobs had something left to do."""
    spread: SeedStudy | None = None
    leaderboard: Leaderboard | None = None

    @property
    def status(self) -> Status:
        is_unranked = self.leaderboard and not self.leaderboard.best
        return "pass" if self.complete and not is_unranked else "investigate"


class PlannedJob(Part):
    overrides: tuple[str, ...]
    hash: str
    plan: dict[str, JsonValue]
    differs: dict[str, JsonValue]
    seed: int
    run_id: str | None
    """The run that an earlier study made for this job."""
    steps: tuple[Literal["train", "resume", "evaluate"], ...]


class PlannedStudy(Part):
    launcher: str
    split: Literal["val", "test"]
    metric: str
    jobs: tuple[PlannedJob, ...]


def spread_path(output: Output, study: SeedStudy) -> Path:
    """An exploratory study may share its runs with the one that supports floors, so never its file."""
    mark = f".exploratory-{digest_value(study.overrides)[:8]}" if study.departures else ""
    return output.seeds / f"{study.trials[0].run_id}-x{len(study.trials)}{mark}.json"


def seed_studies(output: Output) -> list[SeedStudy]:
    """Every recorded spread, in the order of their first runs."""
    return [SeedStudy.read(path) for path in sorted(output.seeds.glob("*.json"))]
