"""How rows were sampled, how sure an interval must be, and the resamples that follow from both."""

from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Interval = tuple[float, float]

BUCKETS = 1000
"""The most units that a resample draws from."""


@dataclass(frozen=True, eq=False)
class Sampling:
    """Each row's sampling weight and cluster. By default rows are independent and count equally."""

    weights: ArrayLike | None = None
    clusters: ArrayLike | None = None


@dataclass(frozen=True)
class Uncertainty:
    confidence: float = 0.95
    resamples: int = 1000
    seed: int = 0
    min_rows: int = 20


class Design:
    """A Sampling made ready for arithmetic on a known number of rows."""

    def __init__(self, sampling: Sampling, rows: int) -> None:
        self.weights = np.ones(rows) if sampling.weights is None else floats(sampling.weights)
        if self.weights.shape != (rows,) or (self.weights < 0).any():
            raise ValueError("each row needs one weight, of zero or more")
        self.rows = int(np.count_nonzero(self.weights))
        self.weighted = bool((self.weights != self.weights[:1]).any())
        if self.rows:
            self.weights = self.weights / self.weights.max()
        self.clusters: Ints | None = None
        if sampling.clusters is not None:
            names, codes = np.unique(np.asarray(sampling.clusters), return_inverse=True)
            if codes.shape != (rows,):
                raise ValueError("each row needs one cluster")
            self.clusters = codes if len(names) < rows else None

    def totals(self, per_row: Floats) -> Floats:
        """The sum for each cluster."""
        return per_row if self.clusters is None else sums(self.clusters, per_row)


def floats(values: ArrayLike) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if not np.isfinite(array).all():
        raise ValueError("statistics need finite numbers")
    return array


def sums(codes: Ints, values: Floats, length: int = 0) -> Floats:
    return np.asarray(np.bincount(codes, values, length), dtype=np.float64)


def share(part: NDArray[Any], whole: NDArray[Any], empty: float = 0.0) -> Floats:
    """`part / whole`, and `empty` wherever the whole is nothing."""
    quotient: Floats = np.divide(part, whole, out=np.full(np.shape(part), empty), where=whole > 0)
    return quotient


def effective_size(masses: Floats) -> float:
    """Kish's count of equal units that would tell as much as these unequal ones."""
    total = masses.sum()
    return float(1 / np.square(masses / total).sum()) if total > 0 else 0.0


def normal_quantile(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)


def student_quantile(confidence: float, freedom: float) -> float:
    if freedom > 200:
        # Fisher's expansion is good to five places here, and spares most commands SciPy's import.
        z = normal_quantile(confidence)
        return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + confidence) / 2))


def tails(replicates: Floats, confidence: float) -> Interval:
    """The central interval of the replicates, rounded outward to one of them at each end."""
    ordered = np.sort(replicates)
    outside = int((len(ordered) - 1) * (1 - confidence) / 2)
    return float(ordered[outside]), float(ordered[-1 - outside])


def bucketed(per_unit: Floats, seed: int) -> Floats:
    """Past BUCKETS units, the sums of a seeded deal into that many, whose total varies as theirs does."""
    if len(per_unit) <= BUCKETS:
        return per_unit
    return sums(_deal(len(per_unit), seed), per_unit)


@lru_cache(maxsize=2)
def _deal(units: int, seed: int) -> Ints:
    return np.random.default_rng([seed, 1]).permutation(units) % BUCKETS


@lru_cache(maxsize=4)
def draws(units: int, resamples: int, seed: int) -> Floats:
    """How often each resample (a row) draws each unit (a column). Callers share it, so it is read-only."""
    picks = np.random.default_rng(seed).integers(units, size=(resamples, units))
    picks += np.arange(resamples)[:, None] * units
    counts = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(np.float64)
    counts.flags.writeable = False
    return counts
