"""The predictors of both families. Importing this does not import torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from maatml.registry import Decoding, Predictions, Predictor, Row
from maatml_language.settings import require_hf

if TYPE_CHECKING:
    from maatml_language.writer import Writer


class CausalPredictor(Predictor):
    chunk_rows = 256
    encoder_decoder: ClassVar[bool] = False
    writer: "Writer | None" = None

    def load(self, weights: Path, device: str) -> None:
        require_hf()
        from maatml_language.writer import Writer

        if not (self.writer and self.writer.take_up(weights)):
            self.writer = None  # Or two models would be in memory at once.
            self.writer = Writer(self.task, weights, device, encoder_decoder=self.encoder_decoder)

    def predict(self, rows: Sequence[Row], decoding: Decoding) -> Predictions:
        assert self.writer is not None
        return self.writer.answer(rows, decoding.batch_size)


class Seq2SeqPredictor(CausalPredictor):
    encoder_decoder = True
