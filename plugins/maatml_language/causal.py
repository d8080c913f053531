"""`causal_sft`: the next-token loss on the answer alone."""

from collections.abc import Sequence

import torch
from pydantic import JsonValue
from torch import Tensor

from maatml.registry import Row
from maatml_language.decoder import Decoder, Example
from maatml_language.fused import cross_entropy
from maatml_language.learner import LanguageLearner


class CausalLearner(LanguageLearner):
    encoder_decoder = False

    def suit(self, rows: Sequence[Row]) -> None:
        self.decoder = Decoder(self.model, fast=self.task.training.fast_paths)

    def lengths(self, encoded: list[Example]) -> Sequence[int] | None:
        """Packed rows waste nothing on padding, so they are drawn at random."""
        lengths = super().lengths(encoded) or ()
        return None if max(lengths) <= self.decoder.reach else lengths

    def loss(self, batch: list[Example]) -> Tensor:
        labels = torch.tensor([token for example in batch for token in example.answer], device=self.device)
        return cross_entropy(self.decoder.logits(batch), labels)

    def facts(self) -> dict[str, JsonValue]:
        return super().facts() | {"packed_up_to": min(self.decoder.reach, self._positions)}
