"""The interval for every metric that is not a count, and for paired differences.

Resampling the rows' influence values, in place of the rows, costs the same for every metric and gives
each resample its own standard error. That is what lets the bootstrap follow a skewed error.
"""

from math import hypot, pi, sqrt

import numpy as np

from maatml.stats.sampling import (
    Design,
    Floats,
    Interval,
    Uncertainty,
    bucketed,
    draws,
    effective_size,
    normal_quantile,
    share,
    student_quantile,
    sums,
    tails,
)
from maatml.stats.statistic import Statistic

# A resample that misses every informative unit has no spread, and would make the interval infinite.
LEAST_SPREAD = 0.25


def studentised_interval(statistic: Statistic, design: Design, uncertainty: Uncertainty) -> Interval:
    mass = design.totals(statistic.mass)
    pulls = _left_out(design.totals(statistic.influence), mass)
    error = _standard_error(pulls)
    if design.clusters is not None:
        error = max(error, _standard_error(_left_out(statistic.influence, statistic.mass)))
    below, above = _pivots(pulls, uncertainty)
    student = student_quantile(uncertainty.confidence, max(effective_size(mass) - 1, 1))

    witnesses = effective_size(np.square(pulls))
    doubt = 1 / (1 + witnesses)
    size = effective_size(statistic.mass) ** (1 - doubt) * effective_size(mass) ** doubt
    unseen = unseen_share(size, uncertainty.confidence) / (1 + (witnesses / 4) ** 2)

    value = statistic.value
    ends = []
    for sign, pivot, extreme in zip((-1, 1), (below, above), statistic.extremes, strict=True):
        resampled = abs(statistic.step(value, sign * max(pivot, student) * error) - value)
        half_gap = unseen * max(sign * (extreme - value), 0) / 2
        guarded = half_gap + hypot(half_gap, student * error)
        ends.append(value + sign * max(resampled, guarded))
    return ends[0], ends[1]


def unseen_share(size: float, confidence: float) -> float:
    """The largest share of the population that a sample of this size could plausibly miss altogether."""
    square = normal_quantile(confidence) ** 2
    return square / (size + square)


def inflation(statistic: Statistic, design: Design) -> float:
    """How far noise alone may have raised a sum of cells' absolute totals."""
    if statistic.cells is None:
        return 0.0
    count = int(statistic.cells.max()) + 1
    terms = statistic.influence + statistic.value * statistic.mass / statistic.mass.sum()
    variances = sums(statistic.cells, np.square(terms), count)
    if design.clusters is not None:
        by_cluster = sums(
            design.clusters * count + statistic.cells, terms, (design.clusters.max() + 1) * count
        )
        variances = np.maximum(variances, by_cluster.reshape(-1, count).var(axis=0) * len(by_cluster) / count)
    noise, totals = np.sqrt(variances), sums(statistic.cells, terms, count)
    return float(sqrt(2 / pi) * noise[totals <= 3 * noise].sum())


def _left_out(influence: Floats, mass: Floats) -> Floats:
    """How far leaving out each unit would move the value: a heavy unit hides part of its own pull."""
    present = (mass > 0) | (influence != 0)
    return share(influence[present], 1 - mass[present] / mass.sum())


def _standard_error(pulls: Floats) -> float:
    return sqrt((len(pulls) - 1) * float(pulls.var()))


def _pivots(pulls: Floats, uncertainty: Uncertainty) -> Interval:
    """How many standard errors the bootstrap-t reaches below and above the estimate."""
    # Sorted first, so that the order of the rows cannot move a bound.
    units = bucketed(np.sort(pulls), uncertainty.seed)
    if not (spread := units.std()):
        return 0.0, 0.0
    units = (units - units.mean()) / spread
    counts = draws(len(units), uncertainty.resamples, uncertainty.seed)
    means = counts @ units / len(units)
    variances = np.maximum(counts @ np.square(units) / len(units) - np.square(means), LEAST_SPREAD**2)
    low, high = tails(means * np.sqrt((len(units) - 1) / variances), uncertainty.confidence)
    return high, -low
