"""Two models' Outcomes on the same rows: how far apart they are, and which rows flipped."""

from dataclasses import dataclass

import numpy as np

from maatml.measure.measuring import interval_of, measurement, uncertainty_of
from maatml.measure.outcomes import Array, Outcomes
from maatml.records.comparisons import Baseline, PairedDifference
from maatml.records.measurements import Interval
from maatml.records.reports import Method, Report
from maatml.stats.estimates import difference, tallies
from maatml.stats.scorers import Computed, Scorer


@dataclass(frozen=True)
class Pair:
    """Both sides hold the same rows in the same order. The candidate's groups and weights serve both."""

    candidate: Outcomes
    baseline: Outcomes

    def baseline_of(self, report: Report, name: str, metric: str | None = None) -> Baseline:
        """The baseline beside the candidate's Report, with the difference in each metric that both have."""
        theirs = measurement(self.baseline, report.method)
        differences = {
            name: self._difference(name, (value, theirs.metrics[name]), report.method)
            for name, value in report.metrics.items()
            if name in theirs.metrics
        }
        return Baseline(**dict(theirs), name=name, metric=metric or report.headline, differences=differences)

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

    def _difference(
        self, metric: str, values: tuple[float | None, float | None], method: Method
    ) -> PairedDifference:
        if values[0] is None or values[1] is None:
            return PairedDifference(value=None)
        better, worse = map(len, flips) if (flips := self.flips(metric)) else (None, None)
        interval = self.interval(metric, method)
        return PairedDifference(value=values[0] - values[1], interval=interval, better=better, worse=worse)

    def _scorers(self, metric: str, rows: Array | None) -> tuple[Scorer, Scorer] | None:
        candidate, baseline = (
            next((it for it in side.scorers(rows) if any(known.name == metric for known in it.metrics)), None)
            for side in (self.candidate, self.baseline)
        )
        if (
            candidate is None
            or baseline is None
            or isinstance(candidate, Computed) != isinstance(baseline, Computed)
        ):
            return None
        return candidate, baseline
