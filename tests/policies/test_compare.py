"""`compare`, and the rules that read its artifact."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from maatml.measure.outcomes import Column, Outcomes
from maatml.records.reports import Method, Readiness
from maatml.steps.policies.comparing import compare
from maatml.steps.policies.receipts import write_receipt
from tests.policies.tables import gated, off_by, right_on, scored, stored, table, written
from tests.support import echo_folder, edit, maatml

RULE = "comparison.improvement"


def compared(candidate, baseline, *options):
    maatml("compare", candidate, baseline, *options, "--out", "comparison.json")
    return "comparison.json"


def reverse_rows(path):
    header, *rows = Path(path).read_text().splitlines()
    return written(path, "\n".join([header, *reversed(rows)]))


def test_rows_are_paired_by_id_whatever_their_order():
    candidate = right_on([True] * 34 + [False] * 6, "new.csv")
    baseline = right_on([False] * 12 + [True] * 22 + [False] * 6, "old.csv")
    in_order = compare(candidate, baseline).baseline.differences
    assert compare(candidate, reverse_rows(baseline)).baseline.differences == in_order
    accuracy = in_order["accuracy"]
    assert (accuracy.value, accuracy.better, accuracy.worse) == (pytest.approx(0.3), 12, 0)


def test_one_joint_resample_sees_a_gain_that_separate_intervals_hide():
    errors = np.random.default_rng(0).exponential(size=200)
    report = compare(off_by(errors, "new.csv"), off_by(errors * 1.05, "old.csv"), metric="mae")
    assert report.intervals["mae"].upper > report.baseline.intervals["mae"].lower
    assert report.baseline.differences["mae"].interval.upper < 0


def test_confidence_is_asked_of_the_bound_and_otherwise_of_the_estimate():
    candidate = right_on([True] * 17 + [False] * 3, "new.csv")
    report = compared(candidate, right_on([False] * 6 + [True] * 14, "old.csv"))
    assert gated(report, {"comparison": {"min_improvement": 0.01}}, 0)[RULE]["observed"] == pytest.approx(
        0.15
    )
    confident = gated(report, {"comparison": {"min_improvement": 0.01, "require_confident": True}}, 1)[RULE]
    assert confident["observed"] < 0 < confident["rows_needed"]
    gated(report, {"comparison": {"min_improvement": 0.2}}, 1)


def test_a_fall_in_error_is_an_improvement_in_the_compared_metric():
    errors = np.random.default_rng(0).exponential(size=100)
    sides = off_by(errors, "new.csv"), off_by(errors + 0.5, "old.csv")
    policy = {"comparison": {"min_improvement": 0.2, "require_confident": True}}
    rule = gated(compared(*sides, "--metric", "mae"), policy, 0)[RULE]
    assert rule["metric"] == "mae"
    assert rule["observed"] == rule["interval"]["lower"] < 0.5
    gated(compared(*reversed(sides), "--metric", "mae"), policy, 1)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (("r7,", "other,"), [], "only the candidate has the ids r7"),
        (("r7,1", "r7,0"), [], "different targets for r7"),
        (("sample_id", "row"), [], "no ids"),
        (("r7,", "r7,"), ["--metric", "acuracy"], "Did you mean 'accuracy'?"),
        (("r7,1,0.9,3", "r7,1,0.9,4"), ["--group-by", "task"], "group their rows differently"),
    ],
)
def test_tables_of_other_rows_are_refused(change, options, message):
    sides = [
        right_on([True] * 30, name, task=[row // 2 for row in range(30)]) for name in ("new.csv", "old.csv")
    ]
    edit(Path("old.csv"), *change)
    assert message in maatml("compare", *sides, *options, code=2).err


def test_labels_pair_with_probabilities_of_other_order():
    target = ["a", "b", "c"] * 10
    labels = table("new.csv", target=target, prediction=["d", *target[1:]])
    sure = {f"p_{label}": [float(label == it) for it in target] for label in "cab"}
    accuracy = compare(labels, table("old.csv", target=target, **sure)).baseline.differences["accuracy"]
    assert (accuracy.better, accuracy.worse) == (0, 1)
    assert accuracy.interval.lower < accuracy.value < 0


def test_reports_compare_as_their_tables_do_and_must_be_intact():
    tables = off_by([0.1, 0.2] * 20, "new.csv"), off_by([0.3, 0.1] * 20, "old.csv")
    reports = [scored(path, out=f"{path}.json") for path in tables]
    assert compare(*reports).baseline.differences == compare(*tables).baseline.differences
    written(reports[1], stored(reports[1]) | {"name": "edited"})
    assert "was changed" in maatml("compare", *reports, code=2).err


def test_weighted_and_grouped_receipts_need_more_groups():
    weights, tasks = np.array([1.0, 3.0] * 40), Column(np.arange(80) // 4)
    old = (np.arange(80) % 8 < 4).astype(float)
    new = old.copy()
    new[[4, 5, 13, 21]], new[[0, 9]] = 1, 0
    rows = Outcomes(
        "score", list(map(str, range(80))), weights=weights, columns={"task": tasks}, group_field="task"
    )
    for name, scores in (("new", new), ("old", old)):
        cohort = Readiness(ready=name == "new", blocking=("unstable",) * (name == "old"))
        write_receipt(
            replace(rows, prediction=scores), Method(), Path(f"{name}.json"), name=name, cohort=cohort
        )
    report = compared("new.json", "old.json")
    assert stored(report)["baseline"]["differences"]["mean_score"]["value"] == pytest.approx(6 / 160)
    rules = gated(report, {"comparison": {"require_confident": True}, "cohort": {"require_ready": True}}, 1)
    assert (rules[RULE]["unit"], rules[RULE]["interval"]["groups"]) == ("groups", 20)
    assert rules[RULE]["rows_needed"] > 0
    assert rules["cohort.ready"]["status"] == "investigate"


def test_two_runs_compare_and_an_exploratory_one_never_passes(tmp_path):
    folder, reports = echo_folder(tmp_path / "model"), []
    for column in ("good", "fair"):
        run = maatml("train", folder, f"training.column={column}", "--json").json["run_id"]
        maatml("evaluate", folder)
        reports.append(folder / "output" / "eval" / f"{run}.json")
    gated(compared(*reports), {"comparison": {"min_improvement": 0.05, "require_confident": True}}, 0)
    limited = written("limited.json", maatml("evaluate", folder, "--limit", "50", "--json").out)
    assert list(gated(limited, {"min_samples": 1}, 2)) == ["source.evidence"]


@pytest.mark.parametrize("sides", [("grouped.csv", "plain.csv"), ("plain.csv", "grouped.csv")])
def test_groups_that_only_one_table_has_serve_both(sides):
    off_by([0.1, 0.2] * 20, "grouped.csv", patient=[row // 4 for row in range(40)])
    off_by([0.3] * 40, "plain.csv")
    assert compare(*sides, group_by="patient").baseline.differences["rmse"].interval.groups == 10
    assert "no column 'ward'" in maatml("compare", *sides, "--group-by", "ward", code=2).err


@pytest.mark.parametrize("override", ["quality_gate=no_regression", "policy=no_regression", "report.json=a"])
def test_a_policy_or_a_destination_is_never_ignored(override):
    path = off_by([0.1] * 30)
    assert "--out" in maatml("compare", path, path, override, code=2).err


def test_a_report_is_known_by_its_content():
    report = scored(off_by([0.1] * 30), out="candidate.receipt")
    assert compare(report, off_by([0.3] * 30)).baseline.differences["mae"].value == pytest.approx(-0.2)
