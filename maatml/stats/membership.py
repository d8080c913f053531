"""How well a row's loss tells whether the model trained on it."""

from math import log, sqrt

import numpy as np
from numpy.typing import ArrayLike

from maatml.stats.ranks import levels_of
from maatml.stats.sampling import Design, Sampling, effective_size, floats, normal_quantile, sums

Side = tuple[ArrayLike, Sampling]
"""The losses of some rows, and how those were sampled."""


def advantage(members: Side, others: Side, confidence: float) -> tuple[float, float, float]:
    """The widest gap between the shares of members and of others up to some loss, and its bounds.

    Picking the best threshold flatters the estimate, so the lower bound is Smirnov's, which holds for every
    threshold at once. Picking cannot understate it, so the upper bound need hold for just one. A group counts
    as one row.
    """
    losses = [floats(side[0]) for side in (members, others)]
    levels = levels_of(np.concatenate(losses))
    shares, variance = [], 0.0
    for own, (_, sampling) in zip(np.split(levels, [len(losses[0])]), (members, others), strict=True):
        design = Design(sampling, len(own))
        shares.append(np.cumsum(sums(own, design.weights, int(levels.max()) + 1)) / design.weights.sum())
        variance += 1 / (4 * effective_size(design.totals(design.weights)))
    value = min(max(float((shares[0] - shares[1]).max()), 0.0), 1.0)
    below = sqrt(-2 * log((1 - confidence) / 2) * variance)
    above = normal_quantile(confidence) * sqrt(variance)
    return value, max(value - below, 0.0), min(value + above, 1.0)
