"""A folder plugin with all that makes training hard to repeat: dropout, noise, a buffer, a frozen layer."""

import os
import random
import signal

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn

from maatml.engine.learner import Learner
from maatml.registry import Training, log, register_architecture


class ToyTraining(Training):
    noisy: bool = True
    fault: str | None = None


@register_architecture("toy", kind="regression", training=ToyTraining)
class Toy(Learner):
    """A row's loss counts `units` times, as a language model's counts once for each target token."""

    batches = 0

    def __init__(self, task, rows):
        super().__init__(task)
        self.frozen = nn.Linear(1, 8).requires_grad_(False)
        self.dropout = nn.Dropout(0.5 if task.training.noisy else 0)
        self.head = nn.Linear(8, 1)
        self.register_buffer("seen", torch.zeros(()))
        self.eval()  # As a pretrained model arrives.
        self.modes = set()
        log.warning("built the toy")

    def collate(self, encoded, indices):
        return torch.tensor([[encoded[index][field] for field in ("x", "y", "units")] for index in indices])

    def weight(self, encoded, indices):
        return sum(encoded[index]["units"] for index in indices)

    def loss(self, batch):
        x, y, units = batch.T
        self.modes.add((torch.is_grad_enabled(), self.dropout.training))
        if self.training:
            self.batches += 1
            self._misbehave()
            if self.task.training.noisy:
                x = x + random.random() / 10 + np.random.rand() / 10
                self.seen += 1
        errors = self.head(self.dropout(self.frozen(x[:, None])))[:, 0] - y
        return (errors**2 * units).sum() / units.sum()

    def _misbehave(self):
        fault = self.task.training.fault
        if self.batches < 8 or self.global_rank < self.trainer.world_size - 1:
            return
        if fault:
            os.kill(os.getpid(), getattr(signal, fault))

    def save(self, folder):
        save_file(self.state_dict(), folder / "toy.safetensors")

    def save_final(self, folder):
        self.save(folder)
        (folder / "final.json").write_text("{}")

    def facts(self):
        return {"batches": self.batches, "modes": sorted(self.modes)}
