import json
import shutil

import numpy as np
import pytest
from sklearn import metrics

from maatml import steps
from maatml.records.ledger import Ledger
from maatml.records.output import Output
from tests.steps.scenes import forbid_inference, with_metrics
from tests.support import echo_folder, edit, maatml, scored_rows, write_rows


def test_the_report_agrees_with_scikit_learn(folder):
    rows = scored_rows("test", 200)
    gold, scores = (
        np.array([row["expected"] == "yes" for row in rows]),
        np.array([row["good"] for row in rows]),
    )
    report = maatml("evaluate", folder, "--json").json
    assert report["metrics"]["auroc"] == pytest.approx(metrics.roc_auc_score(gold, scores))
    assert report["metrics"]["f1"] == pytest.approx(metrics.f1_score(gold, scores >= 0.5))
    assert report["counts"]["accuracy"] == {"k": int((gold == (scores >= 0.5)).sum()), "n": 200}
    at_a = np.array([row["site"] == "a" for row in rows])
    assert report["slices"]["site"]["a"]["metrics"]["recall"] == pytest.approx(
        (scores >= 0.5)[at_a & gold].mean()
    )
    assert report["constant"]["accuracy"] == 0.5
    assert report["extras"]["environment"]["packages"]["torch"]
    assert "row test" not in json.dumps(report)


def test_the_gate_table_and_exit_codes(folder):
    gates = "{accuracy: 0.8, 'slice:site=a': 0.8, brier: {max: 0.001, tier: advisory}}"
    edit(folder, "{accuracy: 0.8}", gates)
    assert maatml("evaluate", folder, "--gate", "--json").json["gates"]["advisory_failed"] == ["brier"]
    line = next(
        it for it in maatml("evaluate", folder, "--gate").out.splitlines() if it.startswith("slice:site=a")
    )
    assert "/100" in line
    assert line.split()[-4:] == [">=", "0.8", "(typed)", "pass"]
    edit(folder, "site=a", "site=nowhere")
    maatml("evaluate", folder, "--gate", code=2)
    edit(folder, "accuracy: 0.8", "accuracy: 0.999")
    assert "below the minimum of 0.999" in maatml("evaluate", folder, "--gate", code=1).out
    maatml("evaluate", folder)


def test_changing_a_gate_a_slice_or_the_threshold_costs_no_inference(folder, monkeypatch):
    forbid_inference(monkeypatch)
    edit(folder, "slices: [site]", "score_threshold: 0.9")
    assert steps.evaluate(folder).metrics["recall"] < 0.5


def test_no_cache_keeps_only_the_outcomes(folder):
    shutil.rmtree(folder / "output/eval")
    report = steps.evaluate(folder, cache=False)
    assert not (folder / "output/eval/cache").exists()
    assert b"row test" not in (folder / f"output/eval/outcomes/{report.outcomes}.safetensors").read_bytes()
    assert steps.derive_gates(folder).floors


