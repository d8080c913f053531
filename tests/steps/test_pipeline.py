import csv
import json
import random
import shutil
import subprocess
import sys

import pytest

from maatml import steps
from maatml.measure.storage import load_outcomes
from tests.support import edit, maatml, scored_rows, write_rows


def taken(folder):
    foreseen = [step.name for step in steps.plan(folder).steps if step.runs]
    names = [step.name for step in steps.run(folder).steps if step.runs]
    assert names == foreseen
    return names


def test_run_takes_only_the_stale_steps_as_plan_foretells(folder):
    assert taken(folder) == ["export", "verify"]
    assert taken(folder) == ["verify"]
    edit(folder, "accuracy: 0.8", "accuracy: 0.7")
    assert taken(folder) == ["export", "verify"]
    edit(folder, "slices: [site]", "score_threshold: 0.45")
    assert taken(folder) == ["evaluate", "export", "verify"]
    edit(folder, "name: echo", "name: echo\ntraining: {seed: 1}")
    assert taken(folder) == ["train", "evaluate", "export", "verify"]
    write_rows(folder / "train.jsonl", scored_rows("more", 50))
    assert taken(folder) == ["prepare", "train", "evaluate", "export", "verify"]


def test_a_failing_gate_stops_before_the_export(folder):
    edit(folder, "accuracy: 0.8", "accuracy: 0.9999")
    maatml("run", folder, code=1)
    assert not (folder / "output/export").exists()
    maatml("export", folder, code=2)
    assert maatml("export", folder, "--ungated", "--json").json["manifest"]["ungated"]


def test_diff_of_a_run_a_revision_and_a_folder(folder, run_id, tmp_path):
    edit(folder, "name: echo", "name: echo\ntraining: {weight_decay: 0.5}")
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in (
        ["init"],
        ["add", "model/model.yml", "model/echo.py"],
        [*identity, "commit", "-m", "Start"],
    ):
        subprocess.run(["git", *words], cwd=tmp_path, check=True, capture_output=True)
    copy = shutil.copytree(folder, tmp_path / "copy")
    edit(folder, "training: {weight_decay: 0.5}", "")
    edit(folder, "accuracy: 0.8", "accuracy: 0.9")

    def changes(*words):
        return {
            it["key"]: (it["a"], it["b"], it["stale"][0], it["evidence"])
            for it in maatml("diff", folder, *words, "--json").json["changes"]
        }

    gate = {"evaluation.gates.accuracy.min": (0.8, 0.9, "verdict", False)}
    assert changes(run_id) == gate
    assert changes("HEAD") == changes(copy) == gate | {"training.weight_decay": (0.5, 0.0, "train", False)}
    assert changes(folder, "evaluation.score_threshold=0.2") == {
        "evaluation.score_threshold": (None, 0.2, "evaluate", True)
    }
    assert changes("HEAD", copy) == {}
    maatml("diff", folder, "nowhere", code=2)


def test_an_export_predicts_what_was_evaluated_with_the_folder_gone(tmp_path):
    folder = tmp_path / "tickets"
    steps.init(folder)
    edit(folder, "slices: [channel]", "slices: [channel]\n  score_threshold: 0.6")
    report = steps.run(folder).report
    outcomes = load_outcomes(folder / "output/eval/outcomes", report.outcomes)
    export = steps.export(folder, out=tmp_path / "export").path
    rows = shutil.copy(folder / "output/prepared/test.jsonl", tmp_path)
    shutil.rmtree(folder)

    answers = {it["ticket"]: it for it in map(json.loads, maatml("predict", export, rows).out.splitlines())}
    for name, probabilities in zip(outcomes.ids, outcomes.prediction, strict=True):
        assert answers[name]["score"] == pytest.approx(probabilities.max(), abs=1e-5)
        assert answers[name]["prediction"] == (
            outcomes.labels[probabilities.argmax()] if probabilities.max() >= 0.6 else None
        )
    assert 0 < report.metrics["coverage"] < 1
    assert (
        "Did you mean 'Txt'?"
        in maatml("predict", export, write_rows(tmp_path / "bad.jsonl", [{"Txt": "hi"}]), code=2).err
    )


def test_an_export_carries_its_folder_plugin(folder, tmp_path):
    export = steps.export(folder, out=tmp_path / "export").path
    shutil.rmtree(folder)
    assert steps.predict(export, [{"request": "a", "good": 0.7}]) == [
        {"sample_id": 1, "prediction": "yes", "score": 0.7}
    ]
    assert steps.verify(export).ok


