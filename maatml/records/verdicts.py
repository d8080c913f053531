"""The recorded answer of `ship-check`."""

from typing import Literal

from maatml.records.base import Part, Record
from maatml.records.decisions import Decision, GateDecision
from maatml.records.journal import Journal
from maatml.records.measurements import Interval
from maatml.records.output import Output
from maatml.records.seals import Sealed


class Change(Part):
    """One gated metric, candidate against baseline, on the same rows."""

    gate: str
    metric: str
    candidate: float | None
    baseline: float | None
    difference: float | None
    interval: Interval | None
    better: int | None = None
    worse: int | None = None
    """How many rows flipped each way, for a metric that counts rows."""
    better_ids: tuple[str, ...] = ()
    worse_ids: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """One slice may be held to several metrics."""
        return self.gate if self.gate == self.metric else f"{self.gate} ({self.metric})"


class Delta(Decision):
    changes: tuple[Change, ...] = ()


class Verdict(Sealed):
    schema_version: Literal["verdict/v1"] = "verdict/v1"
    created: str
    ship: bool
    candidate: str
    baseline: str | None
    reasons: tuple[str, ...]
    """Why not."""
    notes: tuple[str, ...]
    self_derived: bool
    replayed: bool
    benchmark_version: str | None
    plan_hash: str
    absolute: GateDecision
    delta: Delta | None
    """None for a first release, and where the two Reports cannot be compared."""
    population: Decision


def recorded_verdicts(output: Output) -> Journal[Verdict]:
    return Journal(output.root / "verdicts.jsonl", Verdict, output.lock)


class Release(Record):
    """A run was cleared to ship, or exported, at this threshold. As a baseline it is held to that one."""

    schema_version: Literal["release/v1"] = "release/v1"
    created: str
    run_id: str
    threshold: float | None


def recorded_releases(output: Output) -> Journal[Release]:
    return Journal(output.root / "releases.jsonl", Release, output.lock)
