"""A policy's rules on a candidate against its baseline."""

from collections.abc import Iterator
from dataclasses import replace

from maatml.judge.readings import Reading, gain, read_metric, read_part
from maatml.judge.rules import Limit
from maatml.judge.shortfalls import bound_limit, estimate_limit
from maatml.plan.policy import Allowances, Improvement
from maatml.records.reports import Report

_ZERO = 1e-12


def allowance_rules(allowances: Allowances, report: Report) -> Iterator[Limit]:
    """Plain thresholds on the two estimates, and no test of significance."""
    better, base = _improvement(report, allowances.metric)
    loss = None if better.value is None else 0.0 - better.value
    regression = replace(better, value=loss, interval=None)
    if (allowed := allowances.allow_absolute_regression) is not None:
        yield estimate_limit("baseline.absolute_regression", regression, ("max", allowed), report.method)
    if (allowed := allowances.allow_relative_regression) is not None:
        if loss is not None and base is not None and abs(base) > _ZERO:
            regression = replace(regression, value=loss / abs(base))
        else:
            doubt = regression.doubt or "the baseline is zero, so only an absolute allowance can apply"
            regression = replace(regression, value=None, doubt=doubt)
        yield estimate_limit("baseline.relative_regression", regression, ("max", allowed), report.method)


def improvement_rule(wanted: Improvement, report: Report) -> Limit:
    better, _ = _improvement(report, wanted.metric)
    limit = bound_limit if wanted.require_confident else estimate_limit
    rule = limit("comparison.improvement", better, ("min", wanted.min_improvement), report.method)
    what = "the lower bound of the improvement" if wanted.require_confident else "the improvement"
    return replace(rule, subject=f"{what} in {better.metric}")


def _improvement(report: Report, metric: str | None) -> tuple[Reading, float | None]:
    """The paired difference, signed so that more is better, and the baseline's own value."""
    baseline = report.baseline
    name = metric or (baseline.metric if baseline else report.headline)
    if baseline is None:
        return Reading(name, doubt="the Report holds no baseline on the same rows"), None
    ours, theirs = read_metric(report, name), read_part(report, baseline, name)
    doubt = ours.doubt or (theirs.doubt and f"for the baseline, {theirs.doubt}")
    paired = replace(ours, value=None, count=None, interval=None, kind="other", doubt=doubt)
    if ours.value is None or theirs.value is None:
        return paired, theirs.value
    declared, difference = report.declared[name], baseline.differences.get(name)
    if interval := difference.interval if difference else None:
        lower, upper = sorted(gain(declared, end) for end in (interval.lower, interval.upper))
        interval = interval.model_copy(update={"lower": lower, "upper": upper})
    return replace(paired, value=gain(declared, ours.value - theirs.value), interval=interval), theirs.value
