"""What must reach a folder's records unchanged, and what must never reach them."""

import csv
import gzip
import json
import subprocess

import pytest

from maatml import steps
from maatml.plan.compiler import compile_plan
from tests.cohorts import traces
from tests.steps.scenes import with_metrics
from tests.support import echo_folder, edit, maatml, scored_rows, write_rows


def test_no_secret_reaches_a_record_a_bundle_or_an_export(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    folder = echo_folder(tmp_path, rest="description: ${oc.env:TOKEN}")
    maatml("run", folder, "training.columns_by_step=[good,good,good,'${oc.env:TOKEN}']")
    maatml("runs", folder, "--pack", "latest")
    maatml("report", folder)
    files = [path for path in folder.glob("output/**/*") if path.is_file()]
    contents = [gzip.decompress(it.read_bytes()) if it.suffix == ".gz" else it.read_bytes() for it in files]
    assert sum(b"${oc.env:TOKEN}" in content for content in contents) >= 3
    assert not any(b"hunter2" in content for content in contents)


def test_a_prompt_that_looks_like_configuration_stays_text(tmp_path):
    spec = {"system": "Quote ${price}", "user_template": "??? <<USER_REQUEST>> ${oc.env:HOME}"}
    (tmp_path / "prompt.json").write_text(json.dumps(spec))
    chat = compile_plan(echo_folder(tmp_path, dataset="prompt_spec: prompt.json")).task().asking("${x}")
    assert [turn["content"] for turn in chat] == ["Quote ${price}", "??? ${x} ${oc.env:HOME}"]


def test_a_slice_is_the_text_that_was_typed_after_its_floor_is_written(tmp_path):
    values = ["yes", "0123", "1.10", "695e0514", "${price}", "???", "G3.5", "Zürich"]
    rows = [row | {"site": values[n // 40]} for n, row in enumerate(scored_rows("test", 320))]
    steps.run(echo_folder(tmp_path, "slices: [site]\ngates: {accuracy: 0.5}", test_rows=rows))
    gates = [f"slice:site={value}" for value in values]
    steps.derive_gates(tmp_path, metrics=gates, write=True)
    rules = steps.evaluate(tmp_path, gate=True).gates.rules
    assert {rule.name: rule.count.n for rule in rules} == {"accuracy": 320} | dict.fromkeys(gates, 40)


def test_a_metrics_name_stays_text_in_every_form_of_the_report(tmp_path):
    name = "=1+1|<script>"
    with_metrics(tmp_path, f"{{'hits': k / n, {name!r}: 2}}")
    edit(tmp_path / "mine.py", '"odd"', repr(name))
    steps.evaluate(tmp_path, gate=True)
    pages = {
        form: (tmp_path / steps.report(tmp_path, format=form).path).read_text("utf-8")
        for form in ("md", "csv", "html")
    }
    assert r"=1+1\|&lt;script>" in pages["md"]
    assert "=1+1|&lt;script&gt;" in pages["html"]
    assert "<script" not in pages["md"] + pages["html"]
    assert {cell for row in csv.reader(pages["csv"].splitlines()) for cell in row if name in cell} == {
        f"'{name}"
    }


def test_a_run_and_its_report_name_the_commit_and_the_machine(tmp_path):
    folder = echo_folder(tmp_path)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in (
        ["init"],
        ["add", "model.yml"],
        [*identity, "commit", "-m", "Start"],
        ["rev-parse", "HEAD"],
    ):
        head = subprocess.check_output(["git", *words], cwd=folder, text=True).strip()
    trained = steps.train(folder).environment
    edit(folder, "accuracy: 0.8", "accuracy: 0.7")
    evaluated = steps.evaluate(folder).extras.environment
    assert [(it.git_sha, it.git_dirty) for it in (trained, evaluated)] == [(head, False), (head, True)]
    for environment in (trained, evaluated):
        assert all((environment.python, environment.os, environment.packages["torch"]))
        assert environment.torch.keys() >= {"cuda", "cudnn", "gpus", "driver", "determinism"}


def test_an_old_runs_export_has_the_attribution_that_it_trained_under(tmp_path):
    folder = echo_folder(tmp_path, dataset="attribution: SOURCES.md\nattribution_field: site")
    entries = (f"| {site} | MIT | yes | cleared: Data Governance 2026-01-15 |\n" for site in "ab")
    (folder / "SOURCES.md").write_text("| site | licence | commercial-use | sign-off |\n" + "".join(entries))
    steps.train(folder)
    steps.evaluate(folder, gate=True)
    edit(folder / "SOURCES.md", "MIT", "Apache-2.0")
    assert {entry.licence for entry in steps.prepare(folder).attribution} == {"Apache-2.0"}
    page = (folder / steps.export(folder).path / "ATTRIBUTION.md").read_text("utf-8")
    assert (page.count("| MIT |"), page.count("Apache")) == (2, 0)


def test_the_benchmark_version_covers_its_pins(tmp_path):
    folder = echo_folder(tmp_path, test_rows=[row | {"site": "c"} for row in scored_rows("test", 20)])
    before = steps.prepare(folder)
    edit(folder, "dataset:", "dataset:\n  pins: {benchmark: ['site:c']}")
    after = steps.prepare(folder)
    assert after.populations["test"].sha256 == before.populations["test"].sha256
    assert after.benchmark_version != before.benchmark_version


def test_seven_rows_on_two_devices_are_seven_outcomes(tmp_path):
    steps.train(echo_folder(tmp_path, test_rows=scored_rows("test", 7)))
    one, two = (steps.evaluate(tmp_path, cache=False, overrides=[f"trainer.devices={n}"]) for n in (1, 2))
    assert (two.rows, two.counts, two.outcomes) == (7, one.counts, one.outcomes)


@pytest.mark.parametrize("override", ["quality_gate.min_samples=1", "~quality_gate"])
def test_run_records_no_verdict_under_an_override_of_the_policy(tmp_path, override):
    folder = echo_folder(tmp_path, rest="quality_gate: {min_samples: 900}")
    assert "cannot be overridden" in maatml("run", folder, override, code=2).err
    assert not steps.runs(folder).runs


def test_a_cohort_joins_each_kind_of_run_to_its_captures_and_eval_row(tmp_path):
    runs = [
        traces.openai(f"r{turns}", [("get_user", False)] * (turns - 1))
        | {"eval_row_id": f"row-{turns}", "capture_ids": [f"capture-{turns}"]}
        for turns in (1, 2, 5, 6)
    ]
    options = ("--axes", "turns,tag", "--rare-threshold", 1, "--out", tmp_path / "cohort.json", "--json")
    cohort = maatml("cohort", "create", write_rows(tmp_path / "traces.jsonl", runs), *options, code=2).json
    assert [(it["id"], it["eval_row"], it["captures"]) for it in cohort["selection"]] == [
        (f"r{turns}", f"row-{turns}", [f"capture-{turns}"]) for turns in (1, 2, 5, 6)
    ]
    assert [(it["value"], it["available"], it["rule"]) for it in cohort["strata"]] == [
        ("long", 1, "rare"),
        ("short", 2, "target"),
        ("single", 1, "rare"),
    ]
