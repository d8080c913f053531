"""The LightningModule that a model family subclasses. The engine does the rest of training."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningModule
from pydantic import JsonValue
from torch import Tensor

from maatml.cells import Row
from maatml.task import Task


class Learner(LightningModule):
    """A family writes `collate`, `loss` and `save`. Every other method has a default.

    The engine seeds torch, NumPy and `random` before it builds the learner and before each batch, and
    puts every module in training mode. A checkpoint holds the parameters that require gradients and the
    persistent buffers, so whatever else the learner holds must come out the same when it is built again.

    The engine follows `self.task.training`: a family that works a setting out from the rows passes on a
    Task that holds the result.
    """

    max_grad_norm: float | None = None
    """The norm that gradients are clipped to."""

    def __init__(self, task: Task[Any]) -> None:
        super().__init__()
        self.task = task

    def encode(self, rows: Sequence[Row]) -> Any:
        """The rows in the form that `collate` reads. Called once for train, then for val if it has rows."""
        return rows

    def collate(self, encoded: Any, indices: Sequence[int]) -> Any:
        """A batch of the rows at `indices`. The engine moves its tensors to the device."""
        raise NotImplementedError

    def loss(self, batch: Any) -> Tensor:
        """The mean loss over the batch's `weight` units."""
        raise NotImplementedError

    def weight(self, encoded: Any, indices: Sequence[int]) -> float:
        """How many units `loss` averages over for these rows: for a language model, its target tokens.

        With it, a step has the same gradient however `grad_accum` and devices divide its rows.
        """
        return len(indices)

    def lengths(self, encoded: Any) -> Sequence[int] | None:
        """Each row's length, for a family that pads. A step then takes rows of similar length."""
        return None

    def calibrate(self, batches: Iterable[Any]) -> None:
        """Called with a sample of val before each save. It must not affect further training."""

    def save(self, folder: Path) -> None:
        """Write all that the Predictor needs, as safetensors and JSON, with no clock or absolute path."""
        raise NotImplementedError

    def save_final(self, folder: Path) -> None:
        """Like `save`, once training is over, so it may change the model: merge an adapter, say."""
        self.save(folder)

    def facts(self) -> dict[str, JsonValue]:
        """What the run's record should say, such as the base model's revision or the rows cut short."""
        return {}

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The optimiser's groups. A group's own `lr` is its peak rate. Biases and norms do not decay."""
        trainable = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return [
            {"params": [parameter for parameter in trainable if parameter.ndim > 1]},
            {"params": [parameter for parameter in trainable if parameter.ndim <= 1], "weight_decay": 0.0},
        ]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """One optimiser and no scheduler: the engine sets the rate at each step."""
        training = self.task.training
        return torch.optim.AdamW(
            self.parameter_groups(),
            lr=training.learning_rate,
            weight_decay=training.weight_decay,
            # Lightning cannot clip fp16's scaled gradients under a fused optimiser.
            fused=training.precision != "fp16",
        )

    def configure_gradient_clipping(self, optimizer: torch.optim.Optimizer, *how: Any, **more: Any) -> None:
        """Lightning's own refuses a fused optimiser under bf16, though only fp16 has a scale to undo."""
        if self.task.training.precision == "fp16":
            super().configure_gradient_clipping(optimizer, *how, **more)
        elif self.max_grad_norm:
            torch.nn.utils.clip_grad_norm_(self.parameters(), self.max_grad_norm)

    def training_step(self, scaled: tuple[Any, float], _index: int) -> Tensor:
        batch, scale = scaled
        return self.loss(batch) * scale
