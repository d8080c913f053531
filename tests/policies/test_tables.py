"""Prediction tables, as people save them."""

from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from maatml.steps.policies.scoring import score
from tests.policies.tables import off_by, right_on, table, written
from tests.support import maatml

RNG = np.random.default_rng(0)
TARGET = RNG.integers(3, size=90)
PROBABILITIES = RNG.dirichlet(np.ones(3), 90) / 2 + np.eye(3)[TARGET] * RNG.random((90, 1)) / 2
PROBABILITIES /= PROBABILITIES.sum(axis=1, keepdims=True)
IS_FIRST = TARGET == 0


def measured(path, *overrides, **options):
    return score(path, overrides=overrides, **options)


def test_regression_agrees_with_scikit_learn_under_weights():
    target, prediction, weights = RNG.normal(size=50), RNG.normal(size=50), RNG.random(50)
    report = measured(table("t.csv", target=target, prediction=prediction, sample_weight=weights))
    assert report.task == "regression"
    assert report.metrics["r2"] == pytest.approx(metrics.r2_score(target, prediction, sample_weight=weights))


@pytest.mark.parametrize(
    ("labels", "overrides"),
    [
        (("0", "1"), []),
        (("0.0", "1.0"), []),
        (("-1", "1"), []),
        (("2", "10"), []),
        (("FALSE", "TRUE"), []),
        (("no", "Yes"), []),
        (("stay", "churn"), ["input.class_labels=[stay,churn]"]),
    ],
)
def test_a_binary_prediction_is_the_probability_of_the_second_class(labels, overrides):
    path = table("t.csv", target=[labels[int(it)] for it in IS_FIRST], prediction=PROBABILITIES[:, 0])
    report = measured(path, *overrides)
    assert report.task == "binary"
    assert report.metrics["auroc"] == pytest.approx(metrics.roc_auc_score(IS_FIRST, PROBABILITIES[:, 0]))


@pytest.mark.parametrize(
    ("labels", "columns", "overrides"),
    [
        ("012", ["p0", "p1", "p2"], []),
        ("cab", ["prob_c", "Prob A", "prob_b"], []),
        ("cab", ["c", "a", "b"], []),
        ("cab", ["p_c", "p_a", "p_b"], ["input.prediction_columns=[p_b,p_c,p_a]"]),
        ("cab", ["x", "y", "z"], ["input.prediction_columns=[x,y,z]", "input.class_labels=[c,a,b]"]),
    ],
)
def test_each_probability_goes_to_its_own_class(labels, columns, overrides):
    path = table(
        "t.csv", target=[labels[it] for it in TARGET], **dict(zip(columns, PROBABILITIES.T, strict=True))
    )
    report = measured(path, *overrides)
    assert report.metrics["log_loss"] == pytest.approx(metrics.log_loss(TARGET, PROBABILITIES))


@pytest.mark.parametrize(
    ("labels", "task"), [("abcd", None), ("0123", "multiclass"), ("0123", "classification")]
)
def test_hard_labels_have_no_metric_of_probabilities(labels, task):
    answers = np.append(PROBABILITIES.argmax(axis=1)[1:], 3)
    path = table("t.csv", target=[labels[it] for it in TARGET], prediction=[labels[it] for it in answers])
    found = measured(path, task=task).metrics
    assert found["macro_f1"] == pytest.approx(metrics.f1_score(TARGET, answers, average="macro"))
    assert "log_loss" not in found


def test_a_model_that_is_always_wrong_is_measured_and_not_refused():
    path = table("t.csv", target=["cat", "dog"] * 15, prediction=["dog", "cat"] * 15)
    assert measured(path).metrics["accuracy"] == 0


def test_groups_widen_the_interval_and_a_perfect_score_has_one():
    path = right_on([True] * 200, patient=[row // 20 for row in range(200)])
    alone, grouped = (measured(path, group_by=by).intervals for by in (None, "patient"))
    assert grouped["accuracy"].lower < 0.7 < 0.98 < alone["accuracy"].lower < 1
    assert all(interval.lower < interval.upper for interval in alone.values())


def test_training_rows_enter_no_metric_and_no_slice():
    path = off_by([0.0, 0.5] * 30, split=["Train", "test"] * 30, site=["old", "new"] * 30)
    report = measured(path, "input.split_column=split", slices=["site"])
    assert (report.rows, list(report.slices["site"])) == (30, ["new"])
    assert report.metrics["rmse"] == pytest.approx(0.5)
    assert "input.split_column" in maatml("score", path).err


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: "Predictions for March\n\n" + text + "\n,,,\n",
        lambda text: text.replace("sample_id,target,prediction,site", "Sample ID, Target ,PREDICTION,Site"),
    ],
)
def test_a_spreadsheet_gives_the_clean_result(save):
    path = off_by(RNG.normal(size=40).round(2), site=["a", "b"] * 20)
    clean = measured(path, slices=["site"])
    saved = measured(written("saved.csv", save(Path(path).read_text())), slices=["site"])
    assert (saved.metrics, saved.intervals, saved.slices) == (clean.metrics, clean.intervals, clean.slices)
    assert saved.source.has_ids


