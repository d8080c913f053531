"""Creating, expanding and judging a cohort, on the example."""

import json
import random
import shutil
from pathlib import Path

import pytest

from maatml.steps.cohorts.files import evidence_of
from tests.cohorts.simulation import grow, workload
from tests.support import edit, maatml

WEEK1, WEEK2 = "output/week1.json", "output/week2.json"


def create(*words, code=2):
    return maatml("cohort", "create", *words, "--json", code=code).json


def expand(*words, code=0):
    files = ("--tags", "week2-tags.json", "--expand-from", WEEK1, "--out", WEEK2)
    return create("traces/week2.jsonl", "--scores", "baseline.csv", *files, *words, code=code)


def strata(cohort):
    return {f"{it['axis']}={it['value']}": it for it in cohort["strata"]}


def test_each_kind_of_run_is_a_stratum_with_its_counts_and_rule(shop):
    cohort = create("cohort.yaml")
    assert cohort == json.loads(Path(WEEK1).read_text())
    found = {name: (it["available"], it["rule"], it["status"]) for name, it in strata(cohort).items()}
    assert found["mode=no-tools"] == (70, "target", "filled")
    assert found["tool=update_address"] == (57, "target", "filled")
    assert found["recovery=recovered"] == (17, "declared", "filled")
    assert found["tool=issue_refund"] == (3, "rare", "underfilled")
    assert found["tag=money"] == (3, "high-consequence", "underfilled")
    assert all(sum(it["splits"].values()) == it["selected"] <= it["captured"] for it in cohort["strata"])
    assert (cohort["ready"], cohort["blocking"][0], cohort["needs"][0]["amount"]) == (
        False,
        "underfilled:tag=money",
        7,
    )


def test_the_bytes_depend_on_neither_folder_nor_order(shop, tmp_path, monkeypatch):
    create("traces/week1.jsonl", "traces/week2.jsonl", "--axes", "mode,tool", "--out", "a.json")
    lines = [line for file in shop.glob("traces/*") for line in file.read_text().splitlines(keepends=True)]
    random.Random(0).shuffle(lines)
    monkeypatch.chdir(tmp_path)
    Path("y.jsonl").write_text("".join(lines[:99]))
    Path("x.jsonl").write_text("".join(lines[99:]))
    for seed, is_same in ((0, True), (1, False)):
        create("y.jsonl", tmp_path / "x.jsonl", "--axes", "tool,mode", "--seed", seed, "--out", "deep/b.json")
        assert (Path("deep/b.json").read_bytes() == (shop / "a.json").read_bytes()) is is_same


def test_an_expansion_keeps_frozen_and_rare_runs_whose_traces_are_gone(shop):
    first, frozen = create("cohort.yaml"), Path(WEEK1).read_bytes()
    Path("traces/week1.jsonl").unlink()
    second = expand()
    assert Path(WEEK1).read_bytes() == frozen
    assert [it for it in second["selection"] if it["batch"] == 1] == first["selection"]
    assert (strata(second)["tool=issue_refund"]["selected"], second["blocking"]) == (12, [])
    assert (
        second["split_contract"]["parent"] == first["split_contract"]["id"] != second["split_contract"]["id"]
    )
    before, after = (it["estimates"]["mean_score"]["estimate"] for it in (first, second))
    assert second["stability"]["moved"]["mean_score"] == pytest.approx(after - before)


def test_a_stratum_that_was_once_rare_blocks_until_it_is_filled(shop):
    create("cohort.yaml")
    assert "underfilled:tool=issue_refund" in expand("--target", 13, code=2)["blocking"]


@pytest.mark.parametrize(
    "drift", [("--seed", 1), ("--axes", "mode"), ("--set", "holdout=0.2"), ("--read-tools", "x")]
)
def test_drift_is_refused(shop, drift):
    create("cohort.yaml")
    assert "drift" in expand(*drift, code=2)["error"]
    assert not Path(WEEK2).exists()


def test_a_metric_that_moves_blocks_until_new_tasks_bear_it_out():
    runs = workload(1500, 0)
    for run in runs[300:900]:
        run.score = 0.0
    moved = grow([runs[:300], runs[300:900]], axes="mode")
    assert moved.blocking == ("moved:mean_score",)
    again = grow([runs[300:900]], earlier=moved, axes="mode")
    assert (again.stability.status, again.blocking) == ("unstable", ("no_new_task",))
    assert grow([runs[900:950]], earlier=again, axes="mode").ready


def test_a_shift_in_the_workload_is_reported():
    runs = sorted(workload(600, 0), key=lambda run: run.mode)
    shifts = grow([runs[:200], runs[200:]], axes="mode").stability.shifts
    share = sum(run.mode == "no-tools" for run in runs) / 600
    assert [(it.before, it.after) for it in shifts if it.stratum == "mode=no-tools"] == [(1, share)]


def test_missing_scores_leave_no_estimate_and_no_stale_report(shop):
    weighted = create("cohort.yaml")["selection"][0]["id"]
    assert evidence_of(Path(WEEK1)) == Path("output/week1.report.json")
    edit(Path("baseline.csv"), weighted, "other")
    cohort = create("cohort.yaml")
    assert (cohort["estimates"], cohort["needs"][-1]["code"], cohort["needs"][-1]["amount"]) == (
        {},
        "missing_scores",
        1,
    )
    assert not Path("output/week1.report.json").exists()
    assert weighted in maatml("cohort", "score", WEEK1, "baseline.csv", code=2).err


