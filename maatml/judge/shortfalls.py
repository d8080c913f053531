"""Limits on an estimate or on an end of its interval, and how much more evidence would settle one."""

from math import ceil
from typing import Any

from maatml.judge.readings import Reading, end_facing
from maatml.judge.rules import Limit, within
from maatml.plan.evaluation import Bound
from maatml.records.reports import Method
from maatml.stats.power import rows_needed


def estimate_limit(name: str, reading: Reading, limit: tuple[Bound, float], method: Method) -> Limit:
    is_thin = reading.doubt and 0 < reading.size < method.min_slice_size
    needed = _grown(reading, method.min_slice_size / reading.size) if is_thin else None
    return Limit(name, reading.value, *limit, reading.doubt, shown=_shown(reading, needed))


def bound_limit(name: str, reading: Reading, limit: tuple[Bound, float], method: Method) -> Limit:
    (bound, threshold), interval = limit, reading.interval
    if interval is None or reading.doubt or reading.value is None:
        cause, needed = _short_of_an_interval(reading, method)
        return Limit(name, None, *limit, reading.doubt or cause, shown=_shown(reading, needed))
    end, needed = end_facing(interval, bound), None
    if within(reading.value, *limit) and not within(end, *limit):
        needed = rows_needed(
            reading.value, interval.lower, interval.upper, threshold, reading.groups, kind=reading.kind
        )
    return Limit(name, end, *limit, shown=_shown(reading, needed))


def _short_of_an_interval(reading: Reading, method: Method) -> tuple[str, int | None]:
    """The scarcest of what an interval needs, and the rows or groups that would supply it all."""
    sizes = {
        f"{method.min_samples} rows": (reading.rows, method.min_samples),
        f"{method.min_slice_size} rows of each class": (reading.size, method.min_slice_size),
        "two groups": (reading.groups, 2),
    }
    factors = {what: least / size for what, (size, least) in sizes.items() if 0 < size < least}
    if not (method.intervals and factors):
        return "the Report has no interval for it", None
    scarcest = max(factors, key=factors.__getitem__)
    return f"an interval needs {scarcest}", _grown(reading, factors[scarcest])


def _grown(reading: Reading, factor: float) -> int:
    return max(ceil(reading.groups * factor - 1e-9) - reading.groups, 1)


def _shown(reading: Reading, needed: int | None) -> dict[str, Any]:
    return reading.shown | {
        "rows_needed": needed,
        "unit": "groups" if reading.group_field or reading.groups < reading.rows else "rows",
        "group_field": reading.group_field if needed else None,
    }
