"""How both families train."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from pydantic import JsonValue
from torch import Tensor

from maatml.engine.learner import Learner
from maatml.registry import Row, Task, log, refuse
from maatml_supervised.columns import Column
from maatml_supervised.encoder import EncoderReader
from maatml_supervised.network import Design, Inputs, Network, NgramReader, texts
from maatml_supervised.ngrams import Ngrams
from maatml_supervised.settings import SupervisedTraining
from maatml_supervised.targets import Classes, Quantity

Encoded = tuple[Inputs, Tensor]
Batch = tuple[list[tuple[Tensor, ...]], Tensor]


class SupervisedLearner(Learner):
    def __init__(
        self, task: Task[SupervisedTraining], rows: Sequence[Row], target: Classes | Quantity
    ) -> None:
        task = replace(task, training=task.training.settled(len(rows), pretrained=bool(task.base_model)))
        super().__init__(task)
        design = Design(target=target, columns=tuple(Column.of(name, rows) for name in task.features))
        self.network = Network(task, design, _text_reader(task, rows))
        self.target = target
        self.truncated: list[int] = []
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
        return self.target.loss(self.network(batch[0]), batch[1])

    def calibrate(self, batches: Iterable[Batch]) -> None:
        if self.task.training.calibrate:
            scores, gold = zip(
                *((self.network(inputs).cpu(), gold.cpu()) for inputs, gold in batches), strict=True
            )
            sharpness = self.target.sharpness(torch.cat(scores), torch.cat(gold))
            self.network.design = self.network.design.model_copy(update={"sharpness": sharpness})

    def parameter_groups(self) -> list[dict[str, Any]]:
        if not isinstance(self.network.text, EncoderReader):
            return super().parameter_groups()
        pretrained = set(self.network.text.parameters())
        rates = {True: self.task.training.learning_rate, False: self.task.training.head_learning_rate}
        return [
            group | {"params": [p for p in group["params"] if (p in pretrained) == inside], "lr": rate}
            for group in super().parameter_groups()
            for inside, rate in rates.items()
        ]

    def save(self, folder: Path) -> None:
        self.network.save(folder)

    def facts(self) -> dict[str, JsonValue]:
        facts: dict[str, JsonValue] = {
            "parameters": sum(parameter.numel() for parameter in self.parameters()),
            "sharpness": self.network.design.sharpness,
            **self.task.training.model_dump(include={"epochs", "batch_size", "learning_rate"}),
        }
        if isinstance(self.network.text, EncoderReader):
            facts |= {
                "base_model_revision": self.network.text.revision(),
                "truncated_rows": self.truncated[0],
            }
        return facts


def _text_reader(task: Task[SupervisedTraining], rows: Sequence[Row]) -> NgramReader | EncoderReader | None:
    training, requests = task.training, texts(task, rows)
    if not any(requests):
        if task.base_model or not task.features:
            raise refuse(
                f"no training row has text in '{task.request_field}'",
                fix="Set dataset.request_field or, with no base_model, dataset.features.",
            )
        return None
    if not task.base_model:
        return NgramReader(Ngrams.of(requests, training.max_ngrams), training.hidden_size)
    reader = EncoderReader(task.base_model, training.max_input_tokens)
    if training.grad_checkpointing:
        if not reader.model.supports_gradient_checkpointing:
            raise refuse(
                "this encoder cannot recompute activations", fix="Set training.grad_checkpointing=false."
            )
        reader.model.gradient_checkpointing_enable({"use_reentrant": False})
    return reader
