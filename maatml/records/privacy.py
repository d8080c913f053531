"""What a Report knows of its model's privacy, and what a shared one says of itself."""

from typing import Literal

from maatml.plan.policy import RiskLevel
from maatml.records.base import Part
from maatml.records.decisions import Decision, Status
from maatml.records.measurements import Interval

RISK_FROM: dict[RiskLevel, float] = {"low": 0.0, "moderate": 0.15, "high": 0.35}
"""The advantage at which each level starts."""


class MembershipAudit(Part):
    """A loss-threshold test between training rows and held-out ones."""

    loss: str
    members: int
    others: int
    advantage: float
    interval: Interval
    level: RiskLevel
    """That of the interval's lower end."""


class Perturbation(Part):
    """The one draw of noisy metrics that every release of this Report uses."""

    epsilon: float
    sensitivity: float
    metrics: dict[str, float | None]


class Privacy(Part):
    audit: MembershipAudit | None = None
    perturbation: Perturbation | None = None
    require_audit: bool = False
    max_level: RiskLevel | None = None
    """With `require_audit`, the risk policy that any release must meet."""
    release: Decision | None = None
    """The release gate. Passing it publishes nothing."""


class GateStatus(Part):
    schema_version: str
    status: Status


class Disclosure(Part):
    """Marks a shared artifact."""

    schema_version: Literal["release-policy/v1"] = "release-policy/v1"
    values: Literal["exact", "perturbed"]
    noise_scale: float | None = None
    audited: bool
    withheld: tuple[str, ...]
    """The parts of the local Report of which some or all was left out."""
    quality_gate: GateStatus | None = None
    source: str
    """The local Report's checksum."""
