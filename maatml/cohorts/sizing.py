"""How many runs to draw from each cell. Sizes are fixed from counts alone, before any run is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from maatml.records.cohorts import Cohort
from maatml.records.reports import Method
from maatml.stats.sampling import Floats, floats, normal_quantile

MARGIN = 1.2
"""An interval is the widest of several, and a plan that just met the tolerance would often miss."""

TASK_CORRELATION = 0.5
"""How alike the scores of one task's runs are taken to be, until a scored cohort shows otherwise."""

MOST_OVERDRAW = 10
"""Past this many times the planned size, more runs of the same few tasks tell nothing new."""

_LEAST_PER_CELL = 2


@dataclass(frozen=True)
class Quota:
    size: int
    least_share: float
    """Of its runs, the share that its stratum's target or saturation calls for."""
    drawn: int = 0
    can_grow: bool = True


def planned_size(tolerance: float, earlier: Cohort | None) -> float:
    """How many independent runs put a rate of one half within the tolerance, or more if that fell short."""
    quantile = normal_quantile(Method().confidence_level)
    size = max(MARGIN * (quantile / 2 / tolerance) ** 2, Method().min_samples)
    if earlier is None:
        return size
    reach = max((bounds.reach or 0 for bounds in earlier.estimates.values()), default=0)
    return max(size, MARGIN * earlier.planned_size * (reach / tolerance) ** 2) if reach > tolerance else size


def cell_sizes(quotas: Sequence[Quota], wanted: float, runs_per_task: float) -> tuple[list[int], float]:
    """The number to draw from each cell, and how many independent runs that is worth."""
    if not quotas:
        return [], 0.0
    size, least_share, drawn, can_grow = np.array(
        [(it.size, it.least_share, it.drawn, it.can_grow) for it in quotas], dtype=np.float64
    ).T
    total = float(size.sum())

    def afresh(share: float) -> Floats:
        counts = np.ceil(size * np.maximum(least_share, share) - 1e-9).clip(_LEAST_PER_CELL)
        return floats(np.minimum(counts, size))

    def grown(share: float) -> Floats:
        return floats(np.where(can_grow, np.maximum(afresh(share), drawn), drawn))

    def worth(counts: Floats) -> float:
        shared = TASK_CORRELATION * (runs_per_task - 1) * total
        return total**2 / (shared + float((size**2 / counts).sum()))

    # A new window gets at least the share that one draw from everything would give it, however much was
    # drawn before. Otherwise a few late runs would stand for a large part of the workload.
    low, high = 0.0, min(MOST_OVERDRAW * wanted / total, 1.0)
    for _ in range(30):
        share = (low + high) / 2
        is_enough = min(worth(afresh(share)), worth(grown(share))) >= wanted
        low, high = (low, share) if is_enough else (share, high)
    counts = grown(high)
    return counts.astype(int).tolist(), round(worth(counts), 3)
