"""A model and its tokenizer, from the hub or a folder. Only safetensors are read, and no code."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from logging import ERROR
from pathlib import Path
from typing import Any, Self

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.utils import logging
from transformers.utils.hub import cached_file

from maatml.registry import digest_folder, refuse

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Source:
    name: str
    revision: str | None = None

    @classmethod
    def pinned(cls, name: str | None, revision: str | None) -> Self:
        """The model at the hub's commit or, for a folder, with the hash of its files."""
        if name is None:
            raise refuse("this architecture fine-tunes a pretrained model", fix="Set base_model.")
        if Path(name).is_dir():
            return cls(name, digest_folder(Path(name)))
        with cls(name)._reading():
            # The hub's cache keeps each file under its commit.
            return cls(name, Path(str(cached_file(name, "config.json", revision=revision))).parent.name)

    @property
    def is_local(self) -> bool:
        return Path(self.name).is_dir()

    def tokenizer(self) -> Any:
        with self._reading() as options:
            return AutoTokenizer.from_pretrained(self.name, **options)

    def model(self, dtype: torch.dtype, *, encoder_decoder: bool) -> Any:
        with self._reading() as options:
            if AutoConfig.from_pretrained(self.name, **options).is_encoder_decoder != encoder_decoder:
                raise refuse(
                    f"'{self.name}' is {'not ' * encoder_decoder}an encoder-decoder",
                    fix=f"Use `architecture: {'causal_sft' if encoder_decoder else 'seq2seq'}`.",
                )
            kind: Any = AutoModelForSeq2SeqLM if encoder_decoder else AutoModelForCausalLM
            model, found = kind.from_pretrained(
                self.name, dtype=dtype, use_safetensors=True, output_loading_info=True, **options
            )
        if missing := found["missing_keys"]:
            raise refuse(
                f"'{self.name}' has no weights for {min(missing)}", fix="Name a model that generates text."
            )
        return model

    @contextmanager
    def _reading(self) -> Iterator[dict[str, Any]]:
        try:
            with hushed():
                yield {"revision": None if self.is_local else self.revision, "trust_remote_code": False}
        except (OSError, ValueError) as error:
            raise refuse(
                f"cannot load '{self.name}': {str(error).strip().partition(chr(10))[0]}",
                fix="base_model is a hub name or a folder, with safetensors weights and a tokenizer.",
            ) from error


@contextmanager
def hushed() -> Iterator[None]:
    """Without the progress bars and advice that transformers prints."""
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(ERROR)
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()  # type: ignore[no-untyped-call]
