"""Weighted estimates are unbiased and their intervals honest, however the runs arrive."""

from collections import defaultdict
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from maatml.cohorts.catalog import read_catalog
from maatml.plan.cohort import CohortSettings
from tests.cohorts.simulation import TRUE_RATE, grow, summarise, windows_of, workload
from tests.support import maatml

REFUNDS = {"axes": "mode,tool", "high_consequence": "tool=issue_refund"}
ARRIVALS = ["at once", "apart", "cumulative", "sliding", "again"]


@pytest.mark.parametrize(
    ("arrival", "trials"), [("at once", 1), ("at once", 4), ("apart", 3), ("sliding", 1)]
)
def test_the_interval_covers_the_workload_that_the_runs_came_from(arrival, trials):
    cohorts = (
        grow(windows_of(workload(450 // trials, seed, trials), arrival), seed=seed, tolerance=0.15, **REFUNDS)
        for seed in range(150)
    )
    found = summarise(cohorts, TRUE_RATE)
    assert abs(found.mean - TRUE_RATE) < 3 * found.error
    assert found.unweighted < TRUE_RATE - 0.08
    assert found.coverage >= 0.92
    assert found.width <= 0.3


@pytest.mark.parametrize("arrival", ["apart", "sliding"])
def test_each_runs_expected_weight_is_one(arrival):
    """That makes the estimate unbiased for any scores at all. The target rises, so old cells would grow."""
    runs, weights, seeds = workload(60, 0), defaultdict(float), 400
    for run in runs:
        run.score = None
    for seed in range(seeds):
        cohort = None
        for window, target in zip(windows_of(runs, arrival), (2, 6, 9), strict=True):
            cohort = grow([window], earlier=cohort, seed=seed, target=target, tolerance=1, **REFUNDS)
        for member in cohort.selection:
            weights[member.id] += member.weight / seeds
    assert all(abs(weights[run.id] - 1) < 0.25 for run in runs)


@given(st.integers(0, 150), st.integers(0, 99), st.integers(1, 12), st.sampled_from(ARRIVALS))
def test_weights_add_up_to_the_runs_and_targets_are_minimums(tasks, seed, target, arrival):
    runs = workload(tasks, seed, 2)
    cohort = grow(windows_of(runs, arrival), seed=seed, target=target, tolerance=0.3, **REFUNDS)
    assert sum(member.weight for member in cohort.selection) == pytest.approx(cohort.available)
    assert cohort.available == len(runs)
    assert all(it.selected >= min(target, it.available) for it in cohort.strata)
    assert {run.id for run in runs if "issue_refund" in run.tools} <= {it.id for it in cohort.selection}
    assert len({(it.task, it.split) for it in cohort.selection}) == len({it.task for it in cohort.selection})


def test_the_cohort_grows_to_the_size_that_the_tolerance_needs():
    runs = workload(5000, 0)
    for tolerance in (0.2, 0.1, 0.04):
        cohort = grow([runs], tolerance=tolerance, axes="mode")
        assert cohort.ready
        assert tolerance / 2 < cohort.estimates["mean_score"].reach <= tolerance


def test_many_runs_of_a_few_tasks_are_not_all_drawn_and_a_census_has_width():
    cohort = grow([workload(10, 0, 500)])
    assert len(cohort.selection) < 1300
    assert [(need.code, need.unit) for need in cohort.needs] == [("imprecise:mean_score", "tasks")]


def test_expanding_on_the_same_traces_makes_up_for_scores_that_vary_more_than_planned():
    runs = workload(3000, 0)
    for run in runs:
        run.score *= 2.5
    first = grow([runs], axes="mode")
    second = grow([runs], earlier=first, axes="mode")
    assert first.estimates["mean_score"].reach > 0.2
    assert second.estimates["mean_score"].reach <= 0.1


@pytest.mark.parametrize(
    ("arrival", "by_task", "tolerance"),
    [("at once", False, 0.18), ("cumulative", False, 0.2), ("apart", True, 0.25)],
)
def test_tau_airline(real_data, arrival, by_task, tolerance):
    runs = list(read_catalog([real_data / "traces/tau-airline.json"], CohortSettings()).executions.values())
    settings = {"axes": "mode", "high_consequence": "tool=book_reservation,tool=send_certificate"}
    if by_task:
        runs.sort(key=lambda run: int(run.task))
    cohorts = (
        grow(windows_of(runs, arrival), seed=seed, tolerance=tolerance, **settings) for seed in range(200)
    )
    found = summarise(cohorts, 0.42)
    assert fmean(run.score for run in runs) == 0.42
    assert found.most_selected <= 100
    assert abs(found.mean - 0.42) <= 0.02
    assert found.unweighted < 0.37
    assert found.coverage >= 0.9
    assert found.width <= 0.35


def test_real_traces_are_read(real_data):
    summary = maatml("cohort", "catalog", real_data / "traces/tau-airline.json", "--json").json
    assert summary["strata"]["mode"] == {"write": 118, "read-only": 64, "no-tools": 18}
    summary = maatml("cohort", "catalog", real_data / "traces/spans", "--json").json
    assert (summary["formats"], summary["excluded"]) == ({"openinference": 2, "opentelemetry": 3}, {})
    assert {"helm_list_releases", "web_search", "lookup_stock_price"} < summary["tools"].keys()


@pytest.mark.parametrize(("domain", "code", "gain"), [("telecom", 0, 0.3), ("airline", 1, 0.15)])
def test_tau2_pairs_under_a_confident_improvement_policy(
    real_data, tmp_path, monkeypatch, domain, code, gain
):
    monkeypatch.chdir(tmp_path)
    baseline, candidate = (
        real_data / f"traces/tau2-{domain}-{side}.json" for side in ("baseline", "candidate")
    )
    maatml("cohort", "create", baseline, "--out", "b.json", code=2)
    maatml("cohort", "score", "b.json", candidate, "--out", "c.json", code=2)
    maatml("compare", "c.json", "b.report.json", "--out", "change.json")
    rule = maatml("gate", "change.json", "--policy", "confident_improvement", "--json", code=code).json[
        "rules"
    ][-1]
    assert rule["interval"]["lower"] < gain < rule["interval"]["upper"]
    assert bool(rule["rows_needed"]) == bool(code)
