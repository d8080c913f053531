"""The `trainer` and `logger` sections: where a run computes, and where its curves go."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from maatml.settings import Name, Settings

Device = Annotated[str, Field(pattern=r"^(auto|cpu|mps|gpu|cuda(:\d+)?)$")]


class Trainer(Settings):
    device: Device = "auto"
    """auto, cpu, mps, gpu, cuda or cuda:N."""
    devices: PositiveInt = 1
    """How many devices share each step of one run, through DDP."""


class Logger(Settings):
    kind: Literal["csv", "tensorboard", "mlflow", "none"] = "csv"
    tracking_uri: Name | None = None
    """MLflow's server. Unset, MLflow writes inside the output folder."""
