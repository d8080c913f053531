import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maatml.judge.floors import rounded_outward
from maatml.judge.operating_points import Curve, contenders, first_confident
from maatml.judge.rules import Condition, Limit, judge
from maatml.plan.evaluation import Budget
from maatml.records.measurements import Interval
from maatml.registry import Metric

RATE, ERROR = Metric("rate", "higher", "rate"), Metric("error", "lower")


@pytest.mark.parametrize(
    ("rules", "status"),
    [
        ([], "investigate"),
        ([Limit("a", 1, "min", 0.5, tier="advisory")], "investigate"),
        ([Limit("a", 0.5, "min", 0.5), Limit("b", 0, "min", 0.5, tier="advisory")], "pass"),
        ([Limit("a", 0.32 - 0.30, "max", 0.02)], "pass"),
        ([Limit("a", 0.4999999, "min", 0.5)], "fail"),
        ([Limit("a", None, "min", 0)], "investigate"),
        ([Limit("a", math.nan, "max", 1)], "investigate"),
        ([Limit("a", math.inf, "min", 0)], "investigate"),
        ([Limit("a", 1, "min", 0, doubt="too thin")], "investigate"),
        ([Condition("a", None, "unknown"), Limit("b", 0, "min", 1)], "fail"),
    ],
)
def test_the_status(rules, status):
    decision = judge(rules)
    assert decision.status == status
    assert decision.passed == (status == "pass") == (not decision.reasons)


def test_a_near_miss_is_told_apart_from_its_limit():
    assert judge([Limit("a", 0.899996, "min", 0.9)]).reasons == ("a is 0.899996, below the minimum of 0.9",)


@pytest.mark.parametrize(
    ("value", "bound", "metric", "limit"),
    [
        (0.29, "min", RATE, 0.29),
        (0.57, "min", RATE, 0.57),
        (0.58, "min", RATE, 0.58),
        (0.8499, "min", RATE, 0.84),
        (0.07, "max", RATE, 0.07),
        (0.003, "max", RATE, 0.01),
        (0.00312, "max", ERROR, 0.0032),
        (-0.101, "min", ERROR, -0.11),
        (1234.561, "max", ERROR, 1234.57),
    ],
)
def test_a_limit_is_rounded_away_from_the_estimate(value, bound, metric, limit):
    assert rounded_outward(value, bound, metric) == limit


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=30), st.integers(0, 5))
def test_the_first_contender_is_the_best_cut_within_budget(points, limit):
    merit, spent = np.array(points, dtype=float).T
    cuts = contenders(Curve(np.arange(len(points), dtype=float), merit, spent), Budget(metric="m", max=limit))
    allowed = [(gain, -cost, index) for index, (gain, cost) in enumerate(points) if cost <= limit]
    assert cuts[:1].tolist() == [max(allowed)[2]] if allowed else not len(cuts)


@given(st.integers(1, 3000), st.integers(0, 3000))
def test_the_confident_cut_is_found_without_trying_them_all(size, first):
    tried = []

    def interval_at(index):
        tried.append(index)
        return Interval(lower=0, upper=float(index < first), method="wilson", groups=1)

    assert first_confident(np.arange(size), Budget(metric="m", max=0.5), interval_at) == (
        first if first < size else None
    )
    assert len(tried) <= 48
