"""The interval for every metric that is not a count, and for paired differences.

Resampling the rows' influence values, in place of the rows, costs the same for every metric and gives
each resample its own standard error. That is what lets the bootstrap follow a skewed error.
"""

from math import hypot, sqrt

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
    tails,
)
from maatml.stats.statistic import Statistic

# A resample that misses every informative unit has no spread, and would make the interval infinite.
LEAST_SPREAD = 0.25
# With this many witnesses the allowance is halved, which keeps paired rates close to the exact sign test.
ENOUGH = 4
ROUNDING = 1e-12


def studentised_interval(statistic: Statistic, design: Design, uncertainty: Uncertainty) -> Interval:
    """The widest of the bootstrap-t, Student's interval and an allowance for rows that the sample missed."""
    value = statistic.value
    mass = design.totals(statistic.mass)
    pulls = _left_out(design.totals(statistic.influence), mass)
    error = _standard_error(pulls)
    if error <= ROUNDING * np.ptp(statistic.extremes):
        # Rounding error must not pass for evidence of how the units vary.
        pulls = np.zeros_like(pulls)
    if design.clusters is not None:
        error = max(error, _standard_error(_left_out(statistic.influence, statistic.mass)))
    student = student_quantile(uncertainty.confidence, max(effective_size(mass) - 1, 1))

    # As for a rate: the fewer groups show any variation, the more the sample counts in groups, not rows.
    varied = effective_size(np.square(pulls))
    doubt = 1 / (1 + varied)
    size = effective_size(statistic.mass) ** (1 - doubt) * effective_size(mass) ** doubt

    ends = []
    for sign, pivot, extreme in zip((-1, 1), _pivots(pulls, uncertainty), statistic.extremes, strict=True):
        resampled = abs(statistic.step(value, sign * max(pivot, student) * error) - value)
        room = max(sign * (extreme - value), 0)
        # The allowance fades as the error comes to hold several extreme rows' worth of variation. Two models
        # tend to stumble on the same rare rows, so for their difference any variation will do.
        witnesses = varied if statistic.paired or not room else min(varied, (error * size / room) ** 2)
        allowance = room * unseen_share(size, uncertainty.confidence) / (1 + (witnesses / ENOUGH) ** 2)
        ends.append(value + sign * max(resampled, allowance / 2 + hypot(allowance / 2, student * error)))
    low, high = statistic.bias(design)
    return ends[0] - high, ends[1] - low


def unseen_share(size: float, confidence: float) -> float:
    """The largest share of the population that a sample of this size could plausibly miss altogether."""
    square = normal_quantile(confidence) ** 2
    return square / (size + square)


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
