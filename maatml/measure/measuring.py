"""From Outcomes to the numbers of a Report. It needs no model, and no payload."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from maatml.errors import refuse
from maatml.measure.outcomes import Array, Outcomes, binary_cut, scope_of
from maatml.measure.pathologies import find_pathologies
from maatml.records.base import now
from maatml.records.measurements import Count, Interval, Measurement
from maatml.records.reports import Extras, Method, Report
from maatml.stats.catalogue import CLASSES_NEEDED
from maatml.stats.estimates import Estimate, estimate
from maatml.stats.sampling import Uncertainty

MAX_SLICE_VALUES = 5_000


def measure(outcomes: Outcomes, method: Method, /, **provenance: Any) -> Report:
    """A Report of the outcomes. `provenance` holds the fields that say where they came from."""
    flags = {name: int(marked.sum()) for name, marked in outcomes.flags.items()}
    extras = provenance.pop("extras", Extras()).model_copy(update={"flags": flags})
    constant = outcomes.of_constant()
    is_binary = outcomes.task == "binary"
    whole = measurement(outcomes, method)
    # Scores that are not all shares have no pass mark, even on a slice where they happen to be.
    sliced = [name for name, value in whole.metrics.items() if value is not None or name != "pass_rate"]
    return Report(
        **dict(whole),
        **provenance,
        extras=extras,
        created=now(),
        task=outcomes.task,
        declared=outcomes.declared,
        method=method,
        group_field=outcomes.group_field,
        positive_label=outcomes.labels[1] if is_binary else None,
        threshold=binary_cut(outcomes.threshold) if is_binary else outcomes.threshold,
        slices={field: _slices(outcomes, method, field, sliced) for field in outcomes.slices},
        layers={name: Count(k=int(passed.sum()), n=len(passed)) for name, passed in outcomes.layers.items()},
        constant=measurement(constant, Method(intervals=False)).metrics if constant else {},
        pathologies=find_pathologies(outcomes),
    ).sealed()


def measurement(
    outcomes: Outcomes,
    method: Method,
    part: tuple[tuple[str, str], Array] | None = None,
    *,
    only: Collection[str] | None = None,
    cluster_by: str | None = None,
) -> Measurement:
    """The metrics of all rows, or of a `part`: a slice's field and value, and its rows."""
    selector, rows = part or (None, None)
    if rows is None and outcomes.weights is not None and not outcomes.weights.all():
        rows = np.flatnonzero(outcomes.weights)  # A row of no weight is no evidence.
    sampling = outcomes.sampling(rows, cluster_by)
    size = len(outcomes) if rows is None else len(rows)
    groups = size if sampling.clusters is None else int(np.count_nonzero(np.bincount(sampling.clusters)))
    if part and size < method.min_slice_size:
        return Measurement(rows=size, groups=groups, metrics={}, suppressed=True)

    only = only and [*only, *(rate for name in only for rate in CLASSES_NEEDED.get(name, ()))]
    found: dict[str, Estimate] = {}
    for scorer in outcomes.scorers(rows):
        if only is None or any(metric.name in only for metric in scorer.metrics):
            found |= estimate(scorer, sampling, uncertainty_of(method), only)
    stated = outcomes.stated.get(scope_of(selector), {})
    for name, (k, n) in outcomes.stated_counts.get(scope_of(selector), {}).items():
        found[name] = replace(found.get(name, Estimate()), k=k, n=n)
    return Measurement(
        rows=size,
        groups=groups,
        metrics={name: it.value for name, it in found.items()} | dict(stated),
        counts={name: count for name, it in found.items() if (count := count_of(it))},
        intervals={name: interval for name, it in found.items() if (interval := interval_of(it))},
    )


def uncertainty_of(method: Method) -> Uncertainty | None:
    if not method.intervals:
        return None
    return Uncertainty(method.confidence_level, method.resamples, method.seed, method.min_samples)


def count_of(found: Estimate) -> Count | None:
    if found.k is None or found.n is None:
        return None
    k, n = (int(part) if part.is_integer() else part for part in (found.k, found.n))
    return Count(k=k, n=n)


def interval_of(found: Estimate) -> Interval | None:
    if found.lower is None or found.upper is None or found.method is None:
        return None
    return Interval(lower=found.lower, upper=found.upper, method=found.method, groups=found.groups)


def _slices(outcomes: Outcomes, method: Method, field: str, only: Collection[str]) -> dict[str, Measurement]:
    parts = outcomes.slice_rows(field)
    if len(parts) > MAX_SLICE_VALUES:
        message = (
            f"the slice field '{field}' has {len(parts):,} values, and the limit is {MAX_SLICE_VALUES:,}"
        )
        raise refuse(message, fix="Slice by a coarser field, or list the values to report.")
    return {
        value: measurement(outcomes, method, ((field, value), rows), only=only)
        for value, rows in parts.items()
    }
