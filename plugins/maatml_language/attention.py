"""Rows laid end to end, with their shared prefix once. Only attention needs to know where each one is."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from maatml_language.remaking import remade

ATTENTION = "maatml_sdpa"

Tokens = list[int]


class Layout(Protocol):
    def attend(self, layer: nn.Module, states: Sequence[Tensor], scale: float, dropout: float) -> Tensor:
        """Attention over the queries, keys and values in `states`, each as (token, head, feature)."""


def _attention(
    layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, *mask: Any, **options: Any
) -> tuple[Tensor, None]:
    layout: Layout | None = options.pop("layout", None)
    count = options.pop("real_tokens", None)
    if layout is None:
        return sdpa_attention_forward(layer, query, key, value, *mask, **options)
    if any(options.get(extra) is not None for extra in ("softcap", "s_aux", "position_bias")):
        raise NotImplementedError("attention with capped scores, sinks or a bias")
    states = [state.squeeze(0).transpose(0, 1)[:count] for state in (query, key, value)]
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    attended = layout.attend(layer, states, scale, options.get("dropout", 0.0))
    return F.pad(attended, (0, 0, 0, 0, 0, query.shape[2] - count))[None], None


AttentionInterface.register(ATTENTION, _attention)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)


def packed_logits(model: Any, ids: Tensor, positions: Tensor, wanted: Tensor, layout: Layout) -> Tensor:
    """The logits after the tokens that `wanted` indexes."""
    logits: Tensor = model(
        input_ids=_rounded_up(ids)[None],
        position_ids=_rounded_up(positions)[None],
        # Given four dimensions, transformers builds no mask of its own.
        attention_mask=ids.new_ones((1, 1, 1, 1), dtype=torch.bool),
        use_cache=False,
        logits_to_keep=_rounded_up(wanted),
        real_tokens=len(ids),
        layout=layout,
    ).logits
    return logits.squeeze(0)[: len(wanted)]


def _rounded_up(tokens: Tensor) -> Tensor:
    """To one of a few lengths: each new one costs oneDNN its own kernels, and the heap its own gaps."""
    step = 1 << max(len(tokens).bit_length() - 4, 0)
    return F.pad(tokens, (0, -len(tokens) % step))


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
        self.tokens = (filled.cumsum(0) - 1).clamp(min=0).to(device)

    def spread(self, states: Tensor) -> Tensor:
        """From (token, head, feature) to (row, column, head, feature)."""
        return states.index_select(0, self.tokens).view(self.rows, self.width, *states.shape[1:])

    def spread_queries(self, queries: Tensor, key_heads: int) -> Tensor:
        """As (row, key head, query, feature): the heads that share a key head count as further queries."""
        return torch.unflatten(self.spread(queries), 2, (key_heads, -1)).transpose(1, 2).flatten(2, 3)

    def collect(self, attended: Tensor) -> Tensor:
        """The inverse of `spread_queries`."""
        cells = torch.unflatten(attended, 2, (self.width, -1)).transpose(1, 2).flatten(2, 3).flatten(0, 1)
        return cells.index_select(0, self.cells)


@dataclass
class Pack:
    """The layout of a training batch. Its cost grows with the rows, not with their square."""

    shared: int
    grid: Grid
    _masks: dict[int, Tensor] = field(default_factory=dict)

    def attend(self, _layer: nn.Module, states: Sequence[Tensor], scale: float, dropout: float) -> Tensor:
        grid, key_heads = self.grid, states[1].shape[1]
        prefix, (queries, *own) = zip(
            *(torch.split(state, [self.shared, len(grid.cells)]) for state in states), strict=True
        )
        keys, values = (remade(self._after_prefix, *parts) for parts in zip(prefix[1:], own, strict=True))
        mask = self._mask(queries.shape[1] // key_heads, queries)
        rows = F.scaled_dot_product_attention(
            grid.spread_queries(queries, key_heads), keys, values, mask, dropout, scale=scale
        )
        if not self.shared:
            return grid.collect(rows)
        query, key, value = (state.transpose(0, 1)[None] for state in prefix)
        first = F.scaled_dot_product_attention(
            query, key, value, None, dropout, is_causal=True, scale=scale, enable_gqa=True
        )
        return torch.cat([first.squeeze(0).transpose(0, 1), grid.collect(rows)])

    def _after_prefix(self, prefix: Tensor, own: Tensor) -> Tensor:
        return torch.cat([prefix.expand(self.grid.rows, -1, -1, -1), self.grid.spread(own)], 1).transpose(
            1, 2
        )

    def _mask(self, group: int, like: Tensor) -> Tensor:
        if group not in self._masks:
            future = like.new_full((self.grid.width, self.shared + self.grid.width), -torch.inf)
            self._masks[group] = future.triu(self.shared + 1).repeat_interleave(group, 0)
        return self._masks[group]
