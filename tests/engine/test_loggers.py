import os

import pytest

from maatml.engine.training import fit
from maatml.errors import Refusal


def test_tensorboard_holds_the_curve(job, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    fitted = fit(job(logger="tensorboard"))
    scalars = events.EventAccumulator(str(tmp_path / "run/logs")).Reload().Scalars("train_loss")
    assert [(event.step, pytest.approx(event.value)) for event in scalars] == [p[:2] for p in fitted.curve]


def test_mlflow_stays_in_the_run_and_turns_telemetry_off(job, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    mlflow = pytest.importorskip("mlflow")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "elsewhere").as_uri())
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    monkeypatch.chdir(tmp_path)
    fitted = fit(job("a run", logger="mlflow"))
    assert [path.name for path in tmp_path.iterdir()] == ["a run"]
    client = mlflow.MlflowClient((tmp_path / "a run/logs/mlflow").as_uri())
    [run] = client.search_runs([client.get_experiment_by_name("maatml").experiment_id])
    assert (run.info.status, run.data.metrics["val_loss"]) == ("FINISHED", fitted.curve[-1][2])
    assert mlflow.get_tracking_uri() == (tmp_path / "elsewhere").as_uri()
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"


def test_no_logger_still_gives_the_curve(job, tmp_path):
    assert [point[0] for point in fit(job(logger="none")).curve] == [6, 10, 12, 18]
    assert not (tmp_path / "run/logs").exists()


@pytest.mark.parametrize("kind", ["tensorboard", "mlflow"])
def test_a_missing_logger_names_its_extra(job, monkeypatch, kind):
    monkeypatch.setattr("maatml.errors.find_spec", lambda _: None)
    with pytest.raises(Refusal, match=rf"pip install .*\[{kind}\]"):
        fit(job(logger=kind))
