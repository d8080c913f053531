"""The plain cluster bootstrap, for a plugin's metrics, whose formulas are unknown."""

from collections.abc import Sequence
from math import inf, sqrt

import numpy as np

from maatml.stats.sampling import (
    Design,
    Floats,
    Interval,
    Ints,
    Uncertainty,
    effective_size,
    normal_quantile,
    student_quantile,
    tails,
)
from maatml.stats.scorers import Computed
from maatml.stats.studentised import unseen_share

WEIGHTED_DRAWS = 100


def point_values(scorer: Computed, names: Sequence[str], design: Design) -> Floats:
    """NaN where undefined. A plugin takes no weights, so it is averaged over rows repeated by weight."""
    if not design.weighted:
        return _values(scorer, names, np.arange(scorer.rows))
    offsets = (np.arange(WEIGHTED_DRAWS) + 0.5) / WEIGHTED_DRAWS
    found = [_values(scorer, names, _in_proportion(design.weights, offset)) for offset in offsets]
    average: Floats = np.ma.masked_invalid(found).mean(axis=0).filled(np.nan)
    return average


def replicates(scorer: Computed, names: Sequence[str], design: Design, uncertainty: Uncertainty) -> Floats:
    """A row of values for each resample. The same design and seed give the same resamples to any scorer."""
    random = np.random.default_rng(uncertainty.seed)
    clusters = np.arange(scorer.rows) if design.clusters is None else design.clusters
    weighty = np.flatnonzero(design.totals(design.weights))
    found = np.empty((uncertainty.resamples, len(names)))
    for resample in found:
        times = np.bincount(random.choice(weighty, len(weighty)), minlength=scorer.rows)[clusters]
        if design.weighted:
            rows = _in_proportion(times * design.weights, random.random())
        else:
            rows = np.repeat(np.arange(scorer.rows), times)
        resample[:] = _values(scorer, names, rows)
    return found


def resampled_interval(
    value: float, resampled: Floats, design: Design, uncertainty: Uncertainty, limits: Interval = (-inf, inf)
) -> Interval | None:
    """The wider of the percentile and normal intervals, stretched as Student's t is for few groups."""
    defined = resampled[~np.isnan(resampled)]
    if len(defined) < max(len(resampled) / 2, 2):
        return None
    groups = max(effective_size(design.totals(design.weights)), 2)
    z = normal_quantile(uncertainty.confidence)
    stretch = student_quantile(uncertainty.confidence, groups - 1) / z * sqrt(groups / (groups - 1))
    low, high = tails(defined, uncertainty.confidence)
    normal = z * float(defined.std())
    below, above = stretch * max(value - low, normal), stretch * max(high - value, normal)
    if np.allclose(defined, value, rtol=1e-12, atol=0):
        below = above = unseen_share(groups, uncertainty.confidence) * (abs(value) or 1)
    return max(value - below, limits[0]), min(value + above, limits[1])


def _values(scorer: Computed, names: Sequence[str], rows: Ints) -> Floats:
    computed = scorer.compute(rows)
    values = np.array([computed.get(name) for name in names], dtype=np.float64)
    return np.where(np.isfinite(values), values, np.nan)


def _in_proportion(weights: Floats, offset: float) -> Ints:
    """A systematic sample of as many rows as there are, each repeated in proportion to its weight."""
    edges = np.cumsum(weights)
    points = (np.arange(len(weights)) + offset) * edges[-1] / len(weights)
    return np.asarray(np.searchsorted(edges[:-1], points, side="right"))
