"""Floors: the worst that a metric may be, as far as the evidence of some runs shows."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

from maatml.judge.readings import end_facing, gain, guarding_bound, support
from maatml.plan.evaluation import Bound
from maatml.records.derivations import Floor
from maatml.records.measurements import Measurement
from maatml.records.reports import Subject
from maatml.registry import Metric

# Wilson, cluster, Poisson count and bootstrap bounds, as a derivation's comment abbreviates them.
_METHODS = {"wilson": "w95", "cluster": "c95", "count": "p95"}
_NOTE = re.compile(r"\b[wcpb]95 (?P<bound>-?[\d.]+(?:e[-+]\d+)?)[^#]*?, from (?P<runs>[\w -]+)")


@dataclass(frozen=True)
class Thinness:
    """The least evidence that a floor may rest on."""

    min_n: int = 30
    min_groups: int = 3


@dataclass(frozen=True)
class Source:
    """One run's measurement of the rows that a gate reads."""

    subject: Subject
    measurement: Measurement
    cluster_by: str | None


@dataclass(frozen=True)
class Provenance:
    """The runs that a derived limit came from, and the benchmark where that is known."""

    runs: tuple[str, ...]
    weights: tuple[str, ...] = ()
    benchmark: str | None = None


Derivations = Mapping[tuple[str, Bound], Provenance]


def derive_floor(gate: str, metric: Metric, sources: Sequence[Source], thinness: Thinness) -> Floor | str:
    """The loosest of the sources' bounds, or why there is none. Rows are never pooled across runs."""
    for source in sources:
        if objection := _objection(metric, source, thinness):
            return objection if len(sources) == 1 else f"{objection} in run {source.subject.run_id}"
    bound, name = guarding_bound(metric), metric.name
    weakest = min(sources, key=lambda it: gain(metric, end_facing(it.measurement.intervals[name], bound)))
    measured = weakest.measurement
    limit = rounded_outward(end_facing(measured.intervals[name], bound), bound, metric)
    return Floor.model_validate(
        {
            "gate": gate,
            "metric": name,
            bound: limit,
            "observed": measured.metrics[name],
            "count": measured.counts.get(name),
            "interval": measured.intervals[name],
            "cluster_by": weakest.cluster_by,
            "runs": [source.subject.run_id for source in sources],
            "weights": [source.subject.weights for source in sources],
            "benchmark": weakest.subject.rows,
        }
    )


def rounded_outward(value: float, bound: Bound, metric: Metric) -> float:
    """Two decimal places, away from the estimate. A small quantity that is no rate keeps two digits."""
    # The nearest float to 0.29 lies just below it, and must not floor to 0.28.
    exact = Decimal(f"{value:.12g}")
    places = 2 if metric.kind == "rate" or not exact else max(2, 1 - exact.adjusted())
    if exact.adjusted() > 12:
        return float(exact)
    rounding = ROUND_FLOOR if bound == "min" else ROUND_CEILING
    return float(exact.quantize(Decimal(10) ** -places, rounding)) + 0.0  # Adding zero turns -0.0 into 0.0.


def note_of(floor: Floor) -> str:
    """The derivation, as it is written beside the value."""
    observed = f"{floor.count} = {_short(floor.observed)}" if floor.count else _short(floor.observed)
    method = _METHODS.get(floor.interval.method, "b95")
    groups = f" over {floor.interval.groups} groups" if floor.cluster_by and method != "w95" else ""
    end = _short(end_facing(floor.interval, floor.bound))
    return f"{observed}, {method} {end}{groups}, from {' '.join(floor.runs)}"


def runs_in_note(line: str, limit: float, bound: Bound, metric: Metric) -> tuple[str, ...]:
    """The runs that a derivation on this line names, if it still accounts for the limit."""
    for note in _NOTE.finditer(line):
        shown = Decimal(note["bound"])
        slack = Decimal(5).scaleb(int(shown.as_tuple().exponent) - 1)
        if limit in {rounded_outward(float(shown + shift), bound, metric) for shift in (-slack, 0, slack)}:
            return tuple(note["runs"].split())
    return ()


def _objection(metric: Metric, source: Source, thinness: Thinness) -> str | None:
    measured, name = source.measurement, metric.name
    size = support(measured, name, metric.kind)
    if size < thinness.min_n:
        return f"it rests on {size} rows, under --min-n {thinness.min_n}"
    if measured.metrics.get(name) is None:
        return "it is undefined on these rows"
    interval = measured.intervals.get(name)
    groups = interval.groups if interval else measured.groups
    if groups < min(thinness.min_groups, size):
        return f"it rests on {groups} groups, under --min-groups {thinness.min_groups}"
    return None if interval else "it has no bound on these rows"


def _short(value: float) -> str:
    return f"{value:.3f}" if value == 0 or math.fabs(value) >= 0.1 else f"{value:.3g}"
