"""What the rule engine concluded."""

from typing import Literal

from maatml.plan.evaluation import Bound, Tier
from maatml.plan.schema import RunTier
from maatml.records.base import Part, Record
from maatml.records.measurements import Count, Interval

Status = Literal["pass", "fail", "investigate"]


class Ruling(Part):
    name: str
    status: Status
    reason: str
    tier: Tier = "blocking"
    observed: float | None = None
    bound: Bound | None = None
    threshold: float | None = None
    metric: str | None = None
    count: Count | None = None
    interval: Interval | None = None
    origin: Literal["typed", "derived"] | None = None
    """How a gate came by its limit."""
    derived_from: tuple[str, ...] = ()
    rows_needed: int | None = None
    """About how many more rows, or groups where rows are grouped, would settle the rule."""


class Decision(Record):
    schema_version: Literal["decision/v1"] = "decision/v1"
    status: Status
    passed: bool
    rules: tuple[Ruling, ...]
    failed: tuple[str, ...]
    """The blocking rules that did not pass."""
    advisory_failed: tuple[str, ...]
    reasons: tuple[str, ...]
    """Why the status is not pass."""


class GateDecision(Decision):
    """A Decision on a run's gates."""

    tier: RunTier = "production"
    enforced: bool = False
    """Whether it was asked for, and so set the exit code."""
    population_mismatch: bool = False
    """The floors were derived on another benchmark."""
    self_derived: bool = False
    """A floor was derived from these very weights, which pass it by construction."""
