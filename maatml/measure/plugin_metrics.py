"""Calling metrics plugins: on the whole, and on parts, which gives their metrics bounds and slices."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maatml.errors import Refusal, refuse
from maatml.measure.outcomes import Array, Column, Outcomes, Tally, scope_of
from maatml.progress import track
from maatml.registry import Metric, MetricsPlugin, Scored

_COUNTS, _PATHOLOGIES = "__counts__", "__pathologies__"
_ROUNDING = 5e-3
_MAX_ESCORT = 64


@dataclass(frozen=True)
class Reading:
    """What a plugin said of some rows, checked on receipt."""

    values: dict[str, float | None]
    counts: dict[str, tuple[float, float]]
    pathologies: dict[str, str]


def read(plugin: MetricsPlugin, rows: Sequence[Scored]) -> Reading:
    result = plugin.compute(rows)
    if not isinstance(result, Mapping):
        raise _fault(plugin, "must return a mapping of metric names to values")
    declared = {metric.name: metric for metric in plugin.metrics}
    if (
        unknown := (result.keys() | result.get(_COUNTS, {}).keys())
        - declared.keys()
        - {_COUNTS, _PATHOLOGIES}
    ):
        raise _fault(plugin, f"returned '{min(unknown)}', which register_metrics does not declare")
    counts = {name: _count(plugin, declared[name], pair) for name, pair in result.get(_COUNTS, {}).items()}
    values = {name: _value(plugin, name, result.get(name)) for name in declared}
    for name in [name for name in counts if declared[name].kind != "other"]:
        k, n = counts[name]
        if name in result and values[name] is None and n:
            del counts[name]  # The plugin calls it undefined, and no count may overrule that.
            continue
        if n and (stated := values[name]) is not None and not _agrees(stated, k / n):
            raise _fault(plugin, f"gives {name} as {stated:g}, but its counts as {k:g}/{n:g}")
        values[name] = k / n if n else None
    return Reading(values, counts, _pathologies(result.get(_PATHOLOGIES) or ()))


def with_plugin(outcomes: Outcomes, plugin: MetricsPlugin, rows: Sequence[Scored], bounded: bool) -> Outcomes:
    """The outcomes with the plugin's metrics: as tallies where counts add up over rows, else as stated."""
    whole = read(plugin, rows)
    tallies = _tallies(outcomes, plugin, rows, whole) if bounded or outcomes.weights is not None else {}
    opaque = tuple(metric for metric in plugin.metrics if metric.name not in tallies)
    stated = {scope: dict(values) for scope, values in outcomes.stated.items()}
    counts = {scope: dict(values) for scope, values in outcomes.stated_counts.items()}
    counted = [metric.name for metric in opaque if metric.kind != "other"]
    for scope, reading in _scopes(outcomes, plugin, rows, whole) if opaque else ():
        # A plugin knows nothing of weights, so what it states of weighted rows would be biased.
        values = reading.values if outcomes.weights is None else {}
        stated.setdefault(scope, {}).update({metric.name: values.get(metric.name) for metric in opaque})
        counts.setdefault(scope, {}).update(
            {name: reading.counts[name] for name in counted if name in reading.counts}
        )
    return replace(
        outcomes,
        tallies=(*outcomes.tallies, *tallies.values()),
        opaque=(*outcomes.opaque, *opaque),
        stated=stated,
        stated_counts=counts,
        pathologies={**outcomes.pathologies, **whole.pathologies},
    )


def read_part(plugin: MetricsPlugin, rows: Sequence[Scored], part: Sequence[int]) -> Reading | None:
    """None where the plugin fails, as one written for the whole may on a part with no positives."""
    try:
        return read(plugin, [rows[index] for index in part])
    except Exception:
        return None


