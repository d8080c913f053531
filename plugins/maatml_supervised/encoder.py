"""Text read by a pretrained encoder, as the mean of its last layer over the tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from maatml.engine.pretrained import Source, hushed, recompute_activations
from maatml.registry import refuse, require_extra
from maatml_supervised.bags import Array

_FOLDER = "encoder"
_CHUNK_ROWS = 2048


@dataclass(frozen=True)
class Tokens:
    rows: list[Array]
    truncated: list[bool]
    padding: int

    def take(self, rows: Array) -> tuple[Tensor, Tensor]:
        taken = [torch.from_numpy(self.rows[row]) for row in rows]
        ids = pad_sequence(taken, batch_first=True, padding_value=self.padding).long()
        return ids, (torch.arange(ids.shape[1]) < torch.tensor([len(row) for row in taken])[:, None]).long()


class EncoderReader(nn.Module):
    def __init__(self, source: Source, max_tokens: int) -> None:
        from transformers import AutoModel

        super().__init__()
        if source.config().is_encoder_decoder:
            fix = "Name an encoder, or use `architecture: seq2seq`."
            raise refuse(f"'{source.name}' has a decoder", fix=fix)
        self.source = source
        self.model = source.model(AutoModel, torch.float32, unused=("pooler.",))
        self.tokenizer = source.tokenizer(self.model)
        self.width = int(self.model.config.hidden_size)
        positions = getattr(self.model.config, "max_position_embeddings", None) or max_tokens
        # RoBERTa and its kin number their positions from after the padding id.
        skipped = getattr(getattr(self.model, "embeddings", None), "padding_idx", -1) + 1
        self.max_tokens = min(max_tokens, self.tokenizer.model_max_length, positions - skipped)
        if self.max_tokens <= self.tokenizer.num_special_tokens_to_add():
            raise refuse(
                f"{max_tokens} tokens leave no room for text", fix="Raise training.max_input_tokens."
            )

    @classmethod
    def pretrained(cls, name: str, max_tokens: int) -> "EncoderReader":
        _require_hf()
        return cls(Source.pinned(name), max_tokens)

    @classmethod
    def load(cls, folder: Path, max_tokens: int) -> "EncoderReader":
        _require_hf()
        return cls(Source(str(folder / _FOLDER)), max_tokens)

    def save(self, folder: Path) -> None:
        with hushed():
            self.model.save_pretrained(folder / _FOLDER)
            self.tokenizer.save_pretrained(folder / _FOLDER)

    def recompute_activations(self) -> None:
        self.model.config.use_cache = False
        recompute_activations(self.model)

    def encode(self, texts: Sequence[str]) -> Tokens:
        padding = self.tokenizer.pad_token_id or 0
        tokens = Tokens([], [], padding)
        for first in range(0, len(texts), _CHUNK_ROWS):
            chunk = list(texts[first : first + _CHUNK_ROWS])
            for text, ids in zip(chunk, self._ids(chunk, self.max_tokens + 1), strict=True):
                tokens.truncated.append(len(ids) > self.max_tokens)
                kept = self._ids([text], self.max_tokens)[0] if tokens.truncated[-1] else ids
                tokens.rows.append(np.array(kept or [padding], np.int32))
        return tokens

    def _ids(self, texts: list[str], limit: int) -> Any:
        return self.tokenizer(texts, truncation=True, max_length=limit)["input_ids"]

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        states: Tensor = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def _require_hf() -> None:
    require_extra("hf", ["transformers"], "a pretrained encoder")
