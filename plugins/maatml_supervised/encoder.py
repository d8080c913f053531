"""Text read by a pretrained encoder, as the mean of its last layer over the tokens."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from logging import ERROR
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from maatml.registry import Refusal, digest_folder, refuse, require_extra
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
    def __init__(self, source: str, max_tokens: int) -> None:
        super().__init__()
        require_extra("hf", ["transformers"], "a pretrained encoder")
        self.source = source
        self.tokenizer, self.model = _load(source)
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
    def load(cls, folder: Path, max_tokens: int) -> "EncoderReader":
        return cls(str(folder / _FOLDER), max_tokens)

    def save(self, folder: Path) -> None:
        with _hushed():
            self.model.save_pretrained(folder / _FOLDER)
            self.tokenizer.save_pretrained(folder / _FOLDER)

    def recompute_activations(self) -> None:
        if not self.model.supports_gradient_checkpointing:
            raise refuse(
                "this encoder cannot recompute activations", fix="Set training.grad_checkpointing=false."
            )
        self.model.config.use_cache = False
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # Its new name is too new.
            self.model.gradient_checkpointing_enable({"use_reentrant": False})

    def revision(self) -> str | None:
        """The hub's commit or, for a local folder, the hash of its files."""
        from huggingface_hub import try_to_load_from_cache

        if Path(self.source).is_dir():
            return digest_folder(Path(self.source))
        config = try_to_load_from_cache(self.source, "config.json")
        return Path(config).parent.name if isinstance(config, str) else None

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


def _load(source: str) -> tuple[Any, Any]:
    from transformers import AutoModel, AutoTokenizer

    def unusable(cause: str) -> Refusal:
        fix = "base_model is a hub name or a local folder, with safetensors weights and a tokenizer."
        return refuse(f"cannot load the encoder '{source}': {cause}", fix=fix)

    try:
        with _hushed():
            tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            model, loading = AutoModel.from_pretrained(
                source,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
    except (OSError, ValueError, SafetensorError) as error:
        raise unusable(str(error).partition("\n")[0]) from error
    # transformers makes up an empty tokenizer, and random weights, for what a folder lacks.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise unusable("it has no tokenizer")
    if missing := sorted(name for name in loading["missing_keys"] if not name.startswith("pooler.")):
        raise unusable(f"it has no weights for {missing[0]}")
    if model.config.is_encoder_decoder:
        raise refuse(f"'{source}' has a decoder", fix="Name an encoder, or use `architecture: seq2seq`.")
    return tokenizer, model


@contextmanager
def _hushed() -> Iterator[None]:
    """Without the progress bars, and the reports of unused heads, that transformers prints."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(ERROR)
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()  # type: ignore[no-untyped-call]