@dataclass
class _Counter:
    """Counts any part. One that the plugin cannot take alone is counted with rows that it can, less those."""

    plugin: MetricsPlugin
    rows: Sequence[Scored]

    def counts(self, part: Sequence[int]) -> dict[str, tuple[float, float]]:
        if reading := read_part(self.plugin, self.rows, part):
            return reading.counts
        escort, alone = self._escort
        together = read_part(self.plugin, self.rows, [*escort, *part])
        counts = together.counts if together else {}
        return {
            name: (counts[name][0] - k, counts[name][1] - n)
            for name, (k, n) in alone.items()
            if name in counts
        }

    @cached_property
    def _escort(self) -> tuple[list[int], dict[str, tuple[float, float]]]:
        """A few rows on which the plugin works, and their counts."""
        kept = list(range(len(self.rows)))
        size = len(kept)
        while size > 1 and len(kept) <= _MAX_ESCORT * size:
            size = -(-size // 2)
            for start in reversed(range(0, len(kept), size)):
                if (fewer := kept[:start] + kept[start + size :]) and read_part(
                    self.plugin, self.rows, fewer
                ):
                    kept = fewer
        reading = read_part(self.plugin, self.rows, kept) if len(kept) <= _MAX_ESCORT else None
        return (kept, reading.counts) if reading else ([], {})


def _scopes(
    outcomes: Outcomes, plugin: MetricsPlugin, rows: Sequence[Scored], whole: Reading
) -> Iterator[tuple[str, Reading]]:
    yield scope_of(None), whole
    for field in outcomes.slices:
        for value, part in outcomes.slice_rows(field).items():
            if len(part):
                yield scope_of((field, value)), read_part(plugin, rows, part.tolist()) or Reading({}, {}, {})


def _tallies(
    outcomes: Outcomes, plugin: MetricsPlugin, rows: Sequence[Scored], whole: Reading
) -> dict[str, Tally]:
    pending = [metric for metric in plugin.metrics if metric.kind != "other" and metric.name in whole.counts]
    tallies: dict[str, Tally] = {}
    counter = _Counter(plugin, rows)
    for parts in _partitions(outcomes):
        if not pending:
            break
        counts = {metric.name: np.zeros((2, len(rows))) for metric in pending}
        with track(f"Measuring {plugin.name}", len(parts)) as advance:
            for part in parts:
                for name, pair in counter.counts(part).items():
                    if name in counts:
                        counts[name][:, part[0]] = pair
                advance(1)
        for metric in pending:
            k, n = counts[metric.name]
            is_possible = min(k.min(), n.min()) >= 0 and (metric.kind == "exposure" or (k <= n).all())
            if is_possible and np.allclose([k.sum(), n.sum()], whole.counts[metric.name], rtol=1e-9):
                tallies[metric.name] = Tally(metric, k, n)
        pending = [metric for metric in pending if metric.name not in tallies]
    return tallies


def _partitions(outcomes: Outcomes) -> Iterator[Sequence[Sequence[int]]]:
    """Single rows; then, for events that span rows, the largest parts within one group and slice."""
    yield [(index,) for index in range(len(outcomes))]
    if outcomes.group_field:
        codes: Array = np.stack([column.codes for column in outcomes.columns.values()], axis=1)
        cells = Column.of(map(str, np.unique(codes, axis=0, return_inverse=True)[1].tolist()))
        yield [part.tolist() for part in cells.partition().values()]


def _value(plugin: MetricsPlugin, name: str, value: Any) -> float | None:
    try:
        return float(value) if value is not None and math.isfinite(value) else None
    except TypeError:
        raise _fault(plugin, f"gives {name} as a {type(value).__name__}, not a number") from None


def _count(plugin: MetricsPlugin, metric: Metric, pair: Any) -> tuple[float, float]:
    try:
        k, n = map(float, (pair["k"], pair["n"]) if isinstance(pair, Mapping) else pair)
    except (KeyError, TypeError, ValueError):
        raise _fault(plugin, f"must give the counts of {metric.name} as [k, n] or {{k, n}}") from None
    if not (0 <= k < math.inf and 0 <= n < math.inf) or (metric.kind == "rate" and k > n):
        raise _fault(plugin, f"counts {metric.name} as {k:g} of {n:g}, which cannot be")
    return k, n


def _agrees(stated: float, counted: float) -> bool:
    return math.isclose(stated, counted, rel_tol=_ROUNDING, abs_tol=_ROUNDING)


def _pathologies(reported: Any) -> dict[str, str]:
    """They come as names, or as a mapping of names to details."""
    if isinstance(reported, Mapping):
        return {
            str(name): "" if detail is True else str(detail) for name, detail in reported.items() if detail
        }
    return dict.fromkeys(map(str, [reported] if isinstance(reported, str) else reported), "")


def _fault(plugin: MetricsPlugin, message: str) -> Refusal:
    return refuse(f"the metrics plugin '{plugin.name}' {message}")
