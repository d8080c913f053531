"""Attention of short packed rows as plain products, which take a CPU half the time of the flash kernel."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from maatml_language.attention import Grid

_PREFIX_ROWS = 8


class ShortRows:
    """One grid for all tokens. The prefix is cut into rows too, which see the part of it before them."""

    def __init__(self, shared: int, lengths: Sequence[int]) -> None:
        # Each row gets a copy of the prefix's keys, so a long prefix before short rows is cut more coarsely.
        cut = max(*lengths, shared // max(len(lengths), _PREFIX_ROWS))
        rows = [*(min(cut, shared - first) for first in range(0, shared, cut)), *lengths]
        self.shared, self.grid = shared, Grid(rows, torch.device("cpu"))
        self._unseen = torch.arange(shared) >= torch.tensor([0, *accumulate(rows[:-1])]).view(-1, 1, 1, 1)
        self._filled = torch.arange(self.grid.width)[:, None] < torch.tensor(rows).view(-1, 1, 1, 1)
        self._masks: dict[int, Tensor] = {}

    def spread(self, query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, ...]:
        keys, values = (self.grid.spread_after(state[: self.shared], state) for state in (key, value))
        return self.grid.spread(query, key.shape[1]), keys, values

    def mask(self, queries: Tensor) -> Tensor:
        if (lines := queries.shape[2]) not in self._masks:
            self._masks[lines] = self.grid.mask(self.shared, queries).repeat(self.grid.rows, 1, 1, 1)
            self._masks[lines][..., : self.shared].masked_fill_(self._unseen, -torch.inf)
        return self._masks[lines]

    def spread_gradient(self, gradient: Tensor, key_heads: int) -> Tensor:
        """The spare cells of the grid were not collected, so they have none."""
        cells = self.grid.spread(gradient, key_heads)
        cells.view(*cells.shape[:2], self.grid.width, -1).mul_(self._filled)
        return cells

    def collect_gradient(self, of_keys: Tensor) -> Tensor:
        """Of keys or values, where every row has a share in those of the prefix."""
        collected = self.grid.collect(of_keys[:, :, self.shared :])
        collected[: self.shared] += of_keys[:, :, : self.shared].sum(0).transpose(0, 1)
        return collected


class _Attention(Function):
    @staticmethod
    def forward(context: Any, rows: ShortRows, scale: float, *states: Tensor) -> Tensor:
        queries, keys, values = rows.spread(*states)
        weights = queries @ keys.mT
        torch.add(rows.mask(queries), weights, alpha=scale, out=weights)
        torch.softmax(weights, -1, out=weights)
        context.save_for_backward(weights, *states)
        context.rows, context.scale = rows, scale
        return rows.grid.collect(weights @ values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, scale, (weights, *states) = context.rows, context.scale, context.saved_tensors
        queries, keys, values = rows.spread(*states)
        gradient = rows.spread_gradient(gradient, keys.shape[1])
        of_scores = torch.ops.aten._softmax_backward_data(gradient @ values.mT, weights, -1, weights.dtype)
        return (
            None,
            None,
            rows.grid.collect(of_scores @ keys).mul_(scale),
            rows.collect_gradient(of_scores.mT @ queries).mul_(scale),
            rows.collect_gradient(weights.mT @ gradient),
        )


short_attention: Callable[[ShortRows, float, Tensor, Tensor, Tensor], Tensor] = _Attention.apply
