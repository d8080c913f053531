"""Feature columns as numbers and categories. A cell means the same as CSV text and as typed JSON."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from maatml.registry import Row, Settings, as_number, as_text
from maatml_supervised.bags import Array, BagLayer

_MISSING = ""
_SPANS = 8
"""A numeric column is cut at its quantiles into this many spans."""
_CODES = 32
"""A column with no more distinct numbers than this may hold codes, so each is also a category."""
_CATEGORIES = 10_000


class Column(Settings):
    name: str
    edges: tuple[float, ...]
    """The quantiles of a numeric column. Empty if it holds categories alone."""
    mean: float
    spread: float
    categories: tuple[str, ...]

    @classmethod
    def of(cls, name: str, rows: Sequence[Row]) -> Self:
        numbers, words = _read(name, rows)
        present = numbers[~np.isnan(numbers)]
        counts = Counter(words.values())
        numeric = len(present) > len(words) - counts[_MISSING]
        if not numeric or len(np.unique(present)) <= _CODES:
            counts.update(map(repr, present.tolist()))
        # A category in one row could only name that row. Left unknown, it teaches what an unseen one means.
        common = sorted((-count, word) for word, count in counts.items() if count > 1)[:_CATEGORIES]
        categories = tuple(word for _, word in common)
        if not numeric:
            return cls(name=name, edges=(), mean=0, spread=1, categories=categories)
        edges = np.quantile(present, np.linspace(0, 1, _SPANS + 1))
        usual = present.clip(*np.quantile(present, [0.01, 0.99]))
        spread = usual.std() or present.std() or 1
        return cls(name=name, edges=edges.tolist(), mean=usual.mean(), spread=spread, categories=categories)

    def encode(self, rows: Sequence[Row]) -> tuple[Array, Array, Array]:
        """Each cell's scaled number or NaN, its category from 1 or else 0, and whether it is unfamiliar."""
        numbers, words = _read(self.name, rows)
        places = {word: place for place, word in enumerate(self.categories, 1)}
        distinct, which = np.unique(numbers, return_inverse=True)
        coded = not self.edges or any(map(_number, self.categories)) or "0.0" in places
        ids = np.zeros(len(rows), np.int32)
        if coded:
            ids[:] = np.array([places.get(repr(number), 0) for number in distinct.tolist()])[which]
        ids[list(words)] = [places.get(word, 0) for word in words.values()]
        unfamiliar = (ids == 0) & (np.isnan(numbers) | (not self.edges))
        return self.scaled(numbers), ids, unfamiliar

    def scaled(self, numbers: Array) -> Array:
        with np.errstate(over="ignore"):
            return ((numbers - self.mean) / self.spread).clip(-1e6, 1e6).astype(np.float32)


def _number(cell: object) -> float | None:
    try:
        return None if isinstance(cell, bool) else as_number(cell)
    except ValueError:
        return None


def _read(name: str, rows: Sequence[Row]) -> tuple[Array, dict[int, str]]:
    """A column's numbers, NaN where there is none, and by row the text of those other cells."""
    cells = [row.get(name) for row in rows]
    numbers = np.array([_number(cell) for cell in cells], np.float64) + 0.0  # Minus zero becomes zero.
    return numbers, {
        row: as_text(cells[row]) or _MISSING for row in np.flatnonzero(np.isnan(numbers)).tolist()
    }


@dataclass(frozen=True)
class Cells:
    numbers: Array
    categories: Array
    unfamiliar: Array

    def take(self, rows: Array) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(self.numbers[rows]), torch.from_numpy(self.categories[rows]).long()


class ColumnReader(nn.Module):
    edges: Tensor
    firsts: Tensor

    def __init__(self, columns: Sequence[Column], width: int, dropout: float) -> None:
        super().__init__()
        self.columns, self.width = columns, width
        edges = [column.scaled(np.array(column.edges)) for column in columns if column.edges]
        self.register_buffer(
            "edges", torch.from_numpy(np.array(edges, np.float32).reshape(-1, _SPANS + 1)), False
        )
        sizes = torch.tensor([len(column.categories) + 1 for column in columns])
        self.register_buffer("firsts", sizes.cumsum(0) - sizes, False)
        self.categories = BagLayer(int(sizes.sum()), width, dropout)
        self.straight = nn.Parameter(torch.randn(len(edges), width) / max(len(edges), 1) ** 0.5)
        self.bends = nn.Parameter(torch.zeros(len(edges) * _SPANS, width))
        self.bias = nn.Parameter(torch.zeros(width))

    def encode(self, rows: Sequence[Row]) -> Cells:
        numbers, ids, unfamiliar = zip(*(column.encode(rows) for column in self.columns), strict=True)
        numeric = [bool(column.edges) for column in self.columns]
        return Cells(np.stack(numbers, 1)[:, numeric], np.stack(ids, 1), np.any(unfamiliar, 0))

    def forward(self, numbers: Tensor, categories: Tensor) -> Tensor:
        numbers = numbers.nan_to_num()
        low, high = self.edges[:, :-1], self.edges[:, 1:]
        spans = ((numbers[..., None] - low) / (high - low).clamp_min(1e-6)).clamp(0, 1) - (low < 0).float()
        straight = numbers / (1 + (numbers / 8) ** 2).sqrt()
        weights = (categories > 0).float() * 0.3
        read: Tensor = (
            self.categories(categories + self.firsts, None, weights)
            + straight @ self.straight * 0.5
            + spans.flatten(1) @ self.bends * 0.1
            + self.bias
        )
        return read
