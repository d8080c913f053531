"""Rows laid end to end, with their shared prefix once. Only attention needs to know where each one is."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

ATTENTION = "maatml_sdpa"

Tokens = list[int]


class Layout(Protocol):
    def attend(self, layer: nn.Module, states: Sequence[Tensor], scale: float, dropout: float) -> Tensor:
        """Attention over the queries, keys and values in `states`, each as (token, head, feature)."""


def _attention(
    layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, *mask: Any, **options: Any
) -> tuple[Tensor, None]:
    layout: Layout | None = options.pop("layout", None)
    if layout is None:
        return sdpa_attention_forward(layer, query, key, value, *mask, **options)
    if any(options.get(extra) is not None for extra in ("softcap", "s_aux", "position_bias")):
        raise NotImplementedError("attention with capped scores, sinks or a bias")
    states = [state.squeeze(0).transpose(0, 1) for state in (query, key, value)]
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    return layout.attend(layer, states, scale, options.get("dropout", 0.0))[None], None


AttentionInterface.register(ATTENTION, _attention)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)


def packed_logits(model: Any, ids: Tensor, positions: Tensor, wanted: Tensor, layout: Layout) -> Tensor:
    """The logits after the tokens that `wanted` indexes."""
    logits: Tensor = model(
        input_ids=ids[None],
        position_ids=positions[None],
        # Given four dimensions, transformers builds no mask of its own.
        attention_mask=ids.new_ones((1, 1, 1, 1), dtype=torch.bool),
        use_cache=False,
        logits_to_keep=wanted,
        layout=layout,
        wanted=wanted,  # For the last layer, which does not get `logits_to_keep`.
    ).logits
    return logits.squeeze(0)


def shared_length(prompts: Sequence[Tokens]) -> int:
    """How many tokens all prompts begin with. Each keeps its last, whose logits start its answer."""
    return min(agreeing(min(prompts), max(prompts)), min(map(len, prompts)) - 1)


def agreeing(one: Tokens, other: Tokens) -> int:
    """How many tokens both begin with."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (left, right) in pairs if left != right), min(len(one), len(other)))


class Grid:
    """Ragged rows that stand end to end, seen as a rectangle."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        counts = torch.tensor(lengths)
        self.rows, self.width = len(lengths), max(lengths)
        filled = (torch.arange(self.width) < counts[:, None]).flatten()
        self.cells = filled.nonzero().squeeze(1).to(device)
        # A spare cell repeats a token. It stands after all of its row, so nothing attends to it.
        self._tokens = (filled.cumsum(0) - 1).clamp(min=0).to(device)
        self._indices: dict[int, tuple[Tensor, Tensor]] = {}

    def spread(self, states: Tensor, key_heads: int) -> Tensor:
        """From (token, head, feature) to (row, key head, column, feature).

        The heads that share a key head count as further columns.
        """
        cells = states.reshape(len(states) * key_heads, -1).index_select(0, self._moves(key_heads)[0])
        return cells.view(self.rows, key_heads, -1, states.shape[-1])

    def spread_after(self, prefix: Tensor, own: Tensor) -> Tensor:
        """Keys or values, with those of `prefix` before each row's."""
        shared = prefix.transpose(0, 1).expand(self.rows, -1, -1, -1)
        return torch.cat([shared, self.spread(own, own.shape[1])], 2)

    def collect(self, attended: Tensor) -> Tensor:
        """The inverse of `spread`."""
        rows, key_heads, _, features = attended.shape
        cells = attended.reshape(rows * key_heads * self.width, -1)
        return cells.index_select(0, self._moves(key_heads)[1]).view(len(self.cells), -1, features)

    def mask(self, shared: int, queries: Tensor) -> Tensor:
        """To add to the scores of spread queries, against `shared` keys and then their own row's."""
        future = queries.new_full((self.width, shared + self.width), -torch.inf).triu(shared + 1)
        return future.repeat_interleave(queries.shape[2] // self.width, 0)

    def _moves(self, heads: int) -> tuple[Tensor, Tensor]:
        """Where each (row, head, column) is found among the tokens, and each (token, head) in the grid."""
        if heads not in self._indices:
            head = torch.arange(heads, device=self.cells.device)[:, None]
            back = (self.cells // self.width * heads + head) * self.width + self.cells % self.width
            there = self._tokens.view(self.rows, 1, self.width) * heads + head
            self._indices[heads] = there.flatten(), back.T.flatten()
        return self._indices[heads]
