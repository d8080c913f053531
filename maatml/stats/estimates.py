"""Point estimates with intervals, for one model or for the difference of two on the same rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import inf, isfinite

import numpy as np

from maatml.registry import Metric
from maatml.stats import opaque
from maatml.stats.counts import grouped_exposure, grouped_rate, independent, wilson
from maatml.stats.sampling import Design, Floats, Interval, Sampling, Uncertainty, normal_quantile
from maatml.stats.scorers import Computed, Scorer
from maatml.stats.statistic import UNIT, Ratio, Statistic
from maatml.stats.studentised import studentised_interval


@dataclass(frozen=True)
class Estimate:
    """None marks what is undefined. `groups` counts the clusters in the metric's denominator."""

    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    k: float | None = None
    n: float | None = None
    groups: int = 0
    method: str | None = None


@np.errstate(over="ignore", invalid="ignore")  # What overflows is reported as undefined.
def estimate(
    scorer: Scorer, sampling: Sampling, uncertainty: Uncertainty | None, only: Collection[str] | None = None
) -> dict[str, Estimate]:
    design = Design(sampling, scorer.rows)
    metrics = [metric for metric in scorer.metrics if only is None or metric.name in only]
    if not (design.rows and metrics):
        return {metric.name: Estimate() for metric in metrics}
    if isinstance(scorer, Computed):
        return _of_plugin([scorer], metrics, design, uncertainty)
    found = {}
    for metric in metrics:
        definition = scorer.define(metric.name, design.weights)
        if isinstance(definition, Ratio):
            counted = _of_ratio(definition, design, uncertainty)
            found[metric.name] = replace(counted, k=None, n=None) if metric.kind == "other" else counted
        else:
            found[metric.name] = _of_statistic([definition], design, uncertainty)
    return found


@np.errstate(over="ignore", invalid="ignore")
def difference(
    candidate: Scorer,
    baseline: Scorer,
    sampling: Sampling,
    uncertainty: Uncertainty | None,
    only: Collection[str] | None = None,
) -> dict[str, Estimate]:
    """Candidate minus baseline for each metric that both have, resampling their paired rows together."""
    if candidate.rows != baseline.rows:
        raise ValueError("a difference needs the same rows on both sides")
    design = Design(sampling, candidate.rows)
    metrics = [m for m in candidate.metrics if m in baseline.metrics and (only is None or m.name in only)]
    if not (design.rows and metrics):
        return {metric.name: Estimate() for metric in metrics}
    if isinstance(candidate, Computed) and isinstance(baseline, Computed):
        return _of_plugin([candidate, baseline], metrics, design, uncertainty)
    found = {}
    for metric in metrics:
        sides = [scorer.define(metric.name, design.weights) for scorer in (candidate, baseline)]
        statistics = [side.statistic(design.weights) if isinstance(side, Ratio) else side for side in sides]
        found[metric.name] = _of_statistic(statistics, design, uncertainty)
    return found


def tallies(scorer: Scorer) -> dict[str, tuple[Floats, Floats]]:
    """Each row's k and n, for every rate and exposure that is defined by counts."""
    counted = [metric.name for metric in scorer.metrics if metric.kind != "other"]
    ratios = {name: scorer.define(name, np.ones(scorer.rows)) for name in counted}
    return {name: (ratio.k, ratio.n) for name, ratio in ratios.items() if isinstance(ratio, Ratio)}


def _of_ratio(ratio: Ratio, design: Design, uncertainty: Uncertainty | None) -> Estimate:
    k, n = design.totals(ratio.k * design.weights), design.totals(ratio.n * design.weights)
    k_rows, n_rows = (float(part.sum(where=design.weights > 0)) for part in (ratio.k, ratio.n))
    counts = Estimate(k=k_rows, n=n_rows, groups=int(np.count_nonzero(n)))
    if not (total := float(n.sum())):
        return counts
    point = replace(counts, value=ratio.finish(float(k.sum()), total))
    size = total**2 / float((ratio.n * np.square(design.weights)).sum()) if design.weighted else total
    if uncertainty is None or max(design.rows, 0 if ratio.exposure else size) < uncertainty.min_rows:
        return point
    if not (ratio.exposure or design.weighted) and independent(n):
        method, ends = (
            "wilson",
            wilson(float(k.sum()) / total, total, normal_quantile(uncertainty.confidence)),
        )
    elif counts.groups < 2:
        return point
    elif ratio.exposure:
        method, ends = "count", grouped_exposure(k, n, size, uncertainty)
    else:
        method = "weighted" if design.weighted and design.clusters is None else "cluster"
        ends = grouped_rate(k, n, size, uncertainty)
    return _bounded(point, (ratio.finish(ends[0], 1), ratio.finish(ends[1], 1)), method)


def _of_statistic(
    sides: Sequence[Statistic | None], design: Design, uncertainty: Uncertainty | None
) -> Estimate:
    """Of one statistic, or of the first less the second."""
    defined = [side for side in sides if side is not None and isfinite(side.value)]
    if len(defined) < len(sides):
        return Estimate()
    statistic = reduce(Statistic.minus, defined)
    low, high = statistic.limits
    groups = min(int(np.count_nonzero(design.totals(side.mass))) for side in defined)
    point = Estimate(min(max(statistic.value, low), high), groups=groups)
    if uncertainty is None or design.rows < uncertainty.min_rows or groups < 2:
        return point
    lower, upper = studentised_interval(statistic, design, uncertainty)
    return _bounded(point, (max(lower, low), min(upper, high)), "bootstrap")


def _of_plugin(
    sides: Sequence[Computed], metrics: Sequence[Metric], design: Design, uncertainty: Uncertainty | None
) -> dict[str, Estimate]:
    """Of one scorer, or of the first less the second."""
    names = [metric.name for metric in metrics]
    groups = int(np.count_nonzero(design.totals(design.weights)))
    values = np.subtract.reduce([opaque.point_values(side, names, design) for side in sides]).tolist()
    found = {
        n: Estimate(v if isfinite(v) else None, groups=groups) for n, v in zip(names, values, strict=True)
    }
    if uncertainty is None or design.rows < uncertainty.min_rows or groups < 2:
        return found
    resampled = np.subtract.reduce([opaque.replicates(side, names, design, uncertainty) for side in sides])
    for metric, value, column in zip(metrics, values, resampled.T, strict=True):
        limits = UNIT if metric.kind == "rate" and len(sides) == 1 else (-inf, inf)
        if ends := opaque.resampled_interval(value, column, design, uncertainty, limits):
            found[metric.name] = _bounded(found[metric.name], ends, "bootstrap")
    return found


def _bounded(point: Estimate, ends: Interval, method: str) -> Estimate:
    if point.value is None or not all(map(isfinite, ends)):
        return point
    lower, upper = float(min(ends[0], point.value)), float(max(ends[1], point.value))
    return replace(point, lower=lower, upper=upper, method=method)
