import csv
import signal
import weakref
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

from maatml.digests import digest_folder
from maatml.engine.training import fit
from maatml.errors import Refusal


def weights(fitted):
    return load_file(fitted.candidates[-1] / "toy.safetensors")


def interrupted(job, name, **training):
    with pytest.raises(KeyboardInterrupt):
        fit(job(name, fault="SIGINT", **training))
    return job(name, **training)


def test_a_seed_gives_the_same_bytes_and_zero_is_a_seed(job):
    first, again, other = (fit(job(name, seed=seed)) for name, seed in [("a", 0), ("b", 0), ("c", 1)])
    assert digest_folder(first.candidates[-1].parent) == digest_folder(again.candidates[-1].parent)
    assert digest_folder(first.candidates[-1]) != digest_folder(other.candidates[-1])


@pytest.mark.parametrize(
    "training", [{"save_steps": 5}, {"save_steps": 2, "grad_accum": 2}, {"precision": "bf16"}]
)
def test_an_interrupted_run_resumes_to_the_same_weights_curve_and_log(job, tmp_path, training):
    training = {"warmup_ratio": 0.2, "logging_steps": 3, "weight_decay": 0.1, **training}
    whole = fit(job("whole", **training))
    resumed = fit(interrupted(job, "broken", **training))
    assert resumed.facts["batches"] < whole.facts["batches"]
    assert (resumed.steps, resumed.curve) == (whole.steps, whole.curve)
    assert digest_folder(tmp_path / "broken") == digest_folder(tmp_path / "whole")


def test_a_run_with_no_checkpoint_starts_over_and_leftovers_go(job, tmp_path):
    again = interrupted(job, "broken", save_steps=100)
    (again.directory / ".checkpoint-3.draft").mkdir()
    fit(again), fit(job("whole", save_steps=100))
    assert sorted(path.name for path in again.directory.iterdir()) == ["logs", "model"]
    assert digest_folder(again.directory) == digest_folder(tmp_path / "whole")


def test_a_checkpoint_of_other_settings_or_a_damaged_one_is_refused(job):
    again = interrupted(job, "run")
    with pytest.raises(Refusal, match="a run of 18 steps, and these settings give 24"):
        fit(job("run", epochs=4))
    (again.directory / "checkpoint-6/resume.safetensors").write_bytes(b"cut")
    with pytest.raises(Refusal, match=r"checkpoint-6.*damaged"):
        fit(again)


def test_the_newest_checkpoints_are_kept_without_frozen_weights(job, tmp_path):
    fitted = fit(job(save_steps=3, keep_checkpoints=3))
    names = [path.relative_to(tmp_path / "run").as_posix() for path in fitted.candidates]
    assert names == ["checkpoint-9/model", "checkpoint-12/model", "checkpoint-15/model", "model"]
    assert [(path / "final.json").exists() for path in fitted.candidates] == [False, False, False, True]
    state = load_file(tmp_path / "run/checkpoint-15/resume.safetensors")
    assert {name for name in state if name.startswith("learner/")} == {
        "learner/head.weight", "learner/head.bias", "learner/seen",
    }  # fmt: skip
    assert {path.suffix for path in tmp_path.rglob("*.*")} == {".safetensors", ".json", ".csv"}
    assert len({path.stat().st_mode for path in tmp_path.rglob("*.*")}) == 1


def test_a_pretrained_model_trains_in_training_mode_and_validates_out_of_it(job):
    assert fit(job()).facts["modes"] == [(False, False), (True, True)]


def test_accumulated_batches_weigh_each_unit_as_one_batch_does(job):
    whole = fit(job("whole", noisy=False, batch_size=6))
    parts = fit(job("parts", noisy=False, batch_size=2, grad_accum=3))
    torch.testing.assert_close(weights(parts), weights(whole))
    torch.testing.assert_close(parts.curve[-1], whole.curve[-1], atol=1e-5, rtol=0)


def test_the_val_loss_is_the_mean_over_units(job):
    run = job(noisy=False)
    fitted = fit(run)
    saved = weights(fitted)
    x, y, units = torch.tensor([list(row.values()) for row in run.val]).T
    hidden = x[:, None] @ saved["frozen.weight"].T + saved["frozen.bias"]
    errors = hidden @ saved["head.weight"][0] + saved["head.bias"] - y
    assert fitted.curve[-1][2] == pytest.approx(float(errors**2 @ units / units.sum()), rel=1e-4)
    assert fitted.curve[-1][1] < fitted.curve[0][1]


