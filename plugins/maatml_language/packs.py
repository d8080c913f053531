"""The layout of a training batch. Its cost grows with the rows, not with their square."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from maatml_language.attention import Grid
from maatml_language.remaking import remade, remaking
from maatml_language.short import ShortRows, short_attention

_MOST_SHORT_KEYS = 384
"""Up to here a token's attention weights take less room than its other activations."""


class Pack:
    """Rows of these lengths, after `shared` tokens."""

    def __init__(self, shared: int, lengths: Sequence[int], device: torch.device) -> None:
        self.shared, self.grid = shared, Grid(lengths, device)
        is_short = device.type == "cpu" and shared + self.grid.width <= _MOST_SHORT_KEYS
        self._short = ShortRows(shared, lengths) if is_short else None
        self._masks: dict[int, Tensor] = {}

    def saving(self) -> AbstractContextManager[Any]:
        """To run the model under. It keeps a long prefix once for the backward pass, and not once a row."""
        return nullcontext() if self._short else remaking()

    def attend(self, _layer: nn.Module, states: Sequence[Tensor], scale: float, dropout: float) -> Tensor:
        if self._short and not dropout and all(state.dtype == torch.float32 for state in states):
            return short_attention(self._short, scale, *states)
        grid, sizes = self.grid, [self.shared, len(states[0]) - self.shared]
        prefix, own = zip(*(torch.split(state, sizes) for state in states), strict=True)
        queries = grid.spread(own[0], states[1].shape[1])
        keys, values = (remade(grid.spread_after, *parts) for parts in zip(prefix[1:], own[1:], strict=True))
        if (lines := queries.shape[2]) not in self._masks:
            self._masks[lines] = grid.mask(self.shared, queries)
        rows = F.scaled_dot_product_attention(queries, keys, values, self._masks[lines], dropout, scale=scale)
        if not self.shared:
            return grid.collect(rows)
        query, key, value = (state.transpose(0, 1)[None] for state in prefix)
        first = F.scaled_dot_product_attention(
            query, key, value, None, dropout, is_causal=True, scale=scale, enable_gqa=True
        )
        return torch.cat([first.squeeze(0).transpose(0, 1), grid.collect(rows)])
