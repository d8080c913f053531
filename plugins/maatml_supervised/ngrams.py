"""Text in any script as TF-IDF over hashed word and character n-grams, many rows at a time."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Self

import numpy as np

from maatml_supervised.bags import Array, Bags

_BITS = 23
"""An n-gram's bucket has this many bits. The highest says whether it is made of characters."""
_CHARACTERS = 1 << (_BITS - 1)
_CHARACTER_NGRAMS = range(2, 5)
_SPELT_CHARACTERS = 256
"""Character n-grams come from this much of a text. A longer one has words enough, and all are read."""
_SPELLING_WEIGHT = 0.7
_CHUNK_CHARACTERS = 50_000
_VOCABULARY_CHARACTERS = 20_000_000
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SPACE, _LETTER, _SIGN = range(3)
_SCRIPTS_WITHOUT_SPACES = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


class Ngrams:
    def __init__(self, buckets: Array, rarity: Array) -> None:
        """`rarity` is the inverse document frequency of each bucket, then that of an unknown n-gram."""
        self.buckets, self.rarity = buckets, rarity
        self._ids = np.full(1 << _BITS, len(buckets), np.int32)
        self._ids[buckets] = np.arange(len(buckets))

    @classmethod
    def of(cls, texts: Sequence[str], limit: int) -> Self:
        if (stride := sum(map(len, texts)) // _VOCABULARY_CHARACTERS) > 1:
            texts = [texts[row] for row in np.random.default_rng(0).permutation(len(texts))[::stride]]
        seen = np.concatenate([_counted(chunk)[1] for chunk in _chunks(texts)])
        buckets, rows = np.unique(seen, return_counts=True)
        buckets, rows = buckets[rows > 1], rows[rows > 1]
        # Words and characters are ranked apart, or in long texts the characters would take every place.
        blocks = np.split(rows, [np.searchsorted(buckets, _CHARACTERS)])
        ranks = np.concatenate([np.argsort(-block, kind="stable").argsort() for block in blocks])
        kept = np.sort(np.argsort(ranks, kind="stable")[:limit])
        rarity = 1 + np.log((1 + len(texts)) / (1 + np.append(rows[kept], 1)))
        return cls(buckets[kept].astype(np.int32), rarity.astype(np.float32))

    def encode(self, texts: Sequence[str]) -> Bags:
        return Bags.of(*zip(*map(self._encode, _chunks(texts)), strict=True))

    def _encode(self, texts: Sequence[str]) -> tuple[Array, Array, Array]:
        rows, buckets, counts = _counted(texts)
        ids = self._ids[buckets]
        weights = (1 + np.log(counts, dtype=np.float32)) * self.rarity[ids]
        # Words and characters each get unit length. Unknown n-grams count, so strange text weighs little.
        blocks = 2 * rows + (buckets >= _CHARACTERS)
        weights /= np.sqrt(np.bincount(blocks, weights**2))[blocks]
        # Where characters cover a small part of a text, they get a small part of the say.
        spelt = _SPELT_CHARACTERS / np.maximum([len(text) for text in texts], _SPELT_CHARACTERS)
        weights *= np.where(buckets >= _CHARACTERS, _SPELLING_WEIGHT * spelt[rows], 1)
        known = ids < len(self.buckets)
        return np.bincount(rows[known], minlength=len(texts)), ids[known], weights[known].astype(np.float16)


def _chunks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    first = size = 0
    for row, text in enumerate(texts):
        if size > _CHUNK_CHARACTERS:
            yield texts[first:row]
            first, size = row, 0
        size += len(text) + 2
    yield texts[first:]


def _counted(texts: Sequence[str]) -> tuple[Array, Array, Array]:
    """The row, bucket and count of each distinct n-gram in each text."""
    plain = [f" {' '.join(unicodedata.normalize('NFKC', text).casefold().split())} " for text in texts]
    codes = np.frombuffer("".join(plain).encode("utf-32-le", "surrogatepass"), np.uint32).astype(np.uint64)
    sizes = np.array([len(text) for text in plain])
    rows = np.repeat(np.arange(len(texts), dtype=np.uint64), sizes)
    spelt = np.arange(len(codes)) - np.repeat(sizes.cumsum() - sizes, sizes) < _SPELT_CHARACTERS
    keys = [
        *_keys(*_words(codes, rows), range(1, 3), 0),
        *_keys(codes[spelt], rows[spelt], _CHARACTER_NGRAMS, _CHARACTERS),
    ]
    distinct, counts = np.unique(np.concatenate(keys).view(np.int64), return_counts=True)
    return distinct >> _BITS, (distinct & ((1 << _BITS) - 1)).astype(np.int32), counts


def _keys(units: Array, rows: Array, sizes: range, block: int) -> Iterator[Array]:
    """For each size, the row and bucket of every run of that many units within one row."""
    hashes = np.zeros_like(units)
    for size in range(1, min(sizes.stop, len(units) + 1)):
        count = len(units) - size + 1
        hashes = _mixed(hashes[:count] + units[size - 1 :])
        if size in sizes:
            keys = rows[:count] << _BITS | block | hashes >> (65 - _BITS)
            yield keys[rows[:count] == rows[size - 1 :]]


def _words(codes: Array, rows: Array) -> tuple[Array, Array]:
    """The hash and row of each word: a run of letters, or a single sign or ideograph."""
    present, places = np.unique(codes, return_inverse=True)
    kinds = np.array([_kind(code) for code in present.tolist()])[places]
    begins = ((kinds == _SIGN) | (np.roll(kinds, 1) != _LETTER))[kinds != _SPACE]
    codes, rows = codes[kinds != _SPACE], rows[kinds != _SPACE]
    starts = np.flatnonzero(begins)
    within = (np.arange(len(codes)) - starts[begins.cumsum() - 1]).astype(np.uint64)
    return np.add.reduceat(_mixed(within << 21 | codes), starts), rows[starts]


@cache
def _kind(code: int) -> int:
    character = chr(code)
    if character == " ":
        return _SPACE
    unspaced = unicodedata.name(character, "").startswith(_SCRIPTS_WITHOUT_SPACES)
    return _LETTER if unicodedata.category(character)[0] in "LMN" and not unspaced else _SIGN


def _mixed(values: Array) -> Array:
    values = values * _MULTIPLIER
    values ^= values >> 32
    values *= _MULTIPLIER
    return values
