"""A quality policy, as Rules on one Report."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from maatml.judge.baselines import allowance_rules, improvement_rule
from maatml.judge.privacy import privacy_rules
from maatml.judge.readings import Reading, read_metric
from maatml.judge.rules import Condition, Limit, Rule
from maatml.judge.shortfalls import bound_limit, estimate_limit
from maatml.measure.table_labels import as_slice
from maatml.plan.evaluation import Bound
from maatml.plan.policy import CriticalSlice, MetricLimits, QualityPolicy
from maatml.records.reports import Report

_NOISY = "the values are perturbed, and the policy asks for clean ones (see metric_basis)"


def policy_rules(policy: QualityPolicy, report: Report) -> Iterator[Rule]:
    if policy.min_samples:
        yield _sample_rule(report.rows, policy.min_samples)
    is_perturbed = report.disclosure is not None and report.disclosure.values == "perturbed"
    is_unfit = is_perturbed and policy.metric_basis == "clean"
    for rule in _metric_rules(policy, as_reported(report) if policy.metric_basis == "reported" else report):
        yield replace(rule, observed=None, doubt=_NOISY) if is_unfit else rule
    yield from privacy_rules(policy.privacy, report)
    if policy.cohort.require_ready:
        yield cohort_rule(report)


def as_reported(report: Report) -> Report:
    """With the values that a release gives. No other clean measurement describes noisy ones."""
    if (noise := report.privacy.perturbation) is None:
        return report
    unmeasured: dict[str, object] = {"counts": {}, "intervals": {}, "slices": {}, "baseline": None}
    return report.model_copy(update={"metrics": noise.metrics, **unmeasured})


def as_spelt(value: str, values: Collection[str]) -> str:
    """A policy's slice value as the Report spells it: a column with a gap makes 1.0 of 1."""
    alike = [it for it in values if as_slice(it) == as_slice(value)]
    return alike[0] if len(alike) == 1 else value


def _metric_rules(policy: QualityPolicy, report: Report) -> Iterator[Limit]:
    for metric, limits in policy.metric.items():
        yield from _limit_rules(f"metric.{metric}", limits, read_metric(report, metric), report)
    if policy.baseline:
        yield from allowance_rules(policy.baseline, report)
    if policy.comparison:
        yield improvement_rule(policy.comparison, report)
    for key, (metric, bound, limit) in policy.slices.worst.items():
        yield _worst_rule(f"slices.{key}", metric, (bound, limit), report)
    for alias, critical in policy.slices.critical.items():
        reading = _read_critical(report, critical)
        yield from _limit_rules(f"slice.{alias}", critical, reading, report)


def _read_critical(report: Report, critical: CriticalSlice) -> Reading:
    column, value = critical.selector
    if column not in report.slices and not report.disclosure:
        return Reading(critical.metric, doubt=f"these values are not sliced by '{column}'")
    return read_metric(report, critical.metric, (column, as_spelt(value, report.slices.get(column, {}))))


def _limit_rules(name: str, limits: MetricLimits, reading: Reading, report: Report) -> Iterator[Limit]:
    for bound, threshold in limits.limits.items():
        yield estimate_limit(f"{name}.{bound}", reading, (bound, threshold), report.method)
    for key, limit in limits.confidence_limits.items():
        yield bound_limit(f"{name}.{key}", reading, limit, report.method)


def _sample_rule(rows: int, least: int) -> Limit:
    if rows >= least:
        return Limit("min_samples", rows, "min", least, subject="the number of rows")
    doubt = f"there are {rows:,} rows, and the policy asks for {least:,}"
    shown = {"rows_needed": least - rows}
    return Limit("min_samples", rows, "min", least, doubt, subject="the model", shown=shown)


def _worst_rule(name: str, metric: str, limit: tuple[Bound, float], report: Report) -> Limit:
    readings = {
        f"{field}={value}": read_metric(report, metric, (field, value))
        for field, parts in report.slices.items()
        for value in parts
    }
    if report.withholds("slices") or not readings:
        doubt = "some slices were withheld" if report.withholds("slices") else "the Report has no slices"
        return estimate_limit(name, Reading(metric, doubt=doubt), limit, report.method)
    sign = 1 if limit[0] == "min" else -1
    label = min(readings, key=lambda it: (not readings[it].doubt, sign * (readings[it].value or 0)))
    rule = estimate_limit(name, readings[label], limit, report.method)
    return replace(rule, subject=f"{name} ({label})")


def cohort_rule(report: Report) -> Condition:
    """A cohort that is not ready says nothing against the model, so it never fails."""
    if report.cohort is None:
        return Condition("cohort.ready", None, "the Report does not say that its rows come from a cohort")
    if not report.cohort.ready:
        blocking = ", ".join(report.cohort.blocking)
        return Condition("cohort.ready", None, f"the cohort is not ready: {blocking}")
    return Condition("cohort.ready", True, "the cohort is ready")
