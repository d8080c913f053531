"""Metrics of the order of scores. Tied scores share a level, and one sort serves value and influence."""

from math import atanh, sqrt, tanh

import numpy as np

from maatml.stats.sampling import Floats, Ints, share, sums
from maatml.stats.statistic import Statistic, constant


def levels_of(scores: Floats) -> Ints:
    """Each score's place among the distinct scores, from the lowest."""
    return np.unique(scores, return_inverse=True)[1]


def auroc(levels: Ints, target: Floats, weights: Floats) -> Statistic | None:
    positives = weights * target
    negatives = weights - positives
    if not (positives.any() and negatives.any()):
        return None
    positive_total, negative_total = positives.sum(), negatives.sum()
    beaten = _below(levels, negatives) / negative_total
    beaten_by = 1 - _below(levels, positives) / positive_total
    value = float((positives * beaten).sum() / positive_total)
    influence = (
        positives * (beaten - value) / positive_total + negatives * (beaten_by - value) / negative_total
    )
    rarer = min(positives, negatives, key=np.count_nonzero)
    return Statistic(value, influence, rarer)


def macro_auroc(probabilities: Floats, target: Ints, weights: Floats) -> Statistic | None:
    """The mean one-against-rest AUROC of the classes that have rows."""
    support = sums(target, weights)
    present = np.flatnonzero(support)
    if len(present) < 2:
        return None
    value, influence = 0.0, np.zeros(len(target))
    for label in present:
        one = auroc(levels_of(probabilities[:, label]), (target == label).astype(np.float64), weights)
        assert one is not None
        value += one.value
        influence += one.influence
    return Statistic(value / len(present), influence / len(present), share(weights, support[target]))


def average_precision(levels: Ints, target: Floats, weights: Floats) -> Statistic | None:
    positives = weights * target
    if not (total := positives.sum()):
        return None
    found = sums(levels, positives)
    flagged = np.cumsum(sums(levels, weights)[::-1])[::-1]
    precision = share(np.cumsum(found[::-1])[::-1], flagged)
    value = float((found * precision).sum() / total)
    # A row also moves the precision at every cut that flags it.
    leverage = share(found, flagged)
    through_cuts = positives * np.cumsum(leverage)[levels] - weights * np.cumsum(leverage * precision)[levels]
    return Statistic(value, (positives * (precision[levels] - value) + through_cuts) / total, positives)


def spearman(first: Floats, second: Floats, weights: Floats) -> Statistic | None:
    if constant(first[weights > 0]) or constant(second[weights > 0]):
        return None
    shares = weights / weights.sum()
    levels = levels_of(first), levels_of(second)
    x, y = (_below(level, shares) - 0.5 for level in levels)
    x_variance, y_variance = float((shares * x * x).sum()), float((shares * y * y).sum())
    scale = sqrt(x_variance * y_variance)
    value = float((shares * x * y).sum() / scale)
    pull = x * y / scale - value / 2 * (x * x / x_variance + y * y / y_variance)
    # A row also raises the rank of every row above it.
    pull -= _below(levels[0], shares * (y / scale - value * x / x_variance))
    pull -= _below(levels[1], shares * (x / scale - value * y / y_variance))
    influence = shares * (pull - (shares * pull).sum())
    extremes = (max(value - 1, -1), min(value + 1, 1))
    return Statistic(value, influence, weights, (-1.0, 1.0), extremes, _fisher_step)


def _below(levels: Ints, weights: Floats) -> Floats:
    """For each row, the weight at lower levels and half of that at its own."""
    at_level = sums(levels, weights)
    below: Floats = (np.cumsum(at_level) - at_level / 2)[levels]
    return below


def _fisher_step(value: float, distance: float) -> float:
    return tanh(atanh(value) + distance / (1 - value**2)) if abs(value) < 1 - 1e-12 else value
