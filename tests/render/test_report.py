import base64
import csv
import html
import io
import json
import re
import shutil
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from maatml import steps
from maatml.render.blocks import Table, visible
from maatml.render.markdown import as_markdown
from tests.browser import dom_of
from tests.support import echo_folder, edit, maatml, scored_rows, write_rows

HOSTILE = ["=1+1", "<script>document.title='ran'</script>", "a|b", "[x](javascript:1) $\\bad$ \x1b[31m"]
EVALUATION = f"""
slices: [site]
gates: {{accuracy: 0.8, {json.dumps(f"slice:site={HOSTILE[1]}")}: 0.5}}
operating_point: {{objective: recall, budget: {{metric: false_positive_rate, max: 0.2}}}}
"""


@pytest.fixture(scope="module")
def _history(tmp_path_factory):
    rows = [row | {"site": HOSTILE[number // 2 % 4]} for number, row in enumerate(scored_rows("test", 200))]
    folder = echo_folder(
        tmp_path_factory.mktemp("history"), EVALUATION, rest="training: {max_steps: 30}", test_rows=rows
    )
    write_rows(folder / "blind.jsonl", [row | {"site": HOSTILE[1]} for row in scored_rows("blind", 100)])
    maatml("train", folder, "--seeds", "2", "training.column=fair")
    baseline = steps.runs(folder).runs[0].run_id
    candidate = steps.train(folder).run_id
    steps.evaluate(folder, split="val")
    steps.derive_operating_point(folder, confirm_on_test=True)
    steps.evaluate(folder, gate=True)
    steps.evaluate(folder, blind=True)
    assert steps.ship_check(folder, candidate, baseline).ship
    return folder


@pytest.fixture
def folder(_history, tmp_path):
    return shutil.copytree(_history, tmp_path / "model")


def written(folder, form):
    return (folder / maatml("report", folder, "--format", form).out.strip()).read_bytes().decode()


@pytest.mark.parametrize("form", ["md", "csv", "html"])
def test_it_is_the_same_bytes_anywhere_and_without_model_yml(folder, tmp_path, form):
    first = written(folder, form)
    moved = shutil.move(folder, tmp_path / "moved")
    for path in ("model.yml", "echo.py", "test.jsonl"):
        (moved / path).unlink()
    assert written(moved, form) == first
    assert str(tmp_path) not in first
    assert "row test" not in first


def test_it_leads_with_the_last_verdict_and_why(folder):
    assert written(folder, "md").split("\n\n")[1] == "**SHIP**"
    edit(folder, "accuracy: 0.8", "accuracy: 0.999")
    assert written(folder, "md").split("\n\n")[1] == "**SHIP**"
    steps.evaluate(folder, gate=True)
    assert written(folder, "md").split("\n\n")[1] == "**GATES: FAIL**"
    steps.ship_check(folder)
    answer, why = written(folder, "md").split("\n\n")[1:3]
    assert answer == "**DO NOT SHIP**"
    assert "below the minimum of 0.999" in why
    assert ">= 0.8 (typed)" in html.unescape(written(folder, "md"))


def test_a_folder_with_no_runs_has_no_verdict(tmp_path):
    assert "NO VERDICT" in written(echo_folder(tmp_path), "md")


def test_the_page_in_a_browser(folder):
    dom = dom_of(folder / steps.report(folder, format="html").path)
    assert "<title>echo 0.1.0</title>" in dom
    assert "<script" not in dom
    assert html.escape(HOSTILE[1], quote=False) in dom
    assert not re.search(r'(src|href)="(?!data:)', dom)
    for words in ("training.column", "confirmation", "blind", "2 seeds", 'class="limit"', "No licences"):
        assert words in dom
    charts = {
        title: base64.b64decode(image).decode()
        for title, image in re.findall(r'alt="(.*?)" src=".*?,(.*?)"', dom)
    }
    assert "budget 0.2" in charts["The operating point, on val"]
    assert steps.runs(folder).runs[-1].run_id in charts["Training loss"]


def test_the_csv_holds_each_number_and_no_formula(folder):
    lines = list(csv.DictReader(io.StringIO(written(folder, "csv"))))
    assert {line["kind"] for line in lines} >= {
        "run",
        "metric",
        "gate",
        "difference",
        "ship-check rule",
        "constant",
        "seeds",
        "blind",
        "confirmation",
        "ship-check",
    }
    report = steps.evaluate(folder)
    gate = [
        line for line in lines if (line["kind"], line["name"], line["split"]) == ("gate", "accuracy", "test")
    ][-1]
    assert (float(gate["lower"]), int(gate["k"]), gate["min"]) == (
        report.intervals["accuracy"].lower,
        report.counts["accuracy"].k,
        "0.8",
    )

    edit(folder, "name: echo", "name: =1+1")
    steps.train(folder)
    assert "'=1+1" in {line["name"] for line in csv.DictReader(io.StringIO(written(folder, "csv")))}


@given(
    st.lists(
        st.sampled_from([*HOSTILE, *"_*`\\|<>&#![]()~- a1", "&amp;", "http://a.b"]), min_size=1, max_size=6
    )
)
def test_text_stays_text_in_markdown(parts):
    text = "".join(parts)
    tokens = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .parse(as_markdown([Table(["a", "b"], [[text, "end"]])]))
    )
    cell, end = [token.children for token in tokens if token.type == "inline"][2:]
    assert {token.type for token in cell} <= {"text"}
    assert ("".join(token.content for token in cell), end[0].content) == (visible(text).strip(), "end")


def test_control_characters_never_reach_the_terminal(folder):
    assert "\x1b" not in maatml("evaluate", folder).out


def totals(junit):
    root = ElementTree.parse(junit).getroot()
    return tuple(int(root.get(name)) for name in ("tests", "failures", "errors", "skipped"))


def test_a_verdict_as_junit_and_markdown_and_no_stale_pass(folder, tmp_path):
    junit, summary = tmp_path / "out/junit.xml", tmp_path / "out/summary.md"
    outlets = ["--junit", junit, "--summary", summary]
    maatml("evaluate", folder, "--gate", *outlets)
    assert totals(junit) == (2, 0, 0, 0)
    assert summary.read_text().startswith("# maatml evaluate\n\n**PASS**")

    edit(folder, "accuracy: 0.8", "accuracy: 0.999, 'slice:site=none': 0.5, brier: {max: 0, tier: advisory}")
    assert maatml("evaluate", folder, "--gate", "--json", *outlets, code=1).json["gates"]
    assert totals(junit) == (4, 1, 1, 1)

    edit(folder, "accuracy:", "acuracy:")
    maatml("evaluate", folder, "--gate", *outlets, code=2)
    assert totals(junit) == (1, 0, 1, 0)
    assert "acuracy" in summary.read_text()


@pytest.mark.parametrize(
    "command",
    [
        "run model",
        "ship-check model",
        "operating-point derive model --confirm-on-test",
        "audit model",
        "verify export",
        "run tabular/configs/tabular_eval.yaml",
        "gate receipt.json --policy policy.yaml",
        "score table.csv --policy policy.yaml",
        "cohort create agent/traces --out cohort.json",
    ],
)
def test_every_command_with_a_verdict_writes_it(folder, command, monkeypatch):
    monkeypatch.chdir(folder.parent)
    steps.export(folder, out="export")
    for example in ("tabular", "agent"):
        steps.init(example, example=example)
    (folder.parent / "table.csv").write_text("target,prediction\n" + "1.5,2.5\n3.5,3.0\n" * 20)
    (folder.parent / "policy.yaml").write_text(
        "schema_version: quality-policy/v1\nmetric: {rmse: {max: 0.1}}\n"
    )
    maatml("score", "table.csv", "--out", "receipt.json")

    code = maatml(*command.split(), "--junit", "junit.xml", "--html", "page.html", code=None).code
    tests, failures, errors, _ = totals("junit.xml")
    assert tests
    assert (code == 0) == (not failures and not errors)
    assert (
        re.search(
            r'<h1>maatml .*</h1>\s*<div class="banner (\w+)', (folder.parent / "page.html").read_text()
        )[1]
        == ["pass", "fail", "investigate"][code]
    )