def test_an_interrupted_evaluation_resumes_at_a_chunk(folder):
    edit(folder / "echo.py", "class Echo(EchoOutput):", "class Echo(EchoOutput):\n    chunk_rows = 64\n")
    whole = steps.evaluate(folder)
    cache = folder / f"output/eval/cache/{whole.subject.predictions}.jsonl"
    complete = cache.read_bytes()
    cache.write_bytes(complete[: len(complete) // 2])
    assert steps.evaluate(folder).outcomes == whole.outcomes
    assert cache.read_bytes() == complete


@pytest.mark.parametrize(
    "words",
    [
        ["evaluate", "--gate", "--limit", "50"],
        ["evaluate", "--gate", "--split", "train"],
        ["evaluate", "--gate", "--set", "evaluation.gates.accuracy=0.1"],
        ["evaluate", "--gate", "~evaluation.gates.accuracy"],
        ["evaluate", "--blind", "evaluation.score_threshold=0.4"],
        ["evaluate", "--blind", "--limit", "5"],
        ["run", "evaluation.gates.accuracy=0.1"],
        ["run", "--smoke", "smoke.gates={accuracy:0}"],
        ["export", "evaluation.gates.accuracy=0.1"],
    ],
)
def test_a_verdict_on_less_than_the_plan_is_refused(folder, words):
    before = sorted((folder / "output").rglob("*.json*"))
    maatml(words[0], folder, *words[1:], code=2)
    assert sorted((folder / "output").rglob("*.json*")) == before


def test_later_explorations_leave_the_gated_evidence_standing(folder, run_id):
    evidence = folder / f"output/eval/{run_id}.json"
    before = evidence.read_bytes()
    explored = maatml("evaluate", folder, "--set", "evaluation.score_threshold=0.99", "--json").json
    assert explored["extras"]["overrides"] == ["evaluation.score_threshold=0.99"]
    assert steps.evaluate(folder, limit=10).rows == 10
    steps.evaluate(folder)
    assert evidence.read_bytes() == before
    assert (
        len(list(evidence.parent.glob(f"{run_id}.test.*.json"))) == len(Ledger(Output(folder)).looks()) == 4
    )
    maatml("ship-check", folder)


def test_a_run_is_no_evidence_on_rows_that_it_trained_on(folder):
    edit(folder, "benchmark_samples: test.jsonl", "benchmark_samples: train.jsonl")
    edit(folder, "seed_samples: train.jsonl", "seed_samples: test.jsonl")
    steps.prepare(folder)
    assert "trained on" in maatml("evaluate", folder, "--gate", code=2).err
    assert steps.evaluate(folder).extras.exploratory
    maatml("ship-check", folder, code=1)


def test_a_run_trained_under_a_dataset_override_counts_once_the_plan_agrees(folder):
    steps.prepare(folder, overrides=["dataset.features=[good]"])
    steps.train(folder, overrides=["dataset.features=[good]"])
    steps.prepare(folder)
    assert "dataset.features" in maatml("evaluate", folder, "--gate", code=2).err
    edit(folder, "dataset:", "dataset:\n  features: [good]")
    steps.prepare(folder)
    maatml("evaluate", folder, "--gate")


def test_edited_data_is_never_used_silently(folder):
    write_rows(folder / "train.jsonl", scored_rows("other", 40))
    for command in ("train", "evaluate"):
        assert "maatml prepare" in maatml(command, folder, code=2).err


def test_a_plugins_counts_get_slices_and_cluster_bounds(tmp_path):
    rows = [row | {"family": f"f{number // 20}"} for number, row in enumerate(scored_rows("test", 200))]
    with_metrics(
        tmp_path,
        "{'hits': round(k / n, 3), 'odd': n, '__counts__': {'hits': {'k': k, 'n': n}}}",
        test_rows=rows,
    )
    report = maatml("evaluate", tmp_path, "--gate", "--json").json
    for part in (report, report["slices"]["site"]["b"]):
        assert part["counts"]["hits"] == part["counts"]["accuracy"]
        assert part["intervals"]["hits"] == part["intervals"]["accuracy"]
        assert part["metrics"]["odd"] == part["rows"]
    assert report["intervals"]["hits"]["method"] == "cluster"


def test_counts_that_add_up_only_over_groups_are_still_bounded(tmp_path):
    rows = [row | {"family": f"f{number // 2}"} for number, row in enumerate(scored_rows("test", 200))]
    families = "len({it.row['family'] for it in rows})"
    with_metrics(tmp_path, f"{{'__counts__': {{'hits': [{families}, {families}]}}}}", test_rows=rows)
    report = steps.evaluate(tmp_path)
    assert (str(report.counts["hits"]), report.intervals["hits"].groups) == ("100/100", 100)


@pytest.mark.parametrize("value", ["float('nan')", "float('inf')", "None"])
def test_a_metric_that_is_no_number_never_passes(tmp_path, value):
    with_metrics(tmp_path, f"{{'hits': {value}, '__counts__': {{'hits': [k, n]}}}}")
    assert maatml("evaluate", tmp_path, "--gate", "--json", code=2).json["metrics"]["hits"] is None


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ("{'__counts__': {'hits': [n + 1, n]}}", "201 of 200"),
        ("{'__counts__': {'hits': k}}", "[k, n]"),
        ("{'hits': 0.1, '__counts__': {'hits': [n, n]}}", "but its counts"),
        ("{'hitz': 1}", "does not declare"),
        ("{'hits': 'high'}", "not a number"),
    ],
)
def test_a_plugins_nonsense_is_refused_on_receipt(tmp_path, result, words):
    assert words in maatml("evaluate", with_metrics(tmp_path, result), code=2).err


