"""Two models' Outcomes on the same rows: how far apart they are, and which rows flipped."""

from dataclasses import dataclass

import numpy as np

from maatml.measure.measuring import interval_of, uncertainty_of
from maatml.measure.outcomes import Array, Outcomes
from maatml.records.measurements import Interval
from maatml.records.reports import Method
from maatml.stats.estimates import difference, tallies
from maatml.stats.scorers import Scorer


@dataclass(frozen=True)
class Pair:
    """Both sides hold the same rows in the same order. The candidate's groups and weights serve both."""

    candidate: Outcomes
    baseline: Outcomes

    def interval(self, metric: str, method: Method, rows: Array | None = None) -> Interval | None:
        """On candidate minus baseline, from one joint resample."""
        if (sides := self._scorers(metric, rows)) is None:
            return None
        found = difference(*sides, self.candidate.sampling(rows), uncertainty_of(method), [metric])
        return interval_of(found[metric])

    def flips(self, metric: str, rows: Array | None = None) -> tuple[Array, Array] | None:
        """The rows that got better and those that got worse, for a metric that counts rows."""
        counts = [tallies(side).get(metric) for side in self._scorers(metric, rows) or ()]
        if not counts or counts[0] is None or counts[1] is None:
            return None
        (k, n), (baseline_k, baseline_n) = counts[0], counts[1]
        declared = self.candidate.declared[metric]
        # A rate also rises when a miss leaves its denominator, as when a false positive goes.
        rise = k - baseline_k if declared.kind == "exposure" else (2 * k - n) - (2 * baseline_k - baseline_n)
        gained = rise if declared.direction == "higher" else -rise
        indices = np.arange(len(self.candidate)) if rows is None else rows
        return indices[gained > 0], indices[gained < 0]

    def _scorers(self, metric: str, rows: Array | None) -> tuple[Scorer, Scorer] | None:
        candidate, baseline = (
            next((it for it in side.scorers(rows) if any(known.name == metric for known in it.metrics)), None)
            for side in (self.candidate, self.baseline)
        )
        if candidate is None or baseline is None or type(candidate) is not type(baseline):
            return None
        return candidate, baseline