def test_an_old_runs_export_has_the_lock_that_it_trained_on(folder):
    before = steps.prepare(folder)
    write_rows(folder / "train.jsonl", scored_rows("more", 50))
    assert steps.prepare(folder) != before
    assert steps.export(folder).manifest.corpus_lock == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda export: (export / "manifest.json").write_text("{}"),
        lambda export: (export / "manifest.json").unlink(),
        lambda export: (export / "model.safetensors").unlink(),
        lambda export: (export / "column.json").write_text('"poor"'),
        lambda export: (export / "notes.txt").write_text("mine"),
        lambda export: edit(export / "manifest.json", '"threshold": 0.5', '"threshold": 0.1'),
    ],
)
def test_verify_finds_damage_and_predict_refuses_it(folder, damage):
    export = folder / steps.export(folder).path
    maatml("verify", export)
    damage(export)
    maatml("verify", export, code=1)
    maatml("predict", export, folder / "test.jsonl", code=2)


def test_export_never_replaces_a_users_files(folder, tmp_path):
    out = tmp_path / "out"
    for _ in range(2):
        steps.export(folder, out=out)
    (out / "notes.txt").write_text("mine")
    for target in (out, folder, out / "notes.txt"):
        maatml("export", folder, "--out", target, code=2)
    assert (out / "notes.txt").read_text() == "mine"


def table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def test_from_a_users_table_to_an_export_with_no_editing(tmp_path):
    rng = random.Random(0)
    rows = []
    for number in range(600):
        size, plan = rng.gauss(0, 1), rng.choice(["basic", "pro"])
        churned = "yes" if size + (plan == "basic") + rng.gauss(0, 0.4) > 1 else "no"
        cells = {
            "Row ID": number,
            "customer #": f"c{number % 40}",
            "size: m²": "" if number % 17 == 0 else size,
        }
        rows.append(cells | {"plan": plan, "region": "eu", "churned": churned})
    folder = tmp_path / "my model"
    maatml("init", folder, "--from", table(tmp_path / "their [1].csv", rows), "--target", "churned")
    dataset = steps.plan(folder).plan["dataset"]
    assert (dataset["id_field"], dataset["group_by"], dataset["positive_label"]) == (
        "Row ID",
        "customer #",
        "yes",
    )
    assert dataset["features"] == ["size: m²", "plan"]

    assert f"maatml gates derive '{folder}'" in maatml("run", folder, code=2).out
    maatml("gates", "derive", folder, "--write")
    assert steps.run(folder).verification.ok
    assert "a model here already" in maatml("init", folder, code=2).err


def test_init_tells_a_quantity_from_classes_and_text_from_categories(tmp_path):
    rows = [
        {"note": f"a parcel of {n % 90} kilos, number {n}", "kind": "ab"[n % 2], "price": n % 90 * 1.5}
        for n in range(300)
    ]
    steps.init(tmp_path / "m", data=table(tmp_path / "t.csv", rows), target="price")
    plan = steps.plan(tmp_path / "m").plan
    assert (plan["architecture"], plan["dataset"]["request_field"], plan["dataset"]["features"]) == (
        "regressor",
        "note",
        ["kind"],
    )
    assert (
        "Did you mean 'price'?"
        in maatml("init", tmp_path / "n", "--from", tmp_path / "t.csv", "--target", "prise", code=2).err
    )
    assert not (tmp_path / "n").exists()


def test_after_run_latest_is_the_run_that_it_judged(folder, run_id):
    steps.run(folder, overrides=["training.column=poor"])
    assert steps.run(folder).run_id == steps.ship_check(folder).candidate == run_id


def test_predict_replaces_only_its_own_answers(folder, tmp_path):
    export, rows = steps.export(folder).path, folder / "test.jsonl"
    for _ in range(2):
        maatml("predict", export, rows, "--out", tmp_path / "answers.jsonl")
    maatml("predict", export, rows, "--out", folder / "train.jsonl", code=2)
    maatml("audit", folder)


def test_init_on_a_spreadsheet_as_people_keep_one(tmp_path):
    rng = random.Random(0)
    rows = [
        {"day": f"{n % 28 + 1} Mar {2000 + n % 9}", "amount": rng.random(), "late": "yn"[n % 2]}
        for n in range(150)
    ] * 3
    rows[7] = rows[7] | {"amount": "#DIV/0!"}
    started = steps.init(tmp_path / "m", data=table(tmp_path / "t.csv", rows), target="late")
    dataset = steps.plan(tmp_path / "m").plan["dataset"]
    assert (dataset["request_field"], dataset["features"], dataset["group_by"]) == (
        None,
        ["amount"],
        "amount",
    )
    assert any("'day', as it holds dates" in note for note in started.notes)
    assert any("not on line 9" in note for note in started.notes)

    for last, words in (({"late": "Total"}, "totals"), ({"late": ""}, "has no 'late'")):
        data = table(tmp_path / "t.csv", [*rows, rows[0] | last])
        refusal = maatml("init", tmp_path / "n", "--from", data, "--target", "late", code=2).err
        assert f"{data}:452" in refusal
        assert words in refusal


def test_a_closed_pipe_changes_no_exit_code(folder):
    process = subprocess.Popen(
        [sys.executable, "-m", "maatml", "ship-check", folder], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 0)
