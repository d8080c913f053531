"""Intervals for counts: k successes of n trials, and k events over an exposure of n."""

from math import sqrt

import numpy as np
from numpy.typing import ArrayLike

from maatml.stats.sampling import (
    Floats,
    Interval,
    Uncertainty,
    bucketed,
    draws,
    effective_size,
    floats,
    normal_quantile,
    student_quantile,
    tails,
)


def rate_interval(k: ArrayLike, n: ArrayLike, confidence: float = 0.95) -> Interval:
    """Bounds on the pooled rate, from each group's counts. Scalars are one pool of independent rows."""
    successes, trials = floats(k), floats(n)
    if successes.shape != trials.shape or (successes < 0).any() or (successes > trials).any():
        raise ValueError("each group needs counts with 0 <= k <= n")
    total = float(trials.sum())
    if total == 0:
        return 0.0, 1.0
    if trials.ndim == 0 or independent(trials):
        return wilson(float(successes.sum()) / total, total, normal_quantile(confidence))
    return grouped_rate(successes, trials, total, Uncertainty(confidence))


def independent(trials: Floats) -> bool:
    """Whether no group holds more than one trial."""
    return bool(((trials == 0) | (trials == 1)).all())


def wilson(rate: float, size: float, quantile: float) -> Interval:
    pull = quantile**2 / size
    centre = rate + pull / 2
    reach = sqrt(pull * max(rate * (1 - rate), 0) + pull**2 / 4)
    lower, upper = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
    return 0.0 if rate <= 0 else lower, 1.0 if rate >= 1 else upper


def grouped_rate(k: Floats, n: Floats, size: float, uncertainty: Uncertainty) -> Interval:
    """The widest of Wilson on `size` effective trials, the cluster bootstrap and the small-sample guard."""
    k, n = k[n > 0], n[n > 0]
    if len(n) < 2:
        return 0.0, 1.0
    rate = float(k.sum() / n.sum())
    observed = _jackknife_variance(k, n) * size / (rate * (1 - rate)) if 0 < rate < 1 else 1.0
    # A sample in which few groups hold the rarer outcome says little of how that outcome clusters.
    doubt = 1 / (1 + np.count_nonzero(k < n if rate >= 0.5 else k > 0))
    design_effect = max(observed, 1) ** (1 - doubt) * max(size / effective_size(n), 1) ** doubt
    lowers, uppers = zip(
        wilson(rate, size, normal_quantile(uncertainty.confidence)),
        wilson(rate, size / design_effect, student_quantile(uncertainty.confidence, len(n) - 1)),
        _cluster_bootstrap(k, n, uncertainty),
        strict=True,
    )
    return float(max(min(lowers), 0)), float(min(max(uppers), 1))


def grouped_exposure(k: Floats, n: Floats, size: float, uncertainty: Uncertainty) -> Interval:
    """Garwood's Poisson interval on an effective exposure of `size`, shrunk by the groups' overdispersion."""
    from scipy.special import gammaincinv

    rate = float(k.sum() / n.sum())
    events = rate * size
    dispersion = observed = 1.0
    groups = int(np.count_nonzero(n))
    if events and groups > 1:
        observed = max(_jackknife_variance(k, n) * size / rate, 1)
        doubt = 1 / (1 + np.count_nonzero(k))
        in_bursts = events / effective_size(k)
        dispersion = observed ** (1 - doubt) * max(in_bursts, observed) ** doubt
        confidence = uncertainty.confidence
        dispersion *= (student_quantile(confidence, groups - 1) / normal_quantile(confidence)) ** 2
    tail = (1 - uncertainty.confidence) / 2
    lower = gammaincinv(events / dispersion, tail) if events else 0.0
    # Fay and Feuer's upper end leaves room for one more burst. The largest seen understates a long tail, so
    # it counts up to twice as the groups grow more dispersed. For scattered events this is Garwood's again.
    burst = max(dispersion, float((k - rate * n).max() * size / n.sum())) * (2 - 1 / observed)
    scale = (events * dispersion + burst**2) / (events + burst)
    upper = gammaincinv((events + burst) / scale, 1 - tail)
    return float(lower * dispersion / size), float(upper * scale / size)


def _jackknife_variance(k: Floats, n: Floats) -> float:
    without_each = (k.sum() - k) / np.maximum(n.sum() - n, n.sum() * 1e-12)
    return float((len(n) - 1) * np.square(without_each - without_each.mean()).mean())


def _cluster_bootstrap(k: Floats, n: Floats, uncertainty: Uncertainty) -> Interval:
    # Sorted first, so that the order and names of the groups cannot move a bound.
    groups = np.sort(n + 1j * k)
    k, n = bucketed(groups.imag.copy(), uncertainty.seed), bucketed(groups.real.copy(), uncertainty.seed)
    counts = draws(len(n), uncertainty.resamples, uncertainty.seed)
    return tails(counts @ k / (counts @ n), uncertainty.confidence)
