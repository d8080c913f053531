import json

import pytest

from maatml import steps
from maatml.steps.training import begin_run, fit_run
from maatml.steps.workspace import Workspace
from tests.support import echo_folder, edit, maatml


def test_the_record_of_a_run(folder):
    run = maatml("train", folder, "training.column=fair", "--seed", "7", "--device", "cpu", "--json").json
    assert run["overrides"] == ["training.column=fair", "training.seed=7", "trainer.device=cpu"]
    assert (run["status"], run["seed"], run["steps"]) == ("finished", 7, 2)
    assert run["environment"]["python"]
    assert run["environment"]["torch"]
    assert str(folder) not in (folder / "output/runs.jsonl").read_text()
    assert steps.evaluate(folder, gate=True).extras.overrides == tuple(run["overrides"])


def test_select_by_takes_the_lowest_loss_and_never_nan(tmp_path):
    training = """
        training:
          max_steps: 4
          save_steps: 1
          keep_checkpoints: 3
          select_by: log_loss
          columns_by_step: [absent, good, poor, fair]
    """
    folder = echo_folder(tmp_path, rest=training)
    run = steps.train(folder)
    assert (run.selection.chosen, run.selection.scores["checkpoint-1"]) == ("checkpoint-2", None)
    kept = sorted(path.stem for path in (folder / "output/eval/select" / run.run_id).iterdir())
    assert kept == ["checkpoint-2", "checkpoint-3", "final"]
    assert json.loads((folder / steps.run(folder).export / "column.json").read_text()) == "good"


@pytest.mark.parametrize(
    ("evaluation", "dataset", "words"),
    [
        ("gates: {accuracy: 0.5}", "group_by: sitee", "Did you mean 'site'?"),
        ("slices: [sitee]", "", "Did you mean 'site'?"),
        ("gates: {macro_f1: 0.5}", "", "no metric 'macro_f1'"),
        ("gates: {f1: 0.5}", "positive_label: Yes", "Did you mean 'yes'?"),
    ],
)
def test_what_the_rows_contradict_is_refused_before_training(tmp_path, evaluation, dataset, words):
    refused = maatml("run", echo_folder(tmp_path, evaluation, dataset=dataset), code=2)
    assert words in refused.err
    assert "model.yml:" in refused.err
    assert not steps.runs(tmp_path).runs


def test_a_crashed_run_is_recorded_and_resumable(folder, run_id):
    maatml("train", folder, "training.crash_on_seeds=[0]", code=3)
    crashed = steps.runs(folder).runs[-1]
    assert crashed.status == "failed"
    assert steps.evaluate(folder).subject.run_id == run_id
    assert "--resume" in maatml("evaluate", folder, "--checkpoint", crashed.run_id, code=2).err
    maatml("train", folder, "--resume", crashed.run_id, "training.seed=1", code=2)
    edit(folder / "echo.py", "in training.crash_on_seeds", "in ()")
    assert steps.train(folder, resume=crashed.run_id).status == "finished"
    maatml("train", folder, "--resume", crashed.run_id, code=2)


def test_runs_are_named_by_prefix_and_latest_skips_rehearsals(folder, run_id):
    smoke = steps.train(folder, smoke=True)
    assert steps.evaluate(folder).subject.run_id == run_id
    assert steps.evaluate(folder, smoke.run_id[:-1]).subject.tier == "smoke"
    assert "could mean" in maatml("evaluate", folder, "--checkpoint", "2", code=2).err


def test_runs_lists_and_compares(folder, run_id):
    other = steps.train(folder, overrides=["training.column=poor"]).run_id
    steps.evaluate(folder)
    listed = maatml("runs", folder, "--json").json["runs"]
    assert [(run["verdict"], run["differs"]["training.column"]) for run in listed] == [
        ("pass", "good"),
        ("fail", "poor"),
    ]
    assert "auroc" in maatml("runs", folder, run_id, other).out


def test_a_torn_last_line_loses_no_later_record(folder, run_id):
    with (folder / "output/runs.jsonl").open("a") as records:
        records.write('{"schema_version": "run/v1", "run_i')
    later = steps.train(folder, seed=1).run_id
    assert [run.run_id for run in steps.runs(folder).runs] == [run_id, later]


def test_a_run_that_another_process_finished_meanwhile_is_not_trained_again(folder):
    workspace = Workspace.open(folder)
    begun = begin_run(workspace, "production")
    finished = steps.train(folder, resume=begun.run_id)
    assert fit_run(workspace, begun) == finished


@pytest.mark.parametrize("words", [["run"], ["train"], ["train", "--seeds", "2"], ["runs"], ["report"]])
def test_another_tools_output_is_refused_untouched(tmp_path, words):
    records = echo_folder(tmp_path) / "output/runs.jsonl"
    records.parent.mkdir()
    records.write_text('{"run_id": "first", "status": "completed"}\n')
    refused = maatml(words[0], tmp_path, *words[1:], code=2).err
    assert "runs.jsonl:1: another tool" in refused
    assert "Move the output/ folder aside" in refused
    assert list(records.parent.iterdir()) == [records]
