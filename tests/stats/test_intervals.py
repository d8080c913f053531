"""Intervals against closed forms, other libraries' methods and the cases that must never look certain."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.rates import confint_poisson

from maatml.registry import Metric
from maatml.stats import rate_interval
from maatml.stats.estimates import difference, estimate
from maatml.stats.power import rows_needed
from maatml.stats.sampling import Sampling, Uncertainty, student_quantile
from maatml.stats.scorers import Binary, Computed, Multiclass, Regression, Scores, Tally
from tests.stats import populations

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ALARMS = Metric("alarms", "lower", "exposure")


def ends(found):
    return found.lower, found.upper


def paired_scores(wins, losses, rows):
    row = np.arange(rows)
    scorers = Scores(row < wins), Scores((row >= wins) & (row < wins + losses))
    return difference(*scorers, Sampling(), Uncertainty())["mean_score"]


@given(st.integers(0, 300), st.integers(1, 300), st.sampled_from([0.8, 0.95, 0.99]))
def test_independent_rows_get_wilson(failures, k, confidence):
    rows = np.arange(k + failures) < k
    wilson = pytest.approx(proportion_confint(k, len(rows), 1 - confidence, "wilson"), abs=1e-12)
    assert rate_interval(k, len(rows), confidence) == wilson
    assert rate_interval(rows, np.ones(len(rows)), confidence) == wilson
    sampling = Sampling(np.full(len(rows), 3), np.arange(len(rows)) * 7)
    found = estimate(Scores(rows), sampling, Uncertainty(confidence, min_rows=1))["mean_score"]
    assert (ends(found), found.method) == (wilson, "wilson")


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=30))
def test_groups_never_narrow_wilson_and_their_order_is_immaterial(groups):
    k, n = np.transpose(groups).cumsum(axis=0)
    (lower, upper), pooled = rate_interval(k, n), rate_interval(k.sum(), n.sum())
    assert 0 <= lower <= pooled[0] < pooled[1] <= upper <= 1
    assert rate_interval(k[::-1], n[::-1]) == pytest.approx((lower, upper))
    assert rate_interval(n - k, n) == pytest.approx((1 - upper, 1 - lower))


def test_flawless_groups_count_as_groups():
    assert rate_interval([20] * 10, [20] * 10) == pytest.approx((10 / (10 + stats.t.isf(0.025, 9) ** 2), 1))


@pytest.mark.parametrize("freedom", [3, 200, 201, 5000])
def test_student_quantile(freedom):
    assert student_quantile(0.99, freedom) == pytest.approx(stats.t.isf(0.005, freedom), abs=1e-5)


@pytest.mark.parametrize("events", [0, 1, 40])
def test_scattered_events_get_the_poisson_interval(events):
    scorer = Tally(ALARMS, np.arange(5000) < events, np.full(5000, 0.25))
    found = estimate(scorer, Sampling(), Uncertainty())["alarms"]
    assert ends(found) == pytest.approx(confint_poisson(events, 1250, "exact-c"), rel=2e-3)
    assert (found.k, found.n, found.method) == (events, 1250, "count")


def test_events_from_one_camera_count_as_one_burst():
    scorer, cameras = Tally(ALARMS, np.arange(400) < 40, np.ones(400)), np.arange(400) // 40
    assert estimate(scorer, Sampling(clusters=cameras), Uncertainty())["alarms"].upper > 0.5


def test_large_samples_agree_with_a_plain_bootstrap():
    random = np.random.default_rng(0)
    scorer = populations.binary(random, random.normal(size=3000))[0]

    def all_values(rows):
        found = estimate(Binary(scorer.target[rows], scorer.probability[rows]), Sampling(), None)
        return np.array([each.value for each in found.values()])

    plain = stats.bootstrap([np.arange(3000)], all_values, n_resamples=999, method="percentile", rng=random)
    found = estimate(scorer, Sampling(), Uncertainty())
    for name, low, high in zip(found, *plain.confidence_interval, strict=True):
        if name != "ece":  # Resampling adds to its bias, so the plain bootstrap is no oracle for it.
            assert ends(found[name]) == pytest.approx((low, high), abs=(high - low) / 10), name


@pytest.mark.parametrize("weights", [None, np.linspace(0.3, 1, 60)])
@pytest.mark.parametrize("clusters", [None, np.arange(60) // 6])
def test_neither_perfection_nor_agreement_looks_certain(weights, clusters):
    row, sampling = np.arange(60), Sampling(weights, clusters)
    for scorer in (
        Binary(row % 2, row % 2),
        Binary(row % 2, row % 2 * 0.999 + row / 1e5),
        Multiclass(row % 3, np.eye(3)[row % 3], 0.5),
        Regression(row / 7, row / 7),
        Regression(row / 7, row / 7 + 0.1),
        Scores(np.ones(60)),
        Scores(np.full(60, 0.7)),
        Scores(np.full(60, 5)),
        Tally(ALARMS, np.zeros(60), np.ones(60)),
        Computed([Metric("overlap", "higher")], 60, lambda rows: {"overlap": 1.0}),
    ):
        alone = estimate(scorer, sampling, Uncertainty())
        against_itself = difference(scorer, scorer, sampling, Uncertainty())
        for name, found in (*alone.items(), *against_itself.items()):
            assert found.value is None or found.upper - found.lower > 1e-3, (scorer, name)


def test_paired_wins_and_losses():
    assert paired_scores(12, 0, 40).lower > 0.1
    assert paired_scores(6, 3, 20).lower < 0
    assert ends(paired_scores(0, 0, 40)) == pytest.approx((-0.0876, 0.0876), abs=1e-4)


@pytest.mark.parametrize("rows", [20, 50, 2000])
def test_paired_rates_stay_close_to_the_sign_test(rows):
    for wins, losses in np.ndindex(15, 7):
        chance = stats.binom.sf(wins - 1, wins + losses, 0.5)
        if not 0.02 <= chance <= 0.05:
            assert (paired_scores(wins, losses, rows).lower > 0) == (chance < 0.02), (wins, losses)


def test_thin_evidence_has_a_value_and_no_interval():
    def accuracy(rows, sampling, uncertainty):
        return estimate(Binary([1] * rows, [1] * rows), sampling, uncertainty, only=["accuracy"])["accuracy"]

    for found in (
        accuracy(19, Sampling(), Uncertainty()),
        accuracy(50, Sampling(), None),
        accuracy(50, Sampling(clusters=[4] * 50), Uncertainty()),
    ):
        assert (found.value, found.lower, found.upper, found.method) == (1, None, None, None)
    assert accuracy(20, Sampling(), Uncertainty()).lower == pytest.approx(0.8389, abs=1e-4)


def test_groups_are_those_in_the_denominator():
    found = estimate(Binary([1, 1, 0, 0], [1, 0, 1, 0]), Sampling(clusters=[9, 9, 4, 700]), None)
    assert [found[name].groups for name in ("accuracy", "precision", "recall")] == [3, 2, 1]


def test_only_the_seed_moves_a_bound():
    random = np.random.default_rng(0)
    target, prediction = random.lognormal(size=(2, 3000))
    groups, order = random.integers(1500, size=3000), random.permutation(3000)

    def upper(rows, names, seed):
        scorer = Regression(target[rows], prediction[rows])
        return estimate(scorer, Sampling(clusters=names[rows]), Uncertainty(seed=seed))["rmse"].upper

    assert upper(order, -groups, 0) == pytest.approx(upper(np.arange(3000), groups, 0), abs=1e-12)
    assert upper(order, groups, 1) != upper(order, groups, 0)


@pytest.mark.parametrize(("k", "n", "limit"), [(20, 20, 0.99), (45, 50, 0.85), (1, 40, 0.05), (0, 30, 0.01)])
def test_rows_needed_is_exact_for_a_rate(k, n, limit):
    def clears(size):
        lower, upper = proportion_confint(k / n * size, size, method="wilson")
        return not lower < limit < upper

    more = rows_needed(k / n, *rate_interval(k, n), limit, n, kind="rate")
    assert clears(n + more)
    assert not clears(n + more - 1)


def test_rows_needed_when_none_would_help_or_are_needed():
    assert rows_needed(0.9, 0.8, 0.95, 0.9, 100) is None
    assert rows_needed(0.9, None, None, 0.8, 10) is None
    assert rows_needed(0.9, 0.8, 0.95, 0.7, 100) == 0


def test_the_catalogue_does_not_import_numpy():
    check = "import sys, maatml.stats.catalogue; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