def test_an_empty_pool_and_an_uncovered_stratum_are_not_ready(shop):
    Path("none.jsonl").touch()
    cohort = create(
        "none.jsonl", "--high-consequence-tags", "legal", "--declare", "mode=write", "--out", "c.json"
    )
    assert cohort["blocking"] == ["empty_pool", "uncovered:mode=write", "uncovered:tag=legal"]


def test_a_policy_can_require_readiness(shop):
    Path("ready.yaml").write_text("cohort: {require_ready: true}")
    create("cohort.yaml")
    cohort = expand()
    maatml("gate", "output/week1.report.json", "--policy", "ready.yaml", code=2)
    maatml("gate", "output/week2.report.json", "--policy", "ready.yaml")
    report = json.loads(Path("output/week2.report.json").read_text())
    runs = cohort["selection"]
    by_hand = sum(it["weight"] * it["score"] for it in runs) / 500
    assert (
        report["metrics"]["mean_score"]
        == pytest.approx(by_hand)
        == cohort["estimates"]["mean_score"]["estimate"]
    )


def test_another_models_scores_are_judged_on_their_own(shop):
    create("cohort.yaml")
    expand()
    assert maatml("cohort", "score", WEEK2, "candidate.csv", "--json").json["metrics"]["mean_score"] > 0.9
    ids = [line.split(",")[0] for line in Path("baseline.csv").read_text().splitlines()[1:]]
    Path("drift.csv").write_text("sample_id,score\n" + "".join(f"{it},{int('week1' in it)}\n" for it in ids))
    drifted = maatml("cohort", "score", WEEK2, "drift.csv", "--json", code=2).json
    assert drifted["cohort"]["blocking"] == ["moved:mean_score"]


def test_a_later_tag_adds_coverage_and_leaves_the_estimate(shop):
    first = create("cohort.yaml")
    chosen = {it["id"] for it in first["selection"]}
    spare = next(name for number in range(200) if (name := f"week1-{number:03}") not in chosen)
    maatml("cohort", "tag", WEEK1, spare, "money,typo")
    assert maatml("cohort", "tag", WEEK1, spare, "typo", "--remove", "--json").json["tags"] == ["money"]
    assert "no run has the id" in maatml("cohort", "tag", WEEK1, "week9", "money", code=2).err
    second = create(
        "traces/week1.jsonl", "--expand-from", WEEK1, "--scores", "baseline.csv", "--out", "c.json"
    )
    [added] = [it for it in second["selection"] if it["id"] not in chosen]
    assert (added["id"], added["weight"], strata(second)["tag=money"]["selected"]) == (spare, 0, 4)
    assert second["estimates"]["mean_score"]["estimate"] == first["estimates"]["mean_score"]["estimate"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.yaml", "week1-007: [no, 0123]"),
        ("t.csv", "Sample_ID;Tags\nweek1-007;no\nweek1-007;0123\n"),
        ("t.json", '[{"sample_id": "week1-007", "tags": ["no", "0123"]}]'),
    ],
)
def test_tags_may_be_yaml_or_a_table(shop, name, text):
    Path(name).write_text(text)
    assert create("cohort.yaml", "--tags", name)["tags"] == {"week1-007": ["0123", "no"]}


@pytest.mark.parametrize(
    ("file", "old", "new", "told"),
    [
        ("cohort.yaml", "target:", "targt:", "cohort.yaml:9: unknown key 'targt'"),
        ("cohort.yaml", "=recovered", "=recoverd", "Did you mean 'recovered'?"),
        ("cohort.yaml", "[mode,", "[moed,", "Did you mean 'mode'?"),
        ("cohort.yaml", "output/week1.json", "baseline.csv", "would be overwritten"),
        (
            "baseline.csv",
            "week1-001",
            "week1-000",
            "baseline.csv:3: 'week1-000' is scored here and on line 2",
        ),
        ("baseline.csv", ",score", ",points", "score"),
        ("week1-tags.json", '["money"]', "7", "not a mapping of ids to tags"),
    ],
)
def test_slips_are_refused_at_their_line(shop, file, old, new, told):
    edit(Path(file), old, new)
    assert told in maatml("cohort", "create", "cohort.yaml", code=2).err
    assert not Path(WEEK1).exists()


def test_a_tag_in_another_letter_case_is_the_same_tag(shop):
    Path("t.json").write_text('{"week1-001": ["Money"], "week1-002": ["MONEY", "money"]}')
    assert strata(create("cohort.yaml", "--tags", "t.json"))["tag=money"]["selected"] == 2


def test_a_replaced_selection_is_kept(shop):
    contract = create("cohort.yaml")["split_contract"]["id"]
    shutil.copy(WEEK1, "first.json")
    create("cohort.yaml", "--seed", 1)
    assert Path(f"output/week1.{contract[:12]}.json").read_bytes() == Path("first.json").read_bytes()
