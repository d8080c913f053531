"""What a metrics plugin says of some rows, checked on receipt."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from maatml.errors import Refusal, refuse
from maatml.registry import Metric, MetricsPlugin, Scored

Counts = dict[str, tuple[float, float]]

_COUNTS, _PATHOLOGIES = "__counts__", "__pathologies__"
_ROUNDING = 5e-3


@dataclass(frozen=True)
class Statement:
    values: dict[str, float | None]
    counts: Counts
    pathologies: dict[str, str]


def statement(plugin: MetricsPlugin, rows: Sequence[Scored]) -> Statement:
    result = plugin.compute(rows)
    if not isinstance(result, Mapping):
        raise _fault(plugin, "must return a mapping of metric names to values")
    declared, pairs = {metric.name: metric for metric in plugin.metrics}, result.get(_COUNTS, {})
    if unknown := {*result, *pairs} - {*declared, _COUNTS, _PATHOLOGIES}:
        raise _fault(plugin, f"returned '{min(unknown)}', which register_metrics does not declare")
    counts = {name: _count(plugin, declared[name], pair) for name, pair in pairs.items()}
    values = {name: _value(plugin, name, result.get(name)) for name in declared}
    for name in [name for name in counts if declared[name].kind != "other"]:
        k, n = counts[name]
        if name in result and values[name] is None and n:
            del counts[name]  # The plugin calls it undefined, and no count may overrule that.
            continue
        if n and (stated := values[name]) is not None and not _agrees(stated, k / n):
            raise _fault(plugin, f"gives {name} as {stated:g}, but its counts as {k:g}/{n:g}")
        values[name] = k / n if n else None
    return Statement(values, counts, _pathologies(result.get(_PATHOLOGIES) or ()))


def statement_on(plugin: MetricsPlugin, rows: Sequence[Scored], part: Sequence[int]) -> Statement | None:
    """None where the plugin fails, as one written for the whole may on a part with no positives."""
    try:
        return statement(plugin, [rows[index] for index in part])
    except Exception:
        return None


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
