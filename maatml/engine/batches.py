"""The batches that one process trains and validates on."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from maatml.cells import Row
from maatml.engine.learner import Learner
from maatml.engine.schedule import Schedule

_SAMPLE_BATCHES = 32


def seed_generators(device: torch.device, *entropy: int) -> None:
    """Seed `random`, NumPy and torch. It runs before every batch, where `torch.manual_seed` is too slow."""
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


@dataclass(frozen=True)
class TrainBatches:
    """The rest of the run as one pass, in `grad_accum` batches a step, each with its loss's scale."""

    learner: Learner
    encoded: Any
    schedule: Schedule
    done: int
    rank: int

    # Without a length Lightning would fetch ahead, and seed the next batch before running this one.
    def __len__(self) -> int:
        return (self.schedule.steps - self.done) * self.schedule.training.grad_accum

    def __iter__(self) -> Iterator[tuple[Any, float]]:
        learner, training, devices = self.learner, self.schedule.training, self.schedule.devices
        count = training.grad_accum * devices
        for step, rows in self.schedule.draws(self.done, learner.lengths(self.encoded)):
            parts = [part.tolist() for part in np.array_split(rows, count)]
            weights = [learner.weight(self.encoded, part) if part else 0.0 for part in parts]
            for place in range(self.rank, count, devices):
                seed_generators(learner.device, training.seed, step, place + 1)
                # Every process must run every batch, so one that has no rows repeats some at no weight.
                batch = learner.collate(self.encoded, parts[place] or parts[0])
                # Lightning and DDP average over batches; the scale makes that an average over units.
                yield batch, count * weights[place] / (sum(weights) or 1.0)


class ValBatches:
    def __init__(self, learner: Learner, rows: Sequence[Row]) -> None:
        self.learner = learner
        self.encoded = learner.encode(rows) if rows else None
        lengths = learner.lengths(self.encoded) if rows else None
        order = list(range(len(rows))) if lengths is None else np.argsort(lengths, kind="stable").tolist()
        size = learner.task.training.batch_size
        self.parts: list[list[int]] = [order[first : first + size] for first in range(0, len(rows), size)]

    def sample(self) -> Iterator[Any]:
        """Batches from all over val, few enough that a checkpoint stays cheap."""
        return map(self._batch, self.parts[:: math.ceil(len(self.parts) / _SAMPLE_BATCHES)])

    def loss(self) -> float | None:
        """The mean loss. Processes share the batches out unpadded, so each row counts once."""
        learner, trainer = self.learner, self.learner.trainer
        sums = torch.zeros(2, device=learner.device)
        for part in self.parts[trainer.global_rank :: trainer.world_size]:
            if weight := learner.weight(self.encoded, part):
                sums[0] += learner.loss(self._batch(part)).float() * weight
                sums[1] += weight
        total, units = trainer.strategy.reduce(sums, reduce_op="sum").tolist()
        return float(total / units) if units else None

    def _batch(self, part: list[int]) -> Any:
        learner = self.learner
        return learner.transfer_batch_to_device(learner.collate(self.encoded, part), learner.device, 0)
