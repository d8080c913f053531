"""Choosing the cut with the best objective under a budget, and judging it on held-out rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from maatml.judge.readings import end_facing, read_metric
from maatml.judge.rules import Limit, Rule, within
from maatml.measure.outcomes import Array
from maatml.plan.evaluation import Bound, Budget, Tier
from maatml.records.measurements import Interval
from maatml.records.reports import Report

_PROBES = 12


@dataclass(frozen=True)
class Curve:
    """At each threshold: the objective, signed so that more is better, and the budget's metric."""

    thresholds: Array
    merit: Array
    spent: Array


def contenders(curve: Curve, budget: Budget | None) -> Array:
    """The cuts within budget that no other beats on both counts, best objective first."""
    slack = np.zeros(len(curve.thresholds))
    allowed = np.isfinite(curve.merit)
    for bound, limit in budget.limits.items() if budget else ():
        slack = curve.spent - limit if bound == "min" else limit - curve.spent
        allowed &= (slack >= 0) | np.isclose(curve.spent, limit, rtol=1e-9, atol=1e-12)
    cuts = np.flatnonzero(allowed)
    # Of equal cuts the highest is taken: a lower one might let through what the cache never held.
    cuts = cuts[np.lexsort((-curve.thresholds[cuts], -slack[cuts], -curve.merit[cuts]))]
    roomiest = np.maximum.accumulate(slack[cuts])
    return cuts[np.diff(roomiest, prepend=-np.inf) > 0]


def first_confident(cuts: Array, budget: Budget, interval_at: Callable[[int], Interval | None]) -> int | None:
    """The best of the `contenders` whose bound meets the budget too.

    A bound costs a resampling, so long lists are probed at even steps, and then within the first step
    that succeeds.
    """
    if not len(cuts):
        return None
    probes = np.unique(np.linspace(0, len(cuts) - 1, min(len(cuts), _PROBES)).round().astype(int)).tolist()
    for before, probe in zip([-1, *probes], probes, strict=False):
        interval = interval_at(int(cuts[probe]))
        limits = budget.limits.items()
        if interval and all(within(end_facing(interval, bound), bound, limit) for bound, limit in limits):
            better = first_confident(cuts[before + 1 : probe], budget, interval_at)
            return int(cuts[probe]) if better is None else better
    return None


def budget_rules(report: Report, budget: Budget, noise: Tier) -> Iterator[Rule]:
    """Wholly over budget fails. Over it within noise is investigate, at the tier that `noise` gives."""
    reading = read_metric(report, budget.metric)
    for bound, limit in budget.limits.items():
        doubt = reading.doubt
        tier: Tier = "blocking"
        if reading.value is not None and not doubt and not within(reading.value, bound, limit):
            kinder: Bound = "max" if bound == "min" else "min"
            if reading.interval and within(end_facing(reading.interval, kinder), bound, limit):
                doubt, tier = f"{reading.value:.4g} misses the budget of {limit:g}, but within noise", noise
        subject = f"on test, the budgeted {budget.metric}"
        yield Limit(
            f"budget:{budget.metric}", reading.value, bound, limit, doubt, tier, subject, reading.shown
        )