def test_undefined_metrics_are_investigate(tmp_path):
    no_positives = [row | {"expected": "no", "good": 0.1} for row in scored_rows("test", 40)]
    binary = echo_folder(tmp_path / "binary", "gates: {f1: 0}", test_rows=no_positives)
    assert "f1 is undefined" in maatml("run", binary, code=2).out

    regression = echo_folder(tmp_path / "regression", "gates: {r2: -100}", dataset="target_field: flat")
    edit(regression, "architecture: echo", "architecture: echo_number")
    assert "r2 is undefined" in maatml("run", regression, code=2).out


def test_the_default_layers_of_a_structured_output(tmp_path):
    answers = ['{"b": 2, "a": 1}', '{"a": true, "b": 2}', '{"a": 3, "b": 2}', "{broken", ""] * 4
    rows = [
        {"request": f"q{n}", "good": answer, "expected": {"a": 1, "b": 2}} for n, answer in enumerate(answers)
    ]
    folder = echo_folder(
        tmp_path, "gates: {all_layers_pass_rate: 0.2}", dataset="schema: schema.json", test_rows=rows
    )
    (folder / "schema.json").write_text('{"properties": {"a": {"type": "integer"}}}')
    edit(folder, "architecture: echo", "architecture: echo_output")
    report = steps.run(folder).report
    assert {name: count.k for name, count in report.layers.items()} == {
        "parses": 12,
        "schema": 8,
        "equals": 4,
    }
    assert (report.metrics["all_layers_pass_rate"], report.metrics["output_nonempty_rate"]) == (0.2, 0.8)


def test_a_predictor_never_sees_the_target(tmp_path):
    folder = echo_folder(tmp_path, "gates: {all_layers_pass_rate: 0.5}", rest="training: {column: expected}")
    edit(folder, "architecture: echo", "architecture: echo_output")
    assert [it.name for it in steps.run(folder).report.pathologies] == ["never_fires", "identical_output"]


def test_a_constant_model_fails_its_rehearsal(tmp_path):
    folder = echo_folder(tmp_path, "gates: {accuracy: 0.1}", rest="smoke: {column: flat}")
    failed = maatml("run", folder, "--smoke", "--json", code=1).json["gates"]["failed"]
    assert failed == ["pathology:never_fires", "pathology:identical_output", "pathology:one_class"]


def test_a_plugins_pathology_fails_a_rehearsal_and_is_advisory_in_production(tmp_path):
    with_metrics(tmp_path, "{'hits': 1, '__pathologies__': ['stutters']}")
    assert steps.evaluate(tmp_path, gate=True).gates.advisory_failed == ("pathology:stutters",)
    assert steps.run(tmp_path, smoke=True).gates.failed == ("pathology:stutters",)


def test_a_crash_exits_neither_0_nor_1_and_hides_its_traceback(tmp_path):
    with_metrics(tmp_path, "__import__('sys').exit(0)")
    crashed = maatml("evaluate", tmp_path, "--gate", "--json", code=3)
    assert "Traceback" not in crashed.err
    assert crashed.json["error"]
    assert "Traceback" in maatml("evaluate", tmp_path, "--debug", code=3).err