BINARY = {"target": [0, 1] * 3, "prediction": [0.2, 0.8] * 3}


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        (("prediction", ""), [], "t.csv:4: this row has no 'prediction'"),
        (("target", ""), [], "t.csv:4: this row has no 'target'"),
        (("prediction", "NaN"), [], "t.csv:4"),
        (("prediction", "inf"), [], "t.csv:4: 'prediction' is not a finite number"),
        (("prediction", "SECRET"), [], "t.csv:4: 'prediction' is not a number"),
        (("prediction", 1.2), [], "t.csv:4: 'prediction' is not a probability"),
        (("target", "SECRET"), ["--task", "binary"], "t.csv:4: the probabilities are of 2 classes"),
        (("target", 2), [], "classes or amounts"),
        (("target", "N/A"), ["--task", "binary"], "t.csv:4"),
        (("target", "SECRET"), ["input.class_labels=[0,1]"], "t.csv:4"),
        (("sample_id", "r0"), [], "lines 2 and 4"),
        (("sample_id", ""), [], "t.csv:4: this row has no 'sample_id'"),
        (("sample_weight", -1), [], "t.csv:4: 'sample_weight' must be 0 or more"),
        (("sample_weight", ""), [], "t.csv:4"),
        (("site", ""), ["--group-by", "site"], "t.csv:4: this row has no 'site'"),
        (
            ("site", "A"),
            ["--slice", "site"],
            "t.csv:4: 'site' differs from another value only in letter case",
        ),
        (("site", "a"), ["--slice", "sight"], "no column 'sight'"),
        (("site", "b"), ["input.split_column=site"], "does not say which rows were trained on"),
        (("site", "a"), ["input.sample_id_column=id"], "no column 'id'"),
        (("site", "a"), ["--task", "regresion"], "Did you mean 'regression'?"),
    ],
)
def test_a_bad_cell_is_refused_by_its_line_and_never_quoted(cell, options, message):
    columns = {"sample_id": [f"r{row}" for row in range(6)], "site": ["a"] * 6, "sample_weight": [1] * 6}
    columns |= {name: list(cells) for name, cells in BINARY.items()}
    columns[cell[0]][2] = cell[1]
    refused = maatml("score", table("t.csv", **columns), *options, code=2).err
    assert message in refused
    assert "SECRET" not in refused


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"target": [1, 2, 3], "prediction": [1, 3, 3]}, [], "classes or amounts"),
        ({"target": [0, 1, 1], "prediction": [12.5, 80.1, 99.0]}, [], "not a probability"),
        (
            {"target": [0, 1, 1], "prediction": ["12%", "80%", "99%"]},
            ["--task", "binary"],
            "neither a probability",
        ),
        ({"target": ["a", "b", "c"], "prediction": ["a", "B", "c"]}, [], "letter case"),
        ({"target": ["a", "b", "c"], "prediction": ["a", "NA", "c"]}, [], "t.csv:3: 'prediction' looks"),
        ({"target": ["a", "b", "c"], "prediction": [0.1, 0.2, 0.9]}, [], "there are 3"),
        ({"target": ["a", "b"], "p_a": [0.5, 0.9], "p_b": [0.5, 0.9]}, [], "t.csv:3: the probabilities"),
        (
            {"target": ["a", "b"], "x": [1, 0], "y": [0, 1]},
            ["input.prediction_columns=[x,y]"],
            "class_labels",
        ),
        ({"sample_id": ["a", "Total"], "score": [1, 1]}, [], "t.csv:3: the last row"),
        ({"target": [0.5, 1.5], "predicted": [0.5, 1.5]}, [], "no column 'prediction'"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(columns, options, message):
    assert message in maatml("score", table("t.csv", **columns), *options, code=2).err


@pytest.mark.parametrize(
    ("targets", "answers"),
    [((0, 1), (False, True)), ((0, 1), ("No", "Yes")), (("no", "yes"), ("FALSE", "TRUE"))],
)
def test_yes_and_no_may_be_spelt_another_way_in_the_predictions(targets, answers):
    said = PROBABILITIES[:, 0] > 0.4
    path = table("t.csv", target=np.take(targets, IS_FIRST * 1), prediction=np.take(answers, said * 1))
    assert score(path).metrics["recall"] == pytest.approx(metrics.recall_score(IS_FIRST, said))


@pytest.mark.parametrize(("label", "accuracy"), [("Yes", 0.75), ("NO", 0.25)])
def test_a_table_of_only_yes_or_only_no_is_measured(label, accuracy):
    path = table("t.csv", target=[label] * 8, prediction=[0.9, 0.9, 0.9, 0.1] * 2)
    assert score(path).metrics["accuracy"] == accuracy


def test_percentages_are_refused_by_their_line():
    path = table("t.csv", target=[0, 1, 1], prediction=["10%", "85%", "90%"])
    assert "t.csv:2: 'prediction' is not a number" in maatml("score", path, code=2).err


def test_a_slice_spelt_as_1_and_as_1_point_0_is_refused():
    path = off_by([0.1] * 30, ward=["1"] * 29 + ["1.0"])
    assert "table.csv:31" in maatml("score", path, "--slice", "ward", code=2).err


def test_a_positive_class_that_looks_inverted_is_pointed_out():
    path = table("t.csv", target=["fraud", "legit"] * 10, prediction=[0.9, 0.1] * 10)
    assert "'legit' as the positive class" in maatml("score", path).err
    assert not maatml("score", path, "input.class_labels=[legit,fraud]").err
