"""A causal model's logits at the answers, packed where that is exact and padded where it is not."""

import sys
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from maatml.engine.pretrained import hushed
from maatml_language.attention import ATTENTION, Tokens, packed_logits, shared_length
from maatml_language.layers import fuse_layers
from maatml_language.packs import Pack

_KINDS_OF_LAYER = {"full_attention", "sliding_attention"}


class Example(NamedTuple):
    prompt: Tokens
    answer: Tokens

    @property
    def inputs(self) -> Tokens:
        return self.prompt + self.answer[:-1]


def padded(
    rows: Sequence[Tokens], value: int, device: torch.device, side: str = "right"
) -> dict[str, Tensor]:
    ids = [torch.tensor(row) for row in rows]
    return {
        "input_ids": pad_sequence(ids, True, value, side).to(device),
        "attention_mask": pad_sequence(list(map(torch.ones_like, ids)), True, 0, side).to(device),
    }


class Decoder:
    def __init__(self, model: Any, *, fast: bool) -> None:
        self.model = model
        self.reach = 0
        """The longest row that may be packed."""
        self.cache_bytes = 0
        """What the keys and values of one token take."""
        config = model.config.get_text_config()
        window = getattr(config, "sliding_window", None)
        stretch = _stretches_from(config)
        if fast and self._packs_exactly(config, min(window or 8, stretch or 8, 8)):
            self.reach = min(window or sys.maxsize, stretch or sys.maxsize)
        self.ignores_padding = bool(self.reach) and not stretch
        """Whether a row is known to come out the same beside longer ones."""

    def logits(self, examples: Sequence[Example]) -> Tensor:
        """A row for each token of each answer, in order."""
        fits = all(len(prompt) + len(answer) <= self.reach for prompt, answer in examples)
        return self._packed(examples, Pack) if fits else self._padded(examples)

    def _padded(self, examples: Sequence[Example]) -> Tensor:
        batch = padded([example.inputs for example in examples], 0, self.model.device)
        starts = torch.tensor([[len(example.prompt) - 1] for example in examples], device=self.model.device)
        filled = batch["attention_mask"].bool()
        logits: Tensor = self.model(**batch, use_cache=False).logits
        return logits[filled & (torch.arange(filled.shape[1], device=filled.device) >= starts)]

    def _packed(self, examples: Sequence[Example], layout: type[Pack]) -> Tensor:
        shared, device = shared_length([example.prompt for example in examples]), self.model.device
        rests = [example.inputs[shared:] for example in examples]
        positions, wanted = list(range(shared)), list[int]()
        for rest, example in zip(rests, examples, strict=True):
            positions += range(shared, shared + len(rest))
            wanted += range(len(positions) - len(example.answer), len(positions))
        ids = list(chain(examples[0].prompt[:shared], *rests))
        tokens, places, labelled = (torch.tensor(each, device=device) for each in (ids, positions, wanted))
        pack = layout(shared, list(map(len, rests)), device)
        with pack.saving():
            return packed_logits(self.model, tokens, places, labelled, pack)

    def _packs_exactly(self, config: Any, length: int) -> bool:
        """Try it: every layer must attend through the layout, and the logits must be the padded ones."""
        model, layers = self.model, set(getattr(config, "layer_types", None) or ())
        if model.config._attn_implementation != "sdpa" or layers - _KINDS_OF_LAYER or length < 4:
            return False
        sizes: list[int] = []

        class Watched(Pack):
            def attend(self, layer: nn.Module, states: Sequence[Tensor], *how: float) -> Tensor:
                sizes.append(sum(state[0].nbytes for state in states[1:]))
                return super().attend(layer, states, *how)

        examples = [Example([5, 6, 7 + row], list(range(10 + row, 7 + length + row))) for row in range(3)]
        rounding = 1e-4 if model.dtype == torch.float32 else 0.08
        with torch.no_grad(), hushed():
            plain = self._padded(examples)
            try:
                model.set_attn_implementation(ATTENTION)
                fuse_layers(model)
                packed = self._packed(examples, Watched)
                # Another order rounds alike, so even in bf16 it shows a row that feels the one before it.
                moved = self._packed(examples[::-1], Pack)[: len(examples[-1].answer)]
                exact = _gap(packed, plain) < rounding and _gap(moved, packed[-len(moved) :]) < rounding / 10
            except Exception:  # A model that cannot take the layout may fail in any way.
                exact = False
            if not (exact and len(sizes) == config.num_hidden_layers):
                model.set_attn_implementation("sdpa")
                return False
        self.cache_bytes = sum(sizes)
        return True


def _gap(logits: Tensor, reference: Tensor) -> float:
    """Their difference against the spread of the reference. An offset means nothing to a softmax."""
    return float((logits.float() - reference.float()).std(-1).mean() / reference.float().std(-1).mean())


def _stretches_from(config: Any) -> int | None:
    """The length past which the model rescales all positions to suit the longest row of a batch."""
    rope = getattr(config, "rope_parameters", None) or {}
    for part in (rope, *rope.values()):
        if isinstance(part, dict) and part.get("rope_type") in ("dynamic", "longrope"):
            return int(part.get("original_max_position_embeddings") or config.max_position_embeddings)
    return None
