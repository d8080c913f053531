"""Looking a metric up in a Report, and saying why when it cannot be relied on."""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from maatml.plan.evaluation import Bound
from maatml.records.measurements import Count, Interval, Measurement
from maatml.records.reports import Report
from maatml.registry import Metric, MetricKind
from maatml.stats.catalogue import CLASSES_NEEDED


@dataclass(frozen=True)
class Reading:
    metric: str
    value: float | None = None
    count: Count | None = None
    interval: Interval | None = None
    size: int = 0
    """The rows that it rests on."""
    doubt: str | None = None
    rows: int = 0
    groups: int = 0
    kind: MetricKind = "other"
    group_field: str | None = None

    @property
    def shown(self) -> dict[str, Any]:
        """What a Ruling shows beside the number."""
        return {"metric": self.metric, "count": self.count, "interval": self.interval}


def read_metric(report: Report, metric: str, selector: tuple[str, str] | None = None) -> Reading:
    """The metric on the whole Report, or on the slice with this field and value."""
    part = report.part(selector)
    if part is None and report.disclosure:
        return Reading(metric, doubt="the slice was withheld, or goes by an alias")
    if part is None or not part.rows:
        return Reading(metric, doubt="the Report has no rows of that slice")
    return read_part(report, part, metric)


def read_part(report: Report, part: Measurement, metric: str) -> Reading:
    kind = report.declared[metric].kind if metric in report.declared else "other"
    reading = Reading(
        metric, size=part.rows, rows=part.rows, groups=part.groups, kind=kind, group_field=report.group_field
    )
    if part.suppressed:
        return replace(reading, doubt=f"the slice has only {part.rows} rows, and is suppressed")
    if metric not in part.metrics:
        close = "".join(f" (it has {name})" for name in get_close_matches(metric, part.metrics, 1, 0.8))
        return replace(reading, doubt=f"the Report does not hold {metric}{close}")
    count = part.counts.get(metric)
    size = support(part, metric, kind)
    doubt = None
    if part.metrics[metric] is None:
        doubt = f"{metric} is undefined on these rows"
    elif size < report.method.min_slice_size:
        doubt = f"it rests on only {size} rows"
    interval = part.intervals.get(metric)
    return replace(
        reading, value=part.metrics[metric], count=count, interval=interval, size=size, doubt=doubt
    )


def support(part: Measurement, metric: str, kind: MetricKind) -> int:
    """The rows that a metric rests on: a rate's trials, the scarcer class that it needs, or else all."""
    rates = [metric] if kind == "rate" else CLASSES_NEEDED.get(metric, ())
    return min((int(part.counts[rate].n) for rate in rates if rate in part.counts), default=part.rows)


def guarding_bound(metric: Metric) -> Bound:
    """The kind of limit that keeps the metric from getting worse."""
    return "min" if metric.direction == "higher" else "max"


def end_facing(interval: Interval, bound: Bound) -> float:
    """The end of the interval that a limit of this kind has to worry about."""
    return interval.lower if bound == "min" else interval.upper


def gain(metric: Metric, difference: float) -> float:
    """A difference, signed so that more is better."""
    return difference if metric.direction == "higher" else -difference
