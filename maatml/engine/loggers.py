"""Where a run's losses go as it trains."""

import os
import shutil
from pathlib import Path

from lightning.pytorch import loggers

from maatml.engine.job import Point
from maatml.errors import require_extra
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
            # MLflow reads both when it is imported, and its threads read the first at any time after.
            os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
            os.environ["MLFLOW_ALLOW_FILE_STORE"] = "true"
            uri = settings.tracking_uri or (folder / "mlflow").resolve().as_uri()
            return loggers.MLFlowLogger("maatml", run_name=directory.name, tracking_uri=uri)
    return None


def log_point(logger: loggers.Logger, point: Point) -> None:
    step, train, val = point
    losses = {"train_loss": train, "val_loss": val}
    logger.log_metrics({name: loss for name, loss in losses.items() if loss is not None}, step)
