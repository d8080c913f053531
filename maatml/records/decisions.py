"""What the rule engine concluded."""

from typing import Literal

from pydantic import JsonValue

from maatml.plan.evaluation import Bound, Tier
from maatml.plan.schema import RunTier
from maatml.records.base import Part, Record
from maatml.records.measurements import Count, Interval
from maatml.records.seals import Sealed
from maatml.records.signatures import Signature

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
    unit: Literal["rows", "groups"] = "rows"
    """Which of those `rows_needed` counts."""
    group_field: str | None = None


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
    policy: dict[str, JsonValue] | None = None
    """The quality policy whose rules are among these."""

    @property
    def is_telling(self) -> bool:
        """Whether it was asked for, or held some number to a limit."""
        return self.enforced or any(ruling.bound for ruling in self.rules)


class Judged(Part):
    """The Report that a policy was applied to."""

    file: str
    sha256: str
    checksum: str
    signer_id: str | None = None


class PolicyDecision(Sealed, Decision):
    """The answer of `gate`."""

    schema_version: Literal["quality-decision/v1"] = "quality-decision/v1"  # type: ignore[assignment]
    created: str
    source: Judged
    policy: dict[str, JsonValue]
    signature: Signature | None = None
