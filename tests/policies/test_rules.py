"""What each rule of a quality policy decides."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maatml.judge.policies import policy_rules
from maatml.judge.rules import judge
from maatml.measure.outcomes import Column, Outcomes
from maatml.plan.policy import QualityPolicy
from maatml.records.reports import Method, Readiness
from maatml.steps.policies.receipts import write_receipt
from tests.policies.tables import gated, off_by, right_on, scored, statuses, stored, table

BASELINE = "input.baseline_prediction_column=old"


def ruling(outcomes, policy, **fields):
    report = write_receipt(outcomes, Method(), None, name="model", **fields)
    (found,) = judge(policy_rules(QualityPolicy.model_validate(policy), report)).rules
    return found


def scores(values, **fields):
    return Outcomes(
        "score", [str(row) for row in range(len(values))], None, np.asarray(values, float), **fields
    )


@pytest.mark.parametrize(
    ("limits", "code"),
    [
        ({"max": 0.3}, 0),
        ({"min": 0.3}, 0),
        ({"max": 0.2999}, 1),
        ({"min": 0.3001}, 1),
        ({"min": 0, "max": 1}, 0),
    ],
)
def test_limits_are_inclusive_whatever_the_float_error(limits, code):
    rules = gated(scored(off_by([0.3] * 40)), {"metric": {"rmse": limits}}, code)
    assert set(rules) == {f"metric.rmse.{bound}" for bound in limits}
    assert all(rule["observed"] == pytest.approx(0.3) for rule in rules.values())


def test_a_confidence_limit_reads_the_bound_and_says_what_would_settle_it():
    report = scored(right_on([True] * 90 + [False] * 10))
    limits = {"min": 0.85, "min_ci_lower": 0.85, "max_ci_upper": 0.95}
    rules = gated(report, {"metric": {"accuracy": limits}}, 1)
    assert list(statuses(rules).values()) == ["pass", "fail", "pass"]
    bound = rules["metric.accuracy.min_ci_lower"]
    assert bound["observed"] == pytest.approx(0.8256, abs=1e-4)
    # Wilson's bound on 0.9 reaches 0.85 at 1.96² * 0.85 * 0.15 / 0.05² = 195.9 rows.
    assert (bound["rows_needed"], bound["unit"]) == (96, "rows")
    assert "about 96 more rows" in bound["reason"]
    hopeless = gated(report, {"metric": {"accuracy": {"min_ci_lower": 0.92}}}, 1)
    assert hopeless["metric.accuracy.min_ci_lower"]["rows_needed"] is None


def test_collecting_the_groups_asked_for_settles_a_rule_about_half_the_time():
    rng = np.random.default_rng(0)

    def sample(groups):
        passed = rng.random((groups, 8)) < rng.beta(8, 2, (groups, 1))
        tasks = Column(np.repeat(np.arange(groups), 8))
        return scores(passed.ravel(), columns={"task": tasks}, group_field="task")

    policy = {"metric": {"pass_rate": {"min_ci_lower": 0.77}}}
    first = next(it for it in iter(lambda: ruling(sample(40), policy), None) if it.count.k == 256)
    assert (first.status, first.unit) == ("fail", "groups")

    def settled(groups):
        return np.mean([ruling(sample(groups), policy).status == "pass" for _ in range(80)])

    assert 0.3 < settled(40 + first.rows_needed) < 0.75
    assert settled(40) < 0.3


@pytest.mark.parametrize(
    ("size", "options", "needed"), [(12, [], 8), (40, ["uncertainty.enabled=false"], None)]
)
def test_a_confidence_limit_needs_an_interval(size, options, needed):
    rules = gated(scored(off_by([0.1] * size), *options), {"metric": {"rmse": {"max_ci_upper": 9}}}, 2)
    assert rules["metric.rmse.max_ci_upper"]["rows_needed"] == needed


def test_a_failed_rule_beats_an_inconclusive_one():
    report = scored(off_by([0.5] * 10))
    assert (
        gated(report, {"min_samples": 25, "metric": {"rmse": {"max": 1}}}, 2)["min_samples"]["rows_needed"]
        == 15
    )
    rules = gated(report, {"min_samples": 25, "metric": {"rmse": {"max": 0.1}}}, 1)
    assert statuses(rules) == {"min_samples": "investigate", "metric.rmse.max": "fail"}


def test_undefined_and_missing_metrics_never_pass():
    flat = scored(table("t.csv", target=[1.5] * 30, prediction=[1.5] * 30))
    rules = gated(flat, {"metric": {"r2": {"max": 9}, "auroc": {"min": 0}, "rmsee": {"max": 9}}}, 2)
    assert set(statuses(rules).values()) == {"investigate"}
    assert "it has rmse" in rules["metric.rmsee.max"]["reason"]
    gated(scored(table("t.csv", target=[0] * 30, prediction=[0.1] * 30)), {"metric": {"f1": {"min": 0}}}, 2)


@pytest.mark.parametrize(
    ("errors", "absolute", "relative", "expected"),
    [
        ((0.32, 0.30), 0.02, 0.07, ["pass", "pass"]),
        ((0.32, 0.30), 0.02, 0.05, ["pass", "fail"]),
        ((0.32, 0.30), 0.01, 0.07, ["fail", "pass"]),
        ((0.10, 0.30), 0, 0, ["pass", "pass"]),
        ((0.01, 0.0), 0.02, 0.05, ["pass", "investigate"]),
    ],
)
def test_both_baseline_allowances_must_hold(errors, absolute, relative, expected):
    report = scored(off_by([errors[0]] * 40, baseline=[errors[1]] * 40), BASELINE)
    allowances = {
        "metric": "rmse",
        "allow_absolute_regression": absolute,
        "allow_relative_regression": relative,
    }
    rules = gated(
        report, {"baseline": allowances}, 1 if "fail" in expected else 2 * ("investigate" in expected)
    )
    assert [rules[f"baseline.{kind}_regression"]["status"] for kind in ("absolute", "relative")] == expected


def test_a_fall_is_the_regression_where_higher_is_better():
    target, ranked = [0, 1] * 20, [0.2, 0.8] * 20
    report = scored(table("t.csv", target=target, prediction=[0.5] * 40, old=ranked), BASELINE)
    rules = gated(report, {"baseline": {"metric": "auroc", "allow_absolute_regression": 0.1}}, 1)
    assert rules["baseline.absolute_regression"]["observed"] == pytest.approx(0.5)


def test_a_relative_regression_divides_by_the_absolute_baseline():
    report = scored(off_by([30] * 40, baseline=[20] * 40), BASELINE)
    ours, theirs = stored(report)["metrics"]["r2"], stored(report)["baseline"]["metrics"]["r2"]
    assert ours < theirs < 0
    rules = gated(report, {"baseline": {"metric": "r2", "allow_relative_regression": 0.5}}, 1)
    assert rules["baseline.relative_regression"]["observed"] == pytest.approx((theirs - ours) / -theirs)


def test_rules_on_a_baseline_need_one():
    policy = {"baseline": {"allow_absolute_regression": 9}, "comparison": {"min_improvement": -9}}
    assert set(statuses(gated(scored(off_by([0.1] * 40)), policy, 2)).values()) == {"investigate"}


def test_the_worst_slice_is_sought_in_every_column():
    path = off_by([0.1] * 30 + [0.5] * 10, site=["a", "b"] * 20, shift=["day"] * 30 + ["night"] * 10)
    report = scored(path, "--slice", "site", "--slice", "shift")
    rules = gated(report, {"slices": {"worst_rmse_max": 0.45, "worst_r2_min": 0.5}}, 1)
    assert statuses(rules) == {"slices.worst_rmse_max": "fail", "slices.worst_r2_min": "pass"}
    assert "shift=night" in rules["slices.worst_rmse_max"]["reason"]


@pytest.mark.parametrize("options", [["--slice", "site"], []])
def test_a_suppressed_slice_or_none_leaves_the_worst_unknown(options):
    report = scored(off_by([0.1] * 40, site=["a"] * 37 + ["b"] * 3), *options)
    rule = gated(report, {"slices": {"worst_rmse_max": 9}}, 2)["slices.worst_rmse_max"]
    assert rule["rows_needed"] == (2 if options else None)


def test_an_undefined_slice_leaves_the_worst_unknown():
    report = scored(right_on([True] * 40, site=["even", "odd"] * 20), "--slice", "site")
    gated(report, {"slices": {"worst_auroc_min": 0.1}}, 2)


@pytest.mark.parametrize(("value", "code"), [("0123", 0), ("no", 1), ("123", 2), ("external", 2)])
def test_a_critical_slice_is_found_by_its_selector_and_never_by_its_alias(value, code):
    report = scored(off_by([0.1, 0.9] * 20, site=["0123", "no"] * 20), "--slice", "site")
    policy = f"slices:\n  critical:\n    'no': {{column: site, value: {value}, metric: rmse, max: 0.5}}"
    assert list(gated(report, policy, code)) == ["slice.no.max"]


def test_unbounded_scores_have_no_pass_rate_on_any_slice():
    report = scored(table("t.csv", score=[1, 7] * 20, kind=["a", "b"] * 20), "--slice", "kind")
    critical = {"a": {"column": "kind", "value": "a", "metric": "pass_rate", "min": 0.5}}
    gated(report, {"slices": {"critical": critical}}, 2)


@pytest.mark.parametrize(
    ("cohort", "status"),
    [
        (Readiness(ready=True), "pass"),
        (Readiness(ready=False, blocking=("unstable",)), "investigate"),
        (None, "investigate"),
    ],
)
def test_a_cohort_must_be_ready(cohort, status):
    assert ruling(scores([1] * 30), {"cohort": {"require_ready": True}}, cohort=cohort).status == status


@given(st.lists(st.floats(0, 1), min_size=1, max_size=40), st.floats(0, 1))
def test_a_bound_passes_only_where_the_estimate_does(values, limit):
    point, bound = (
        ruling(scores(values), {"metric": {"mean_score": {key: limit}}}) for key in ("min", "min_ci_lower")
    )
    assert bound.status != "pass" or point.status == "pass"
    if len(values) >= 5 and not math.isclose(np.mean(values), limit, abs_tol=1e-8):
        assert point.status == ("pass" if np.mean(values) > limit else "fail")


@pytest.mark.parametrize(("cells", "value"), [(("1.0", "2.0"), 1), (("1", "2"), 1.0)])
def test_a_critical_slice_is_found_with_or_without_a_decimal_point(cells, value):
    path = off_by([0.1, 0.7] * 10, ward=cells * 10)
    policy = {
        "slices": {"critical": {"one": {"column": "ward", "value": value, "metric": "mae", "max": 0.1}}}
    }
    gated(scored(path, "--slice", "ward"), policy, 0)
    assert "not sliced by 'ward'" in gated(scored(path), policy, 2)["slice.one.max"]["reason"]


@pytest.mark.parametrize(
    ("positives", "options", "needed"),
    [(2, [], (90, "rows")), (30, ["--group-by", "ward"], (1, "groups"))],
)
def test_a_bound_that_lacks_positives_or_groups_says_how_many(positives, options, needed):
    target = [1] * positives + [0] * (60 - positives)
    path = table("t.csv", target=target, prediction=[0.2, 0.8] * 30, ward=["a"] * 60)
    (rule,) = gated(scored(path, *options), {"metric": {"auroc": {"min_ci_lower": 0.1}}}, 2).values()
    assert (rule["rows_needed"], rule["unit"]) == needed


def test_rows_of_no_weight_meet_no_minimum():
    path = off_by([0.0] * 2 + [5.0] * 98, sample_weight=[1] * 2 + [0] * 98)
    rules = gated(scored(path), {"min_samples": 50, "metric": {"rmse": {"max": 1}}}, 2)
    assert set(statuses(rules).values()) == {"investigate"}
    assert rules["min_samples"]["observed"] == 2
