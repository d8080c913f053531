"""A small convolutional network that scores each sample of a signal."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from maatml.engine.learner import Learner
from maatml.registry import Row, Task

WEIGHTS = "model.safetensors"
PEAK_WIDTH = 9


def standardised(signal: Sequence[float]) -> Tensor:
    """In robust units, so that one network serves quiet cameras and busy ones."""
    centred = torch.tensor(signal, dtype=torch.float32)
    centred -= centred.median()
    return torch.asinh(centred / (centred.abs().median() + 0.1 * centred.abs().mean() + 1e-6))


class Detector(nn.Sequential):
    def __init__(self, channels: int) -> None:
        super().__init__(
            nn.Conv1d(1, channels, 7, padding=3), nn.GELU(), nn.Conv1d(channels, 1, 7, padding=3)
        )

    @classmethod
    def load(cls, folder: Path, channels: int, device: str) -> Self:
        detector = cls(channels)
        detector.load_state_dict(load_file(folder / WEIGHTS))
        return detector.to(device).eval()

    def peaks(self, signal: Sequence[float]) -> list[dict[str, float]]:
        """Each sample that scores highest among its neighbours."""
        scores = self(standardised(signal)[None].to(next(self.parameters()).device)).sigmoid()
        best = F.max_pool1d(scores, PEAK_WIDTH, 1, PEAK_WIDTH // 2, return_indices=True)[1][0].tolist()
        values = scores[0].tolist()
        return [{"at": at, "score": round(values[at], 4)} for at, peak in enumerate(best) if at == peak]


class DetectorLearner(Learner):
    def __init__(self, task: Task[Any]) -> None:
        super().__init__(task)
        self.detector = Detector(task.training.channels)

    def encode(self, rows: Sequence[Row]) -> list[Tensor]:
        """For each sample: its value, whether it is in an event, and a 1 that padding will lack."""
        encoded = []
        for row in rows:
            values = standardised(row["signal"])
            in_event = torch.zeros_like(values)
            for first, last in row["events"]:
                in_event[first : last + 1] = 1
            encoded.append(torch.stack([values, in_event, torch.ones_like(values)], dim=1))
        return encoded

    def collate(self, encoded: list[Tensor], indices: Sequence[int]) -> Tensor:
        return pad_sequence([encoded[index] for index in indices], batch_first=True)

    def loss(self, batch: Tensor) -> Tensor:
        values, in_event, present = batch.unbind(dim=2)
        return F.binary_cross_entropy_with_logits(self.detector(values[:, None])[:, 0], in_event, present)

    def save(self, folder: Path) -> None:
        save_file(self.detector.state_dict(), folder / WEIGHTS)
