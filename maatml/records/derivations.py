"""What was derived from Reports: floors, and operating points."""

from typing import Literal

from maatml.plan.evaluation import Bound
from maatml.records.base import Part, Record
from maatml.records.journal import Journal
from maatml.records.measurements import Count, Interval
from maatml.records.output import Output


class Floor(Record):
    """A gate's limit and its derivation. Where lower is better, it is a ceiling."""

    schema_version: Literal["floor/v1"] = "floor/v1"
    gate: str
    metric: str
    min: float | None = None
    max: float | None = None
    observed: float
    count: Count | None
    interval: Interval
    """Observed, count and interval are those of the run that set the limit."""
    cluster_by: str | None
    runs: tuple[str, ...]
    weights: tuple[str, ...]
    benchmark: str

    @property
    def bound(self) -> Bound:
        return "min" if self.min is not None else "max"

    @property
    def limit(self) -> float:
        limit = self.min if self.min is not None else self.max
        assert limit is not None
        return limit


def written_floors(output: Output) -> Journal[Floor]:
    """Every floor that was ever written into the folder's configuration."""
    return Journal(output.root / "floors.jsonl", Floor, output.lock)


class Point(Part):
    threshold: float
    metrics: dict[str, float | None]
    interval: Interval | None = None
    """On the budget's metric. Only a chosen point has it."""
    counts: dict[str, Count] = {}


class Sweep(Record):
    schema_version: Literal["operating-point/v1"] = "operating-point/v1"
    run_id: str
    created: str
    population: str
    outcomes: str | None
    threshold_key: str
    objective: str
    budget_metric: str | None
    budget: dict[Bound, float]
    cuts: int
    """How many cuts were tried. `points` is an even sample when there were thousands."""
    points: tuple[Point, ...]
    best: Point | None
    """The best whose estimate meets the budget."""
    confident: Point | None
    """The best whose bound meets it."""
    chosen: Point | None
