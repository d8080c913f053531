"""What happens at each step. All of it follows from the step's number, so a resumed run is exact."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from maatml.task import Training

Indices = NDArray[np.int64]

# Rows are sorted by length within pools of this many steps: little padding, and still well mixed.
_STEPS_PER_POOL = 16


@dataclass(frozen=True)
class Schedule:
    """Steps count from 1."""

    training: Training
    rows: int
    devices: int = 1

    @cached_property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.rows / (self.training.batch_size * self.training.grad_accum * self.devices))

    @cached_property
    def steps(self) -> int:
        epochs = Fraction(str(self.training.epochs))  # As floats, 1.1 epochs of 100 steps are 111.
        return self.training.max_steps or math.ceil(epochs * self.steps_per_epoch)

    def rate(self, step: int) -> float:
        """The share of the peak learning rate. No step is wasted at zero."""
        warmup = round(self.training.warmup_ratio * self.steps)
        return step / (warmup + 1) if step <= warmup else (self.steps - step + 1) / (self.steps - warmup)

    def saves(self, step: int) -> bool:
        if step == self.steps:
            return False
        if self.training.save_steps:
            return step % self.training.save_steps == 0
        parts = self.training.keep_checkpoints + 1
        return step * parts // self.steps > (step - 1) * parts // self.steps

    def validates(self, step: int) -> bool:
        if every := self.training.eval_steps:
            return step == self.steps or step % every == 0
        # Within the first epoch the training loss is itself a loss on unseen rows.
        return step == self.steps or (step >= self.steps_per_epoch and self.saves(step))

    def logs(self, step: int) -> bool:
        return step % self.training.logging_steps == 0 or self.saves(step) or self.validates(step)

    def draws(self, done: int, lengths: Sequence[int] | None) -> Iterator[tuple[int, Indices]]:
        """Each step after `done`, with its rows. An epoch takes every row once."""
        epoch: list[Indices] = []
        for step in range(done + 1, self.steps + 1):
            number, place = divmod(step - 1, self.steps_per_epoch)
            if place == 0 or not epoch:
                epoch = self._deal(number, lengths)
            yield step, epoch[place]

    def _deal(self, epoch: int, lengths: Sequence[int] | None) -> list[Indices]:
        random = np.random.default_rng([self.training.seed, epoch])
        # Even steps, because a last step of one row would weigh as much as a full one.
        steps = np.array_split(random.permutation(self.rows), self.steps_per_epoch)
        if lengths is None:
            return steps
        length = np.asarray(lengths)
        for first in range(0, len(steps), _STEPS_PER_POOL):
            pool = steps[first : first + _STEPS_PER_POOL]
            rows = np.concatenate(pool)
            ordered = rows[np.argsort(length[rows], kind="stable")]
            steps[first : first + _STEPS_PER_POOL] = np.array_split(ordered, len(pool))
        return [steps[place] for place in random.permutation(len(steps))]
