"""What is predicted: one of some classes, or a quantity. Each has its loss and its calibration."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from maatml.registry import Predictions, Row, Settings, Task, as_number, as_text, refuse

_SHARPNESS = torch.logspace(-4, 3, 57, base=2)


class Classes(Settings):
    labels: tuple[str, ...]

    @classmethod
    def of(cls, task: Task[Any], rows: Sequence[Row]) -> Self:
        labels = {as_text(task.target(row)) for row in rows}
        if None in labels:
            raise refuse(
                f"some training rows have no '{task.target_field}'", fix="Label them, or leave them out."
            )
        if len(labels) < 2:
            raise refuse(
                f"every training row has the same '{task.target_field}', and a classifier needs two classes",
                fix="Check dataset.target_field, or add rows of another class.",
            )
        if len(labels) > max(100, len(rows) * 0.8):
            raise refuse(
                f"'{task.target_field}' has {len(labels):,} classes in {len(rows):,} training rows",
                fix="Check dataset.target_field. To predict a number, use `architecture: regressor`.",
            )
        return cls(labels=tuple(sorted(filter(None, labels))))

    @property
    def width(self) -> int:
        return len(self.labels)

    @property
    def chance_loss(self) -> float:
        return math.log(self.width)

    def encode(self, task: Task[Any], rows: Sequence[Row]) -> Tensor:
        """Each row's class, or NaN for one that training never saw, which no loss can count."""
        places: dict[str | None, int] = {label: place for place, label in enumerate(self.labels)}
        return torch.tensor(
            [places.get(as_text(task.target(row)), np.nan) for row in rows], dtype=torch.float32
        )

    def prior(self, gold: Tensor) -> Tensor:
        shares = gold.long().bincount(minlength=self.width).log()
        return shares - shares.mean()

    def loss(self, scores: Tensor, gold: Tensor) -> Tensor:
        losses = F.cross_entropy(scores, gold.nan_to_num(-1).long(), ignore_index=-1, reduction="sum")
        return losses / gold.isfinite().sum().clamp_min(1)

    def error(self, loss: Tensor) -> Tensor:
        return loss.sqrt()

    def sharpness(self, scores: Tensor, gold: Tensor) -> float:
        """The inverse temperature with the best likelihood, held near 1 where val says little."""
        losses = torch.stack([self.loss(scores * factor, gold) for factor in _SHARPNESS])
        return float(_SHARPNESS[(losses * len(gold) + 2 * _SHARPNESS.log() ** 2).argmin()])

    def answers(self, scores: Tensor, flags: dict[str, list[bool]]) -> Predictions:
        return Predictions(scores.double().softmax(1).numpy(), self.labels, flags)


class Quantity(Settings):
    mean: float
    spread: float

    @classmethod
    def of(cls, task: Task[Any], rows: Sequence[Row]) -> Self:
        values = _values(task, rows)
        return cls(mean=float(values.mean()), spread=float(values.std(correction=0)))

    @property
    def width(self) -> int:
        return 1

    @property
    def chance_loss(self) -> float:
        return 1

    def encode(self, task: Task[Any], rows: Sequence[Row]) -> Tensor:
        return ((_values(task, rows) - self.mean) / (self.spread or 1)).float()

    def prior(self, gold: Tensor) -> Tensor:
        return torch.zeros(1)

    def loss(self, scores: Tensor, gold: Tensor) -> Tensor:
        return F.mse_loss(scores[:, 0], gold)

    def error(self, loss: Tensor) -> Tensor:
        return 2 * loss.sqrt()

    def sharpness(self, scores: Tensor, gold: Tensor) -> float:
        """The least-squares share of each departure from the mean that holds on val."""
        scores = scores[:, 0]
        return float(((scores @ gold + 1) / (scores @ scores + 1)).clamp(float(_SHARPNESS[0]), 1))

    def answers(self, scores: Tensor, flags: dict[str, list[bool]]) -> Predictions:
        return Predictions((scores[:, 0].double() * self.spread + self.mean).numpy(), flags=flags)


def _values(task: Task[Any], rows: Sequence[Row]) -> Tensor:
    values = []
    for row in rows:
        try:
            values.append(as_number(task.target(row)))
        except ValueError:
            values.append(None)
    if faults := values.count(None):
        raise refuse(
            f"'{task.target_field}' is not a number in {faults:,} of {len(rows):,} rows",
            fix="Correct those rows. To predict a label, use `architecture: classifier`.",
        )
    return torch.tensor(values, dtype=torch.float64)
