"""Where a run's losses go as it trains."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from lightning.pytorch import loggers

from maatml.engine.job import Point
from maatml.errors import refuse, require_extra
from maatml.plan.execution import Logger


def require_logger(settings: Logger) -> None:
    if settings.kind in ("tensorboard", "mlflow"):
        require_extra(settings.kind, [settings.kind], f"logger={settings.kind}")


def open_logger(settings: Logger, directory: Path) -> loggers.Logger | None:
    """An empty log. A resumed run writes its history again, so steps after the checkpoint appear once."""
    folder = directory / "logs"
    shutil.rmtree(folder, ignore_errors=True)
    match settings.kind:
        case "csv":
            return loggers.CSVLogger(folder, name="", version="", flush_logs_every_n_steps=1)
        case "tensorboard":
            return loggers.TensorBoardLogger(folder, name="", version="", default_hp_metric=False)
        case "mlflow":
            return _MLflow(settings.tracking_uri or (folder / "mlflow").resolve().as_uri(), directory.name)
    return None


def log_point(logger: loggers.Logger, point: Point) -> None:
    step, train, val = point
    losses = {"train_loss": train, "val_loss": val}
    logger.log_metrics({name: loss for name, loss in losses.items() if loss is not None}, step)


class _MLflow(loggers.Logger):
    """Lightning's own would repoint the MLflow of the whole process, and so the caller's."""

    name, version = "maatml", None

    def __init__(self, uri: str, run_name: str) -> None:
        super().__init__()
        for switch in ("MLFLOW_DISABLE_TELEMETRY", "MLFLOW_DISABLE_AGENT_HINT", "MLFLOW_ALLOW_FILE_STORE"):
            os.environ[switch] = "true"  # Before the import, which is when telemetry starts.
        from mlflow import MlflowClient, MlflowException

        try:
            self.client = MlflowClient(uri)
            known = self.client.get_experiment_by_name(self.name)
            experiment = known.experiment_id if known else self.client.create_experiment(self.name)
            self.run_id = self.client.create_run(experiment, run_name=run_name).info.run_id
        except MlflowException as error:
            # Its message would quote the address, which may hold a password.
            message = f"MLflow could not start a run ({error.error_code})"
            raise refuse(message, fix="Check logger.tracking_uri, or use logger=csv.") from error

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        for name, value in metrics.items():
            self.client.log_metric(self.run_id, name, value, step=step)

    def log_hyperparams(self, *_: object, **__: object) -> None:
        """The run's record holds the settings."""

    def finalize(self, status: str) -> None:
        self.client.set_terminated(self.run_id, "FINISHED" if status == "success" else "FAILED")
