import pytest
from hypothesis import given
from hypothesis import strategies as st

from maatml.plan.overrides import parse_override, spell
from maatml.plan.sweeps import combinations
from maatml.records.ledger import Ledger
from maatml.records.output import Output
from maatml.records.runs import Runs
from tests.studies.folders import accuracy, eventful_folder, recorded, tree
from tests.support import echo_folder, edit, maatml


def test_a_sweep_ranks_on_the_mean_over_seeds_and_never_sees_test(tmp_path):
    # `lucky` has the best single run, and `fair` the best mean.
    event = "if task.training.column == 'lucky': task = answering(task, ['good', 'poor'][seed])"
    folder = eventful_folder(tmp_path, event)
    command = ("train", folder, "-m", "training.column=fair,lucky", "--seeds", 2, "--rank-by", "accuracy")
    study = maatml(*command, "--json").json
    good, fair, poor = (accuracy(folder, "val", column) for column in ("good", "fair", "poor"))
    assert [
        (it["rank"], it["differs"], it["metrics"]["accuracy"]["mean"])
        for it in study["leaderboard"]["variants"]
    ] == [
        (1, {"training.column": "fair"}, pytest.approx(fair)),
        (2, {"training.column": "lucky"}, pytest.approx((good + poor) / 2)),
    ]
    output = Output(folder)
    assert Runs(output).find().run_id == study["leaderboard"]["best"] == study["runs"][0]
    assert not Ledger(output).looks()
    assert not list(output.eval.glob("*.test.*"))
    assert "training.column" in maatml(*command).out
    assert (
        "supports no floor" in maatml("gates", "derive", folder, "--seed-study", study["study"], code=2).err
    )

    assert maatml("evaluate", folder, "--json").json["extras"]["exploratory"] == []
    later = maatml("train", folder, "--json").json["run_id"]
    assert Runs(output).find().run_id == later


def test_lower_is_better_and_a_variant_with_a_failed_seed_is_not_ranked(tmp_path):
    event = "assert (task.training.column, seed) != ('good', 1)"
    folder = eventful_folder(tmp_path, event)
    sweep = ("training.column=good,fair,poor", "training.seed=0,1", "--rank-by", "log_loss")
    board = maatml("train", folder, "-m", *sweep, "--json", code=2).json["leaderboard"]
    ranks = [(it["differs"]["training.column"], it["rank"]) for it in board["variants"]]
    assert ranks == [("fair", 1), ("poor", 2), ("good", None)]


def test_model_yml_edited_during_a_sweep(tmp_path):
    event = "(FOLDER / 'model.yml').write_text('name: [')"
    folder = eventful_folder(tmp_path, event, rest="training: {max_steps: 3}")
    planned = maatml("plan", folder, "-m", "training.column=good,fair", "--json").json["jobs"]
    maatml("train", folder, "-m", "training.column=good,fair")
    assert [(run.plan_hash, run.steps) for run in recorded(folder)] == [(job["hash"], 3) for job in planned]


def test_a_swept_key_outside_training_is_exploratory_until_model_yml_agrees(tmp_path):
    folder = echo_folder(tmp_path)
    best = maatml("train", folder, "-m", "base_model=a,b", "--json").json["leaderboard"]["best"]
    assert "overrides base_model" in maatml("evaluate", folder, "--gate", code=2).err
    edit(folder, "name: echo", "name: echo\nbase_model: a")
    assert maatml("evaluate", folder, "--gate", "--json").json["subject"]["run_id"] == best


def test_a_sweep_shows_no_key_that_only_follows_from_another(tmp_path):
    sweep = ("training.max_steps=10,100", "smoke.batch_size=1,2")
    jobs = maatml("plan", echo_folder(tmp_path), "-m", *sweep, "--json").json["jobs"]
    assert [job["differs"] for job in jobs] == [{"training.max_steps": 10}, {"training.max_steps": 100}]


def test_plan_shows_every_job_and_writes_nothing(tmp_path):
    folder = echo_folder(tmp_path)
    before = tree(folder)
    sweep = ("training.learning_rate=1e-3,0.001,0.1", "logger=none,csv", "hydra/launcher=basic")
    jobs = maatml("plan", folder, "--multirun", *sweep, "--seeds", 2, "--json").json["jobs"]
    assert [(*job["differs"].values(), job["seed"]) for job in jobs] == [
        (logger, rate, seed) for rate in (0.001, 0.1) for logger in ("none", "csv") for seed in (0, 1)
    ]
    assert "8 jobs through basic" in maatml("plan", folder, "-m", *sweep, "--seeds", 2).out
    assert tree(folder) == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-m training.max_steps=1,2,many", "max_steps"),
        ("-m dataset.seed=1,2", "dataset.seed would change them"),
        ("-m dataset.val_samples=val.jsonl,blind.jsonl dataset.blind_samples=null", "would change them"),
        ("-m dataset.positive_label=yes,maybe", "'maybe' is not one of two labels"),
        ("-m training.seed=1,2 --seeds 2", "cannot vary them too"),
        ("-m training.max_steps=range(1,600) --seeds 2", "this one would have 1,198"),
        ("-m training.max_steps=1,2 --rank-by acuracy", "Did you mean 'accuracy'"),
        ("-m training.max_steps=1,2 --rank-by macro_auroc_ovr", "2 labels have no"),
        ("-m training.max_steps=1,2 dataset.val_samples=null", "no val rows"),
        ("-m training.max_steps=range(1,100000000)", "50,000 or more"),
        ("--seeds 0", "1 to 1,000 jobs"),
        ("--seeds 2 training.max_steps=1,2", "Add --multirun"),
        ("--rank-by accuracy", "goes with --multirun"),
        ("hydra/launcher=joblib", "no jobs to launch here"),
        ("--seeds 2 hydra/launcher=joblb", "Did you mean 'joblib'"),
        ("--seeds 2 hydra.launcher.n_jobs=2", "cannot be set up"),
        ("--seeds 2 hydra/sweeper=optuna", "no setting hydra/sweeper"),
    ],
)
def test_a_study_that_cannot_work_is_refused_before_any_job(tmp_path, words, message):
    folder = echo_folder(tmp_path)
    assert message in maatml("train", folder, *words.split(), code=2).err
    assert not recorded(folder)
    assert not (folder / "output" / "runs").exists()


@given(st.lists(st.text("ab0.,'\" ü${}[]:\\", min_size=1), min_size=2, max_size=4))
def test_each_swept_value_reaches_its_job_as_it_was_typed(values):
    lines = combinations([f"a={','.join(map(spell, values))}", "~b"])
    assert [(parse_override(line[0]).values(), line[1]) for line in lines] == [([it], "~b") for it in values]
