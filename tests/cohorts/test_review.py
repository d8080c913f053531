"""The way back from a cohort to its traces: the packet and the export."""

import json
import re
from pathlib import Path

import pytest

from tests.browser import dom_of
from tests.support import echo_folder, edit, maatml, write_rows

COHORT = "output/week1.json"


@pytest.fixture
def selection(shop):
    return maatml("cohort", "create", "cohort.yaml", "--json", code=2).json["selection"]


def rows_of(markdown):
    table = Path(markdown).read_text().partition("## All ")[2]
    return {line.split(" | ")[0].strip("|* "): line for line in table.splitlines() if "week1-" in line}


def test_every_run_links_to_its_line_even_after_the_file_was_reordered(selection):
    lines = Path("traces/week1.jsonl").read_text().splitlines(keepends=True)[::-1]
    Path("traces/week1.jsonl").write_text("".join(lines))
    maatml("cohort", "review", COHORT, "--out", "packets/a.html")
    rows = rows_of("packets/a.md")
    assert sorted(rows) == [it["id"] for it in selection]
    for name, row in rows.items():
        line = re.search(r"\[week1.jsonl:(\d+)\]\(\./\.\./traces/week1.jsonl\)", row)[1]
        assert json.loads(lines[int(line) - 1])["id"] == name


def test_the_page_shows_both_models_and_keeps_a_reviewers_text_as_text(selection):
    maatml("cohort", "tag", COHORT, selection[0]["id"], "<script>alert(1)</script>", "a|b")
    maatml("cohort", "review", COHORT, "--candidate", "candidate.csv")
    first = next(iter(rows_of("output/week1.review.md").values()))
    assert re.search(r"\[1 at line \d+\]\(\./\.\./baseline.csv\) \| \[0 \(wrong_\w+\) at line \d+\]", first)
    dom = dom_of(Path("output/week1.review.html"))
    assert "&lt;script&gt;alert(1)&lt;/script&gt;, a|b" in dom
    assert "<script" not in dom
    assert "The paired difference is +" in dom
    assert "Where is order" not in dom
    assert all((Path("output") / target).is_file() for target in re.findall(r'href="([^"]+)"', dom))


def test_a_trace_that_moved_or_changed_is_not_linked_or_exported(selection):
    Path("traces").rename("moved")
    export = ("cohort", "export", COHORT, "--out", "b.jsonl", "--allow-payload")
    assert maatml("cohort", "review", COHORT, "--json").json["unlinked"] == len(selection)
    assert "gone or changed" in maatml(*export, code=2).err
    maatml(*export, "--traces", "moved")
    edit(Path("moved/week1.jsonl"), "issue_refund", "issue_credit")
    assert maatml("cohort", "review", COHORT, "--traces", "moved", "--json").json["unlinked"] == 3


def test_the_export_is_the_holdout_and_evaluation_honours_its_weights(selection):
    folder = echo_folder(Path("model"))
    maatml("cohort", "export", COHORT, "--out", folder / "test.jsonl", "--allow-payload")
    maatml("prepare", folder)
    rows = [json.loads(line) for line in (folder / "output/prepared/test.jsonl").read_text().splitlines()]
    held_out = {it["id"]: it["weight"] for it in selection if it["split"] == "holdout"}
    assert {row["sample_id"]: row["sample_weight"] for row in rows} == held_out

    folder = echo_folder(Path("labelled"))
    write_rows(
        folder / "test.jsonl", [it | {"expected": "yes", "good": float(not it["tags"])} for it in rows]
    )
    maatml("prepare", folder)
    maatml("train", folder)
    weighted = sum(it["sample_weight"] for it in rows if not it["tags"]) / sum(held_out.values())
    assert maatml("evaluate", folder, "--json").json["metrics"]["accuracy"] == pytest.approx(weighted)
    assert weighted > sum(not it["tags"] for it in rows) / len(rows)
    floors = maatml("gates", "derive", folder, "--run", "latest", "--min-n", "10", "--json").json["floors"]
    assert 0.5 < floors["accuracy"]["min"] < weighted
