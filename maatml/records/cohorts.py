"""A cohort of agent runs, and the catalog that it is drawn from. Neither holds payload."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from maatml.plan.cohort import CohortSettings
from maatml.records.base import Part, Record

CohortSplit = Literal["train", "dev", "holdout"]
ToolClass = Literal["read", "write", "unknown"]


class Place(NamedTuple):
    """Where a trace or a score stands: a line, a JSON pointer into the file or that line, or both."""

    file: Path
    line: int | None = None
    pointer: str = ""

    def __str__(self) -> str:
        line, pointer = f":{self.line}" if self.line else "", f"#{self.pointer}" if self.pointer else ""
        return f"{self.file}{line}{pointer}"


@dataclass(slots=True, kw_only=True)
class Execution:
    """What one run did. A plain class, since a catalog holds hundreds of thousands."""

    id: str
    task: str
    """Runs of one task share a split, and count as one in every interval."""
    eval_row: str
    captures: tuple[str, ...] = ()
    outcome: str = "unknown"
    mode: str
    tools: tuple[str, ...]
    recovery: str
    turns: int
    """The number of model calls."""
    confidence: str | None = None
    score: float | None = None
    reasons: tuple[str, ...] = ()
    """The scorer's codes, never its prose."""
    split: CohortSplit | None = None


@dataclass(slots=True, kw_only=True)
class Member(Execution):
    tags: tuple[str, ...]
    batch: int
    """The increment that selected it."""
    weight: float
    """How many runs it stands for. Zero if it was added for coverage alone."""


class Stratum(Part):
    axis: str
    value: str
    available: int
    """Runs in the sources of every increment."""
    captured: int
    """Those still at hand: in this window, or frozen in the cohort."""
    target: int
    selected: int
    splits: dict[str, int]
    rule: Literal["high-consequence", "rare", "declared", "once-rare", "target"]
    status: Literal["filled", "underfilled", "uncovered"]
    ever_rare: bool

    @property
    def name(self) -> str:
        return f"{self.axis}={self.value}"


class Cell(Part):
    """The runs of one increment that share their rarest stratum. Its first `drawn` are a random sample."""

    batch: int
    stratum: str
    drawn: int
    tickets: str
    """The seeded hash of each run's id, in order, between spaces. They tell a new run from a known one."""


class Bounds(Part):
    estimate: float
    lower: float | None
    upper: float | None

    @property
    def reach(self) -> float | None:
        if self.lower is None or self.upper is None:
            return None
        return max(self.estimate - self.lower, self.upper - self.estimate)


class Judged(Part):
    """The latest increment that was fully scored, against which the next is compared."""

    tasks: int
    estimates: dict[str, float]
    stable: bool


class Shift(Part):
    stratum: str
    before: float
    after: float


class Stability(Part):
    status: Literal["stable", "unstable", "unscored"]
    tolerance: float
    moved: dict[str, float] = {}
    """Each metric's change since the increment before."""
    shifts: tuple[Shift, ...] = ()
    """The strata whose share of the workload moved by more than the tolerance."""
    judged: Judged | None = None


class Need(Part):
    """What stands between the cohort and readiness."""

    code: str
    amount: int | None
    unit: Literal["runs", "tasks", "scores"]
    advice: str


class SplitContract(Part):
    id: str
    """The hash of every selected run's task and split, and of the contract before."""
    version: int
    parent: str | None
    counts: dict[str, int]


class Cohort(Record):
    schema_version: Literal["cohort/v1"] = "cohort/v1"
    ready: bool
    blocking: tuple[str, ...]
    needs: tuple[Need, ...]
    settings: CohortSettings
    available: int
    excluded: dict[str, int]
    """The latest window's exclusions, by reason."""
    scored_by: Literal["traces", "scores"]
    estimates: dict[str, Bounds]
    stability: Stability
    split_contract: SplitContract
    strata: tuple[Stratum, ...]
    selection: tuple[Member, ...]
    tags: dict[str, tuple[str, ...]]
    """Of every tagged run: selected, passed over, or yet to arrive."""
    planned_size: float
    """The number of independent, equally weighted runs that the draw was planned to be worth."""
    cells: tuple[Cell, ...]


class Sources(Record):
    """Where a cohort's files are, from its folder, latest first. The cohort's own bytes name no place."""

    schema_version: Literal["cohort-sources/v1"] = "cohort-sources/v1"
    windows: tuple[tuple[str, ...], ...] = ()
    scores: tuple[str, ...] = ()