def test_a_long_curve_is_thinned_and_the_log_is_whole(job, tmp_path):
    fitted = fit(job(val=0, max_steps=230, logging_steps=1))
    assert 50 < len(fitted.curve) <= 200
    assert fitted.curve[-1][::2] == (230, None)
    logged = list(csv.DictReader((tmp_path / "run/logs/metrics.csv").read_text().splitlines()))
    assert [int(row["step"]) for row in logged] == list(range(1, 231))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"learning_rate": 1e30},
            r"diverged: the training loss is no longer finite by step 6\n.*learning_rate",
        ),
        ({"learning_rate": 1e39, "max_steps": 1}, "diverged: the weights are"),
        ({"device": "cuda:99"}, "'cuda:99' is not available"),
        ({"precision": "fp16"}, "fp16 needs a GPU"),
        ({"rows": 0}, "no rows to train on"),
    ],
)
def test_refusals_leave_no_weights(job, tmp_path, settings, message):
    with pytest.raises(Refusal, match=message):
        fit(job(**settings))
    assert not list(tmp_path.rglob("*.safetensors"))


def test_a_family_that_builds_no_learner_is_refused(job):
    run = job()
    with pytest.raises(Refusal, match="'toy' built a Linear"):
        fit(replace(run, architecture=replace(run.architecture, learner=lambda *_: torch.nn.Linear(1, 1))))


def test_training_is_silent_stays_in_its_folder_and_ignores_slurm(job, tmp_path, monkeypatch, capfd, recwarn):
    plain = fit(job("plain"))
    monkeypatch.chdir(tmp_path)
    for name, value in {"NTASKS": "4", "PROCID": "3", "LOCALID": "3", "NODEID": "1", "JOB_NAME": "j"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setattr("lightning.pytorch.utilities.rank_zero_only.rank", 3)  # As its import would have.
    assert fit(job("slurm")).curve == plain.curve
    assert digest_folder(tmp_path / "slurm") == digest_folder(tmp_path / "plain")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["plain", "slurm"]
    printed = capfd.readouterr()
    assert (printed.out, printed.err.replace("built the toy\n", ""), recwarn.list) == ("", "", [])


def test_sigterm_goes_to_the_caller_and_is_never_a_clean_exit(job):
    def stop(*_):
        raise SystemExit(143)

    before = signal.signal(signal.SIGTERM, stop)
    try:
        with pytest.raises(SystemExit, match="143"):
            fit(job(fault="SIGTERM"))
        assert signal.getsignal(signal.SIGTERM) is stop
    finally:
        signal.signal(signal.SIGTERM, before)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_gradients_are_clipped(job, monkeypatch, precision):
    made, norms = job(precision=precision, max_steps=3), []

    def after_step(learner, *_):
        norms.append(float(torch.nn.utils.get_total_norm([it.grad for it in learner.head.parameters()])))

    monkeypatch.setattr(made.architecture.learner, "max_grad_norm", 0.01)
    monkeypatch.setattr(made.architecture.learner, "on_train_batch_end", after_step)
    fit(made)
    assert norms == pytest.approx([0.01] * 3, rel=1e-3)


@pytest.mark.parametrize("name", ["toy.pt", "TOY.PKL", "toy.joblib.gz", "pytorch_model-00001-of-00002.bin"])
@pytest.mark.parametrize("method", ["save", "save_final"])
def test_a_pickle_is_refused_at_its_first_save(job, monkeypatch, name, method):
    made = job(max_steps=3)
    monkeypatch.setattr(made.architecture.learner, method, lambda _, folder: torch.save({}, folder / name))
    with pytest.raises(Refusal, match=f"saved {name}, a pickle"):
        fit(made)
    assert not list(made.directory.rglob(name))


def test_a_large_model_is_gone_before_the_next_is_built(job, monkeypatch):
    monkeypatch.setattr("maatml.engine.leftovers._WORTH_A_COLLECTION", 0)
    built, earlier = weakref.WeakSet(), []

    def build(task, rows):
        earlier.append(len(built))
        built.add(learner := job().architecture.learner(task, rows))
        return learner

    for name in "abc":
        fit(replace(job(name), architecture=replace(job().architecture, learner=build)))
    assert earlier == [0, 0, 0]
