"""A pretrained model and its tokenizer, from the hub or a folder. Only safetensors are read, and no code.

Importing this does not import transformers, which only the `hf` extra brings.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from logging import ERROR
from pathlib import Path
from typing import Any, Self

import torch

from maatml.digests import digest_folder
from maatml.errors import Refusal, refuse


@dataclass(frozen=True)
class Source:
    name: str
    revision: str | None = None

    @classmethod
    def pinned(cls, name: str, revision: str | None = None) -> Self:
        """The model at the hub's commit or, for a folder, with the hash of its files."""
        from transformers.utils.hub import cached_file

        if Path(name).is_dir():
            return cls(name, digest_folder(Path(name)))
        if Path(name).is_absolute() or name.startswith((".", "~")):
            raise cls(name)._unusable("there is no such folder")
        with cls(name)._reading():
            # The hub's cache keeps each file under its commit.
            return cls(name, Path(str(cached_file(name, "config.json", revision=revision))).parent.name)

    @property
    def is_local(self) -> bool:
        return Path(self.name).is_dir()

    def config(self) -> Any:
        from transformers import AutoConfig

        with self._reading() as options:
            return AutoConfig.from_pretrained(self.name, **options)

    def tokenizer(self, model: Any) -> Any:
        """The tokenizer, which must fit `model`."""
        from transformers import AutoTokenizer

        with self._reading() as options:
            tokenizer = AutoTokenizer.from_pretrained(self.name, **options)
        # transformers makes up an empty tokenizer for a folder that lacks one.
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise self._unusable("it has no tokenizer")
        # Some published tokenizers add a few tokens that their model lacks, so those are not counted.
        known = getattr(model.config.get_text_config(), "vocab_size", None)
        if known and tokenizer.vocab_size - len(tokenizer.added_tokens_decoder) > known:
            raise self._unusable(f"its tokenizer has {len(tokenizer):,} tokens, and its weights {known:,}")
        return tokenizer

    def model(self, kind: Any, dtype: torch.dtype, unused: tuple[str, ...] = ()) -> Any:
        """As `kind`, an Auto class of transformers. It may lack weights whose names start as in `unused`."""
        how = {"use_safetensors": True, "output_loading_info": True, "ignore_mismatched_sizes": True}
        with self._reading() as options:
            model, found = kind.from_pretrained(self.name, dtype=dtype, **how, **options)
        # transformers has put random weights in the place of these.
        if missing := [name for name in found["missing_keys"] if not name.startswith(unused)]:
            raise self._unusable(f"it has no weights for {min(missing)}")
        if misshapen := [name for name, *_ in found["mismatched_keys"]]:
            raise self._unusable(f"{min(misshapen)} is not of the size that its config.json gives")
        return model

    @contextmanager
    def _reading(self) -> Iterator[dict[str, Any]]:
        try:
            with hushed():
                yield {"revision": None if self.is_local else self.revision, "trust_remote_code": False}
        except Exception as error:  # A damaged file may fail in any way: tokenizers raises a bare Exception.
            cause = str(error).strip().partition("\n")[0]
            is_worded = cause and not isinstance(error, LookupError)
            raise self._unusable(cause if is_worded else repr(error)) from error

    def _unusable(self, cause: str) -> Refusal:
        fix = "base_model is a hub name or a folder, with safetensors weights and a tokenizer."
        return refuse(f"cannot load '{self.name}': {cause}", fix=fix)


def recompute_activations(model: Any) -> None:
    if not model.supports_gradient_checkpointing:
        raise refuse("this model cannot recompute activations", fix="Set training.grad_checkpointing=false.")
    # transformers 5 renamed it on the way.
    enable = getattr(model, "activation_checkpointing_enable", model.gradient_checkpointing_enable)
    enable({"use_reentrant": False})


@contextmanager
def hushed() -> Iterator[None]:
    """Without the progress bars and advice that transformers prints."""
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
