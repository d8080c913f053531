"""The privacy audit: whether a model's losses give its training rows away."""

import numpy as np

from maatml.measure.outcomes import Array, Outcomes
from maatml.records.measurements import Interval
from maatml.records.privacy import RISK_FROM, MembershipAudit
from maatml.stats.catalogue import ALL_LAYERS
from maatml.stats.membership import advantage


def audit_membership(members: Outcomes, others: Outcomes, confidence: float) -> MembershipAudit:
    (kind, inside), (_, outside) = _losses(members), _losses(others)
    value, lower, upper = advantage((inside, members.sampling()), (outside, others.sampling()), confidence)
    return MembershipAudit(
        loss=kind,
        members=len(members),
        others=len(others),
        advantage=value,
        interval=Interval(
            lower=lower, upper=upper, method="smirnov", groups=_units(members) + _units(others)
        ),
        level=[level for level, start in RISK_FROM.items() if lower >= start][-1],
    )


def _losses(outcomes: Outcomes) -> tuple[str, Array]:
    """The kind of loss, and numbers in its order: a threshold test needs no more."""
    prediction, target = outcomes.prediction, outcomes.target
    if prediction is None:
        return "failed_validation", 1.0 - next(it.k for it in outcomes.tallies if it.metric == ALL_LAYERS)
    if target is None:
        return "low_score", -prediction
    if outcomes.task == "regression":
        return "absolute_error", np.abs(prediction / 2 - target / 2)  # Halved, so that it cannot overflow.
    if prediction.dtype.kind == "i":
        return "wrong_label", prediction != target
    if prediction.ndim == 1:
        return "log_loss", np.where(target == 1, 1 - prediction, prediction)
    return "log_loss", -prediction[np.arange(len(target)), target]


def _units(outcomes: Outcomes) -> int:
    clusters = outcomes.clusters()
    return len(outcomes) if clusters is None else len(np.unique(clusters))
