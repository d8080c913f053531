"""Feature columns as numbers and categories. A cell means the same as CSV text and as typed JSON."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Self

import numpy as np

from maatml.registry import Row, Settings, as_number, as_text
from maatml_supervised.bags import Array

_MISSING = ""
SPANS = 16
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
    coded: bool
    """Whether numbers are among its categories."""

    @classmethod
    def of(cls, name: str, rows: Sequence[Row]) -> Self:
        numbers, words = _read(name, rows)
        present = numbers[~np.isnan(numbers)]
        counts = Counter(words.values())
        numeric = len(present) > len(words) - counts[_MISSING]  # A stray word does not undo a column.
        if coded := not numeric or len(np.unique(present)) <= _CODES:
            counts.update(map(repr, present.tolist()))
        # A category in one row could only name that row. Left unknown, it teaches what an unseen one means.
        common = sorted((-count, word) for word, count in counts.items() if count > 1)[:_CATEGORIES]
        categories = tuple(word for _, word in common)
        if not numeric:
            return cls(name=name, edges=(), mean=0, spread=1, categories=categories, coded=coded)
        edges = np.quantile(present, np.linspace(0, 1, SPANS + 1))
        usual = present.clip(*np.quantile(present, [0.01, 0.99]))
        spread = usual.std() or present.std() or 1
        return cls(
            name=name,
            edges=edges.tolist(),
            mean=usual.mean(),
            spread=spread,
            categories=categories,
            coded=coded,
        )

    def encode(self, rows: Sequence[Row]) -> tuple[Array, Array, Array]:
        """Each cell's scaled number or NaN, its category from 1 or else 0, and whether it is unfamiliar."""
        numbers, words = _read(self.name, rows)
        places = {word: place for place, word in enumerate(self.categories, 1)}
        ids = np.zeros(len(rows), np.int32)
        if self.coded:
            distinct, which = np.unique(numbers, return_inverse=True)
            ids[:] = np.array([places.get(repr(number), 0) for number in distinct.tolist()])[which]
        ids[list(words)] = [places.get(word, 0) for word in words.values()]
        unfamiliar = (ids == 0) & (np.isnan(numbers) | (not self.edges))
        return self.scaled(numbers), ids, unfamiliar

    def scaled(self, numbers: Array) -> Array:
        with np.errstate(over="ignore"):
            return ((numbers - self.mean) / self.spread).clip(-1e6, 1e6).astype(np.float32)


@lru_cache(maxsize=4096)
def _meaning(text: str | None) -> float | str:
    try:
        number = as_number(text)
    except ValueError:
        return text or _MISSING
    return _MISSING if number is None else number


def _read(name: str, rows: Sequence[Row]) -> tuple[Array, dict[int, str]]:
    """A column's numbers, NaN where there is none, and by row the text of those other cells."""
    cells = [row.get(name) for row in rows]
    numbers, words = np.full(len(rows), np.nan), {}
    # Most columns hold nothing but numbers, which convert at once. JSON's true is a word, as it is in CSV.
    if set(map(type, cells)) <= {float, int, str, type(None)}:
        with suppress(ValueError, OverflowError):
            numbers = np.array(cells, np.float64)
    for row in np.flatnonzero(~np.isfinite(numbers)).tolist():
        meaning = _meaning(as_text(cells[row]))
        if isinstance(meaning, str):
            numbers[row], words[row] = np.nan, meaning
        else:
            numbers[row] = meaning
    return numbers + 0.0, words  # Minus zero becomes zero.