@pytest.mark.parametrize("gate", ["f1", "auroc", "average_precision", "recall"])
def test_a_metric_is_as_thin_as_the_class_that_it_needs(tmp_path, gate):
    rows = [
        row | {"expected": "yes" if n < 3 else "no", "good": 0.9 if n < 3 else 0.1}
        for n, row in enumerate(scored_rows("test", 200))
    ]
    echo_folder(tmp_path, f"gates: {{{gate}: 0.9}}", test_rows=rows)
    assert "rests on only 3 rows" in maatml("run", tmp_path, code=2).out
    assert "rests on 3 rows" in steps.derive_gates(tmp_path).refused[gate]


def test_a_plugin_that_fails_on_single_rows_still_gets_its_bounds(tmp_path):
    needs_both = (
        "max(it.row['good'] for it in rows if it.output == 'yes') / sum(it.output == 'no' for it in rows)"
    )
    with_metrics(tmp_path, f"{{'odd': {needs_both}, '__counts__': {{'hits': [k, n]}}}}")
    report = steps.evaluate(tmp_path)
    assert (report.counts["hits"], report.intervals["hits"]) == (
        report.counts["accuracy"],
        report.intervals["accuracy"],
    )
    assert "odd" not in report.constant


def test_counts_that_add_up_over_nothing_still_show_how_thin_they_are(tmp_path):
    with_metrics(tmp_path, "{'__counts__': {'hits': [3, 3]}}")
    assert "rests on only 3 rows" in maatml("evaluate", tmp_path, "--gate", code=2).out
    assert "hits" in steps.derive_gates(tmp_path).refused


def test_a_plugins_crash_names_its_line_and_quotes_no_row(tmp_path):
    crashed = maatml("evaluate", with_metrics(tmp_path, "int(rows[0].row['request'])"), code=3)
    assert "mine.py:9: mine raised ValueError" in crashed.err
    assert "row test" not in crashed.err


@pytest.mark.parametrize(
    ("error", "is_quoted"), [(KeyError, False), (MemoryError, True), (ImportError, True)]
)
def test_any_other_crash_is_quoted_only_if_it_cannot_hold_a_row(tmp_path, monkeypatch, error, is_quoted):
    def crash(*_):
        raise error("its own words")

    monkeypatch.setattr("maatml.steps.workspace.Workspace.open", crash)
    crashed = maatml("evaluate", tmp_path, code=3)
    assert error.__name__ in crashed.err
    assert ("its own words" in crashed.err) == is_quoted


@pytest.mark.parametrize(
    ("text", "features"), [({}, "[good, fair]"), ({"request": "note"}, "[good, fair, region]")]
)
def test_rows_without_ids_are_known_again_after_a_new_column_deals_them_anew(tmp_path, text, features):
    rng = np.random.default_rng(0)
    rows = [
        {"good": rng.random(), "fair": rng.random(), "expected": ["yes", "no"][n % 2]}
        | {name: f"{cell} {n}" for name, cell in text.items()}
        for n in range(400)
    ]
    model = "name: a\narchitecture: echo\nplugins: echo.py\n"
    model += "dataset: {seed_samples: rows.jsonl, features: [good, fair]}\n"
    (echo_folder(tmp_path) / "model.yml").write_text(model + "evaluation: {gates: {accuracy: 0.1}}\n")
    write_rows(tmp_path / "rows.jsonl", rows)
    assert steps.run(tmp_path).status == "pass"
    write_rows(tmp_path / "rows.jsonl", [row | {"region": "eu"} for row in rows])
    edit(tmp_path, "[good, fair]", features)
    steps.prepare(tmp_path)
    assert "trained on" in maatml("evaluate", tmp_path, "--gate", code=2).err


def test_the_rows_that_chose_a_checkpoint_cannot_become_its_benchmark(tmp_path):
    steps.train(echo_folder(tmp_path, rest="training: {select_by: accuracy}"))
    edit(tmp_path, "val_samples: val.jsonl", "val_samples: test.jsonl")
    edit(tmp_path, "benchmark_samples: test.jsonl", "benchmark_samples: val.jsonl")
    steps.prepare(tmp_path)
    maatml("evaluate", tmp_path, "--gate", code=2)
