import pytest
import torch
from safetensors.torch import load_file

from maatml.engine.training import fit
from maatml.errors import Refusal


def test_two_processes_survive_a_kill_and_learn_what_one_does(job, monkeypatch, caplog, capfd):
    # Steps of two rows and one, so that the second process is sometimes left with none.
    shared = {"noisy": False, "rows": 7, "val": 7, "save_steps": 5}
    one = fit(job("one", batch_size=2, **shared))
    monkeypatch.setenv("SLURM_NTASKS", "1")
    monkeypatch.setenv("SLURM_PROCID", "0")
    with pytest.raises(Refusal, match=r"ended without a result \(exit code -9\)"):
        fit(job("two", batch_size=1, devices=2, fault="SIGKILL", **shared))
    caplog.clear()
    two = fit(job("two", batch_size=1, devices=2, **shared))

    assert (two.steps, two.facts["batches"]) == (one.steps, one.steps - 5)
    torch.testing.assert_close(*(load_file(run.candidates[-1] / "toy.safetensors") for run in (one, two)))
    # The val loss agrees only if each of the seven rows counts once.
    torch.testing.assert_close(two.curve, one.curve, atol=1e-5, rtol=0)
    listed = [sorted(path.name for path in run.candidates[-1].parent.rglob("*")) for run in (one, two)]
    assert listed[0] == listed[1]
    assert caplog.messages == ["built the toy"]
    assert capfd.readouterr() == ("", "")
