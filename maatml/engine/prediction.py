"""Prediction through Lightning, a chunk at a time, on one process so that each row is answered once."""

from collections.abc import Callable, Sequence
from pathlib import Path
from weakref import proxy

import torch
from lightning.pytorch import LightningModule

from maatml.cells import Row
from maatml.engine.devices import choose_devices
from maatml.engine.leftovers import clear_leftovers
from maatml.engine.products import fast_products
from maatml.engine.quiet import quiet_trainer
from maatml.plan.execution import Trainer
from maatml.progress import track
from maatml.registry import Decoding, Predictions, Predictor


class _Answering(LightningModule):
    def __init__(self, answer: Callable[[int], None]) -> None:
        super().__init__()
        self.answer = proxy(answer)  # Or the Trainer, which outlives its work, would keep the model.

    def predict_step(self, first_row: int) -> None:
        self.answer(first_row)


def predict(
    predictor: Predictor,
    weights: Path,
    rows: Sequence[Row],
    decoding: Decoding,
    device: str,
    keep: Callable[[Predictions], None],
) -> None:
    """Load `weights`, then hand `keep` the Predictions of each chunk of `rows`, in order."""
    devices = choose_devices(Trainer(device=device))
    clear_leftovers()
    with fast_products(devices[0]):
        predictor.load(weights, str(devices[0]))
        if rows:
            _answer(predictor, rows, decoding, devices, keep)


def _answer(
    predictor: Predictor,
    rows: Sequence[Row],
    decoding: Decoding,
    devices: Sequence[torch.device],
    keep: Callable[[Predictions], None],
) -> None:
    with track("Predicting", len(rows)) as advance, quiet_trainer(devices) as trainer:

        def answer(first: int) -> None:
            chunk = rows[first : first + predictor.chunk_rows]
            keep(predictor.predict(chunk, decoding))
            advance(len(chunk))

        # Lightning gets positions: given rows, it would copy each one in search of tensors to move.
        trainer.predict(
            _Answering(answer), range(0, len(rows), predictor.chunk_rows), return_predictions=False
        )
