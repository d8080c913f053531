"""The callback that takes a learner through its schedule: rates, losses, checkpoints, final weights."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer

from maatml.engine import checkpoints
from maatml.engine.batches import ValBatches
from maatml.engine.job import Point
from maatml.engine.learner import Learner
from maatml.engine.loggers import log_point
from maatml.engine.schedule import Schedule
from maatml.errors import Refusal, refuse
from maatml.progress import Advance


@dataclass(eq=False)
class Course(Callback):
    learner: Learner
    schedule: Schedule
    val: ValBatches
    directory: Path
    start: checkpoints.Progress
    advance: Advance
    history: list[Point] = field(default_factory=list)

    def on_train_start(self, trainer: Trainer, _module: object) -> None:
        self._step = self.start.step + 1
        self._peaks = [group["lr"] for group in trainer.optimizers[0].param_groups]
        self._loss = torch.zeros((), device=self.learner.device)
        if self.start.step:
            checkpoints.restore(self.learner, self.directory, self.start)
        for point in self.start.history:
            self._record(point)
        self.advance(self.start.step)

    def on_before_optimizer_step(self, _trainer: Trainer, _module: object, optimizer: Any) -> None:
        for group, peak in zip(optimizer.param_groups, self._peaks, strict=True):
            group["lr"] = peak * self.schedule.rate(self._step)

    def on_train_batch_end(
        self, trainer: Trainer, _module: object, outputs: Any, _batch: Any, index: int
    ) -> None:
        self._loss += outputs["loss"]
        if (index + 1) % self.schedule.training.grad_accum:
            return
        if self.schedule.logs(self._step):
            self._measure(trainer)
        if self.schedule.saves(self._step) and trainer.is_global_zero:
            self._ready_to_save()
            progress = self.start.model_copy(update={"step": self._step, "history": tuple(self.history)})
            checkpoints.write_checkpoint(self.learner, self.directory, progress)
        self._step += 1
        self.advance(1)

    def on_train_end(self, trainer: Trainer, _module: object) -> None:
        if self._step <= self.schedule.steps:
            raise refuse(f"the learner stopped training after {self._step - 1:,} steps")
        if trainer.is_global_zero:
            self._ready_to_save()
            with checkpoints.staged_weights(self.directory / checkpoints.MODEL) as draft:
                self.learner.save_final(draft)
            checkpoints.prune(self.directory, self.schedule.training.keep_checkpoints)

    def _measure(self, trainer: Trainer) -> None:
        since = self.history[-1][0] if self.history else 0
        train_loss = float(trainer.strategy.reduce(self._loss, reduce_op="mean")) / (self._step - since)
        self._loss.zero_()
        if not math.isfinite(train_loss):
            raise self._diverged("the training loss is")
        val_loss = None
        if self.schedule.validates(self._step):
            with self._evaluating():
                val_loss = self.val.loss()
        defined = val_loss is not None and math.isfinite(val_loss)
        self._record((self._step, train_loss, val_loss if defined else None))

    def _record(self, point: Point) -> None:
        self.history.append(point)
        for logger in self.learner.trainer.loggers:
            log_point(logger, point)

    def _ready_to_save(self) -> None:
        # The loss comes before the update, so it cannot show that the last update went wrong.
        if not all(
            weights.isfinite().all() for weights in self.learner.parameters() if weights.requires_grad
        ):
            raise self._diverged("the weights are")
        if self.val.parts:
            with self._evaluating():
                self.learner.calibrate(self.val.sample())

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        modes = [(module, module.training) for module in self.learner.modules()]
        self.learner.eval()
        with torch.no_grad(), self.learner.trainer.precision_plugin.forward_context():
            yield
        for module, mode in modes:
            module.training = mode

    def _diverged(self, what: str) -> Refusal:
        training = self.schedule.training
        precision = ", or use training.precision=bf16" if training.precision == "fp16" else ""
        return refuse(
            f"training diverged: {what} no longer finite by step {min(self._step, self.schedule.steps):,}",
            fix=f"Lower training.learning_rate from {training.learning_rate:g}{precision}.",
        )
