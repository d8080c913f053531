"""How both families train."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from pydantic import JsonValue
from torch import Tensor
from torch.optim import Optimizer

from maatml.engine.learner import Learner
from maatml.registry import Row, Task, log, refuse
from maatml_supervised.columns import Column
from maatml_supervised.encoder import EncoderReader
from maatml_supervised.network import Design, Inputs, Network, texts
from maatml_supervised.ngrams import Ngrams
from maatml_supervised.readers import NgramReader
from maatml_supervised.settings import SupervisedTraining
from maatml_supervised.targets import Classes, Quantity

_NARROWEST = 32
_NGRAM_RIDGE = 4.0
_NGRAM_EPSILON = 1e-4
"""With its usual epsilon, Adam moves an n-gram seen twice as far as one seen a thousand times."""

Encoded = tuple[Inputs, Tensor]
Batch = tuple[list[tuple[Tensor, ...]], Tensor]


class SupervisedLearner(Learner):
    """Penalties keep few or noisy rows from being learnt by heart.

    They fade as the rows grow in number and, as in the square-root lasso, with the error that remains, so
    clean data is hardly held back.
    """

    def __init__(
        self, task: Task[SupervisedTraining], rows: Sequence[Row], target: Classes | Quantity
    ) -> None:
        task = replace(task, training=task.training.settled(len(rows), pretrained=bool(task.base_model)))
        super().__init__(task)
        design = Design(target=target, columns=tuple(Column.of(name, rows) for name in task.features))
        text = _text_reader(task, rows, target.width)
        self.network = Network(task, design, text)
        self.revision = text.source.revision if isinstance(text, EncoderReader) else None
        self.target, self.rows = target, len(rows)
        self.truncated: list[int] = []
        self.step_losses: list[Tensor] = []
        self.max_grad_norm = 1.0 if task.base_model else None
        with torch.no_grad():
            # Starting from the constant predictor, a rare class need not spend steps on learning its rarity.
            self.network.direct.bias.copy_(target.prior(target.encode(task, rows)))

    def encode(self, rows: Sequence[Row]) -> Encoded:
        inputs = self.network.encode(rows)
        if truncated := sum(inputs.flags.get("input_truncated", ())):
            log.warning("%s of %s texts are cut at the token limit.", f"{truncated:,}", f"{len(rows):,}")
        self.truncated.append(truncated)
        return inputs, self.target.encode(self.task, rows)

    def collate(self, encoded: Encoded, indices: Sequence[int]) -> Batch:
        inputs, gold = encoded
        return inputs.take(indices), gold[torch.tensor(indices)]

    def weight(self, encoded: Encoded, indices: Sequence[int]) -> float:
        return float(encoded[1][torch.tensor(indices)].isfinite().sum())

    def lengths(self, encoded: Encoded) -> Sequence[int] | None:
        return encoded[0].lengths

    def loss(self, batch: Batch) -> Tensor:
        loss = self.target.loss(self.network(batch[0]), batch[1])
        if not self.training:
            return loss
        self.step_losses.append(loss.detach())
        if (penalty := self.network.column_penalty(self.rows)) is None:
            return loss
        strength: Tensor = self.task.training.penalty * self.target.error(loss.detach())
        return loss + strength * (penalty - penalty.detach())  # The curve shows the loss alone.

    def optimizer_zero_grad(self, epoch: int, batch_idx: int, optimizer: Optimizer) -> None:
        # Allocating the n-grams' gradient afresh would be most of a step's time.
        text = self.network.text
        if isinstance(text, NgramReader) and text.table.grad is None:
            text.table.grad = torch.zeros_like(text.table)
        optimizer.zero_grad(set_to_none=isinstance(text, EncoderReader))

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        """Add the n-grams' ridge penalty straight to their gradient, for the same reason."""
        losses, self.step_losses = self.step_losses, []
        if isinstance(text := self.network.text, NgramReader) and text.table.grad is not None:
            error = float(self.trainer.strategy.reduce(torch.stack(losses).mean())) / self.target.chance_loss
            strength = self.task.training.penalty * _NGRAM_RIDGE * error / self.rows
            text.table.grad.add_(text.table.detach(), alpha=strength)

    def calibrate(self, batches: Iterable[Batch]) -> None:
        if self.task.training.calibrate:
            scores, gold = zip(
                *((self.network(inputs).cpu(), gold.cpu()) for inputs, gold in batches), strict=True
            )
            sharpness = self.target.sharpness(torch.cat(scores), torch.cat(gold))
            self.network.design = self.network.design.model_copy(update={"sharpness": sharpness})

    def parameter_groups(self) -> list[dict[str, Any]]:
        training = self.task.training
        for_text, for_rest = {"eps": _NGRAM_EPSILON}, {}
        if self.task.base_model:
            for_text, for_rest = {}, {"lr": training.head_learning_rate}
        text = set(self.network.text.parameters() if self.network.text else ())
        return [
            group | options | {"params": [each for each in group["params"] if (each in text) == of_text]}
            for group in super().parameter_groups()
            for of_text, options in ((True, for_text), (False, for_rest))
        ]

    def save(self, folder: Path) -> None:
        self.network.save(folder)

    def facts(self) -> dict[str, JsonValue]:
        training = self.task.training
        length = "max_steps" if training.max_steps else "epochs"
        facts: dict[str, JsonValue] = {
            "parameters": sum(parameter.numel() for parameter in self.parameters()),
            "sharpness": self.network.design.sharpness,
            **training.model_dump(include={length, "batch_size", "learning_rate"}),
        }
        if self.task.base_model:
            facts |= {"base_model_revision": self.revision, "truncated_rows": self.truncated[0]}
        return facts


def _text_reader(
    task: Task[SupervisedTraining], rows: Sequence[Row], outputs: int
) -> NgramReader | EncoderReader | None:
    training, requests = task.training, texts(task, rows)
    if not any(requests):
        if task.base_model or not task.features:
            raise refuse(
                f"no training row has text in '{task.request_field}'",
                fix="Set dataset.request_field or, with no base_model, dataset.features.",
            )
        return None
    if not task.base_model:
        # The n-grams' table is nearly all of the model, and few outputs need few of its columns.
        width = min(training.hidden_size, max(outputs, _NARROWEST))
        return NgramReader(Ngrams.of(requests, training.max_ngrams), width, training.ngram_dropout)
    reader = EncoderReader.pretrained(task.base_model, training.max_input_tokens)
    if training.grad_checkpointing:
        reader.recompute_activations()
    return reader
