"""The first layers of a network from scratch. Each turns its part of a row into a vector."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from maatml.registry import Row
from maatml_supervised.bags import Array
from maatml_supervised.columns import SPANS, Column
from maatml_supervised.ngrams import Ngrams

# These set how fast each kind of weight moves: a column's trend first, then its bends and categories.
_TREND, _DETAIL = 0.5, 0.3
_FAR = 8.0
"""An outlier's pull levels off at this many standard deviations."""


class NgramReader(nn.Module):
    def __init__(self, ngrams: Ngrams, width: int, dropout: float) -> None:
        super().__init__()
        self.encode, self.width, self.dropout = ngrams.encode, width, dropout
        # Zeros, so that an n-gram which training has hardly met adds no noise.
        self.table = nn.Parameter(torch.zeros(len(ngrams.buckets), width))
        self.register_buffer("buckets", torch.from_numpy(ngrams.buckets))
        self.register_buffer("rarity", torch.from_numpy(ngrams.rarity))

    def forward(self, ids: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
        if self.training:
            # Dropped n-grams are taken out, not zeroed, which spares most of the work.
            kept = (torch.rand_like(weights) >= self.dropout).nonzero()[:, 0]
            ids, weights = ids[kept], weights[kept] / (1 - self.dropout)
            offsets = torch.searchsorted(kept, offsets)
        # On a CPU, a sparse gradient, added into the learner's standing one, is far the quicker.
        sparse = self.table.is_cpu
        return F.embedding_bag(
            ids, self.table, offsets, mode="sum", sparse=sparse, per_sample_weights=weights
        )


@dataclass(frozen=True)
class Cells:
    numbers: Array
    categories: Array
    unfamiliar: Array

    def take(self, rows: Array) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(self.numbers[rows]), torch.from_numpy(self.categories[rows]).long()


class ColumnReader(nn.Module):
    """The sum of a piecewise-linear function of each number, and a vector for each known category."""

    edges: Tensor
    firsts: Tensor
    owners: Tensor

    def __init__(self, columns: Sequence[Column], width: int) -> None:
        super().__init__()
        self.columns, self.width = columns, width
        edges = np.array([column.scaled(np.array(column.edges)) for column in columns if column.edges], "f4")
        sizes = torch.tensor([len(column.categories) + 1 for column in columns])
        self.register_buffer("edges", torch.from_numpy(edges.reshape(-1, SPANS + 1)), persistent=False)
        self.register_buffer("firsts", sizes.cumsum(0) - sizes, persistent=False)
        self.register_buffer("owners", torch.repeat_interleave(sizes), persistent=False)
        self.trends = nn.Parameter(torch.randn(len(edges), width) / len(columns) ** 0.5)
        self.bends = nn.Parameter(torch.zeros(len(edges) * SPANS, width))
        self.categories = nn.Parameter(torch.randn(len(self.owners), width) / len(columns) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(width))

    def encode(self, rows: Sequence[Row]) -> Cells:
        numbers, ids, unfamiliar = zip(*(column.encode(rows) for column in self.columns), strict=True)
        numeric = [bool(column.edges) for column in self.columns]
        return Cells(np.stack(numbers, 1)[:, numeric], np.stack(ids, 1), np.any(unfamiliar, 0))

    def forward(self, numbers: Tensor, categories: Tensor) -> Tensor:
        numbers = numbers.nan_to_num()  # A missing number is the mean, and a category of its own.
        low, high = self.edges[:, :-1], self.edges[:, 1:]
        crossed = ((numbers[..., None] - low) / (high - low).clamp_min(1e-6)).clamp(0, 1) - (low < 0).float()
        levelled = numbers / (1 + (numbers / _FAR) ** 2).sqrt()
        known = F.embedding_bag(
            categories + self.firsts, self.categories, mode="sum", per_sample_weights=(categories > 0).float()
        )
        detail = (crossed * (high > low)).flatten(1) @ self.bends + known
        return _TREND * levelled @ self.trends + _DETAIL * detail + self.bias

    def reliance(self) -> Tensor:
        """A group lasso over trends, bends and columns of categories: one that is noise falls to zero."""
        squares = torch.zeros_like(self.firsts, dtype=torch.float32)
        squares = squares.index_add(0, self.owners, self.categories.square().sum(1))
        detail = torch.linalg.vector_norm(self.bends, dim=1).sum() + (squares + 1e-12).sqrt().sum()
        reliance: Tensor = _TREND * torch.linalg.vector_norm(self.trends, dim=1).sum() + _DETAIL * detail
        return reliance
