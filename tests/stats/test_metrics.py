"""Every metric against scikit-learn and SciPy, with ties and weights."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn import metrics as sk

from maatml.registry import Metric
from maatml.stats.cuts import sweep
from maatml.stats.estimates import estimate, tallies
from maatml.stats.sampling import Sampling, Uncertainty
from maatml.stats.scorers import Binary, Computed, Labels, Multiclass, Regression, Scores, Tally
from maatml.stats.statistic import Ratio

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")


@st.composite
def samples(draw):
    """A generator, a number of rows, their weights or None, and how many distinct scores to allow."""
    random, rows = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(2, 60))
    weights = random.uniform(0.1, 5, rows) if draw(st.booleans()) else None
    return random, rows, weights, draw(st.sampled_from([2, 10, 10**6]))


def binary_rows(random, rows, grain):
    return random.random(rows) < random.random(), random.integers(grain + 1, size=rows) / grain


def multiclass_rows(random, rows, grain):
    odds = random.integers(1, grain + 1, size=(rows, 5))
    return random.integers(random.integers(1, 6), size=rows), odds / odds.sum(1, keepdims=True)


def values(scorer, weights=None):
    found = estimate(scorer, Sampling(weights), Uncertainty(min_rows=2))
    assert all(e.lower is None or e.lower <= e.value <= e.upper for e in found.values())
    assert all(e.lower is None or e.lower < e.upper for e in found.values())
    return {name: np.nan if e.value is None else e.value for name, e in found.items()}


def close(expected):
    return pytest.approx(expected, abs=1e-9, nan_ok=True)


def calibration_error(claimed, happened, weights):
    weights = np.ones(len(claimed)) if weights is None else weights
    bins = np.digitize(claimed, [edge / 10 for edge in range(1, 10)])
    return sum(abs((weights * (claimed - happened))[bins == b].sum()) for b in range(10)) / weights.sum()


@given(samples())
def test_binary(sample):
    random, rows, weights, grain = sample
    y, p = binary_rows(random, rows, grain)
    flagged, by = p >= 0.5, {"sample_weight": weights}
    undefined = {"zero_division": np.nan, **by}
    assert values(Binary(y, p), weights) == close(
        {
            "accuracy": sk.accuracy_score(y, flagged, **by),
            "precision": sk.precision_score(y, flagged, **undefined),
            "recall": sk.recall_score(y, flagged, **undefined),
            "f1": sk.f1_score(y, flagged, **by) if y.any() else np.nan,
            "false_positive_rate": 1 - sk.recall_score(~y, ~flagged, **undefined),
            "auroc": sk.roc_auc_score(y, p, **by) if 0 < y.sum() < rows else np.nan,
            "average_precision": sk.average_precision_score(y, p, **by) if y.any() else np.nan,
            "log_loss": sk.log_loss(y, p, labels=[False, True], **by),
            "brier": sk.brier_score_loss(y, p, labels=[False, True], pos_label=True, **by),
            "ece": calibration_error(p, y, weights),
        }
    )


@given(samples(), st.sampled_from([0.0, 0.25, 0.3, 1.0]))
def test_multiclass(sample, threshold):
    random, rows, weights, grain = sample
    y, p = multiclass_rows(random, rows, grain)
    answered, right, by = p.max(1) >= threshold, p.argmax(1) == y, {"sample_weight": weights}
    answer = np.where(answered, p.argmax(1), -1)
    present = sorted({*y, *answer} - {-1})
    one_against_rest = [sk.roc_auc_score(y == c, p[:, c], **by) for c in set(y) if (y != c).any()]
    assert values(Multiclass(y, p, threshold), weights) == close(
        {
            "accuracy": sk.accuracy_score(y, answer, **by),
            "macro_f1": sk.f1_score(y, answer, labels=present, average="macro", **by),
            "weighted_f1": sk.f1_score(y, answer, labels=present, average="weighted", **by),
            "macro_auroc_ovr": np.mean(one_against_rest or np.nan),
            "log_loss": sk.log_loss(y, p, labels=range(5), **by),
            "brier": sk.brier_score_loss(y, p, labels=range(5), **by),
            "ece": calibration_error(p.max(1), right, weights),
            "coverage": np.average(answered, weights=weights),
            "selective_accuracy": sk.precision_score(right, answered, zero_division=np.nan, **by),
        }
    )


@given(samples())
def test_regression(sample):
    random, rows, weights, grain = sample
    y, p = random.integers(grain, size=(2, rows)) / grain
    # SciPy takes no weights, but whole ones are repeated rows.
    times = np.ones(rows, int) if weights is None else np.ceil(weights).astype(int)
    varies = np.ptp(y) > 0
    assert values(Regression(y, p), times) == close(
        {
            "rmse": sk.root_mean_squared_error(y, p, sample_weight=times),
            "mae": sk.mean_absolute_error(y, p, sample_weight=times),
            "r2": sk.r2_score(y, p, sample_weight=times) if varies else np.nan,
            "spearman": spearmanr(y.repeat(times), p.repeat(times))[0] if varies and np.ptp(p) else np.nan,
        }
    )


@given(samples())
def test_a_sweep_gives_what_each_threshold_gives(sample):
    random, rows, weights, grain = sample
    for scorer, make_rows in ((Binary, binary_rows), (Multiclass, multiclass_rows)):
        y, p = make_rows(random, rows, grain)
        thresholds, swept = sweep(scorer(y, p), weights)
        assert list(thresholds) == sorted(set(p if scorer is Binary else p.max(1)))
        for i, threshold in enumerate(thresholds):
            applied = estimate(scorer(y, p, threshold), Sampling(weights), None, only=swept)
            expected = {name: np.nan if e.value is None else e.value for name, e in applied.items()}
            assert {name: column[i] for name, column in swept.items()} == close(expected)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_influence_is_the_derivative_by_weight(task):
    random, rows = np.random.default_rng(0), 4000
    scorer = {
        "binary": Binary(*binary_rows(random, rows, 50)),
        "multiclass": Multiclass(np.arange(rows) % 5, random.dirichlet(np.ones(5), rows), 0.35),
        "regression": Regression(*random.normal(size=(2, rows)).cumsum(0).round(1)),
    }[task]
    weights, nudge = random.uniform(0.5, 2, rows), random.normal(size=rows) * 1e-6

    def statistic(name, under):
        definition = scorer.define(name, under)
        return definition.statistic(under) if isinstance(definition, Ratio) else definition

    for metric in scorer.metrics:
        before, after = statistic(metric.name, weights), statistic(metric.name, weights * (1 + nudge))
        scale = np.linalg.norm(before.influence) * 1e-6
        assert after.value - before.value == pytest.approx(before.influence @ nudge, abs=scale / 100)


def test_hard_labels_have_only_the_metrics_of_decisions():
    assert values(Labels([1, 1, 0, 0], [1, 0, 1, 1], 2, binary=True)) == close(
        {"accuracy": 0.25, "precision": 1 / 3, "recall": 0.5, "f1": 0.4, "false_positive_rate": 1}
    )
    assert values(Labels([0, 0, 1, 1], [0, 2, 1, 1], 4, binary=False)) == close(
        {"accuracy": 0.75, "macro_f1": 5 / 9, "weighted_f1": 5 / 6}
    )


def test_only_scores_between_zero_and_one_have_a_pass_rate():
    assert values(Scores([1, 0.5, 0]), [2, 1, 1]) == close({"mean_score": 0.625, "pass_rate": 0.5})
    assert values(Scores([1, 5])) == close({"mean_score": 3, "pass_rate": np.nan})


def test_a_constant_target_has_no_r2_despite_rounding():
    assert np.isnan(values(Regression([0.1] * 30, np.arange(30)))["r2"])


def test_overflow_is_undefined():
    assert np.isnan(values(Regression([0, 1, 2], [1e200, 0, 3]))["rmse"])


def test_no_rows_leave_everything_undefined():
    for scorer in (Binary([], []), Multiclass([], np.empty((0, 3))), Regression([], []), Scores([])):
        assert np.isnan(list(values(scorer).values())).all()
    assert len(sweep(Multiclass([], np.empty((0, 3))))[0]) == len(sweep(Binary([], []))[0]) == 0


def test_rows_of_no_weight_change_nothing():
    y, p = binary_rows(np.random.default_rng(3), 60, 100)
    padded = estimate(Binary(y, p), Sampling(np.arange(60) < 40), None)
    for name, alone in estimate(Binary(y[:40], p[:40]), Sampling(), None).items():
        assert (padded[name].value, padded[name].k, padded[name].n) == close((alone.value, alone.k, alone.n))


def test_a_plugin_metric_honours_weights_and_may_be_undefined():
    x = np.arange(40.0)
    metrics = [Metric(name, "lower") for name in ("mean", "absent", "infinite")]
    scorer = Computed(metrics, 40, lambda rows: {"mean": x[rows].mean(), "infinite": np.inf})
    assert values(scorer) == close({"mean": 19.5, "absent": np.nan, "infinite": np.nan})
    assert values(scorer, x + 1)["mean"] == pytest.approx(np.average(x, weights=x + 1), abs=0.01)


def test_tallies_are_each_rows_counts():
    counts = tallies(Binary([1, 1, 0, 0], [0.9, 0.1, 0.5, 0.2]))
    assert list(counts) == ["accuracy", "precision", "recall", "false_positive_rate"]
    assert np.array_equal(counts["precision"], [[1, 0, 0, 0], [1, 0, 1, 0]])


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Regression([1, 2], [1, np.nan]), "finite"),
        (lambda: Binary([1, 0], [0.5]), "one value"),
        (lambda: Labels([0, 3], [0, 1], 3, binary=False), "below 3"),
        (lambda: Tally(Metric("found", "higher", "rate"), [3], [2]), "exceed their trials"),
        (lambda: values(Scores([1, 0]), [1, -1]), "zero or more"),
    ],
)
def test_impossible_input_is_an_error(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()
