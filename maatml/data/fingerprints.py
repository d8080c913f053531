"""Hashes of rows, model inputs and groups that are the same whichever format a row was saved in."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest, xxh3_128_digest

from maatml.cells import trimmed

Hashes = NDArray[np.uint64]

_encode = msgspec.json.Encoder(order="sorted").encode
# What a program or spreadsheet spells in its own way when it saves a table.
_RESPELT = r"T(?:rue|RUE)|F(?:alse|ALSE)|-?[0-9]++(?:\.0|(?:\.[0-9]++)?[eE][+-][0-9]{1,3})"
_is_respelt = re.compile(_RESPELT).fullmatch
_any_respelt = re.compile(rf"\0(?:{_RESPELT})\0").search


def spell(cell: object) -> str:
    """The one text of a cell: 4, 4.0 and "4" agree, and so do null and the empty string."""
    if isinstance(cell, str):
        if not _is_respelt(cell):
            return cell
        if cell[0] in "TF":
            return cell.lower()
        if cell.endswith(".0"):
            return cell[:-2]
        cell = float(cell)
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return "" if cell is None else _encode(cell).decode()


def spell_column(cells: Sequence[Any]) -> Sequence[str]:
    try:
        if not _any_respelt("\0".join(["", *cells, ""])):
            return cells
    except TypeError:
        kinds = set(map(type, cells))
        if kinds == {int}:
            return list(map(repr, cells))
        if kinds <= {int, float}:
            return list(map(str.removesuffix, map(repr, cells), repeat(".0")))
    return list(map(spell, cells))


def keys(spelt: Sequence[str]) -> Sequence[str]:
    """Spelt cells as ids or groups, of which padding is no part."""
    bare = trimmed(spelt)
    return spelt if bare == list(spelt) else spell_column(bare)


def key(cell: object) -> str:
    return keys([spell(cell)])[0]


def hash_texts(texts: Sequence[str]) -> Hashes:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64, len(texts))


NOTHING = hash_texts([""])[0]


def hash_contents(spelt: Mapping[str, Sequence[str]], rows: int) -> Hashes:
    """128 bits a row, over the names and values of its filled cells."""
    parts: list[Iterable[str]] = [repeat("", rows)]
    for name, cells in sorted(spelt.items()):
        label = f"\0{name}\0"
        parts += [repeat(label), cells] if all(cells) else [[cell and label + cell for cell in cells]]
    texts = map(str.encode, map("".join, zip(*parts, strict=False)))
    return np.frombuffer(b"".join(map(xxh3_128_digest, texts)), "<u8").reshape(rows, 2)


def fold(texts: Sequence[str]) -> Sequence[str]:
    """The texts without their case and spacing."""
    joined = "\0".join(["", *texts, ""])
    if joined.isascii():
        codes = np.frombuffer(joined.encode(), np.uint8)
        gaps = codes <= ord(" ")
        if not (gaps[1:] & gaps[:-1]).any() and np.count_nonzero(codes < ord(" ")) == len(texts) + 1:
            return list(map(str.lower, texts))
    return [" ".join(unicodedata.normalize("NFC", text).casefold().split()) for text in texts]


def digest_rows(ids: Hashes, contents: Hashes, pins: Sequence[str] = ()) -> str:
    """The SHA-256 of a set of rows, in whatever order they stand."""
    table = np.column_stack([ids, contents])[np.argsort(ids)]
    digest = hashlib.sha256(_encode(sorted(pins)))
    digest.update(table.astype("<u8", copy=False).data)
    return digest.hexdigest()


def among(hashes: Hashes, known: Hashes) -> NDArray[np.bool_]:
    """Which of `hashes` are in `known`, which is sorted."""
    if not len(known):
        return np.zeros(len(hashes), np.bool_)
    found: NDArray[np.bool_] = known[np.searchsorted(known, hashes).clip(max=len(known) - 1)] == hashes
    return found


def distinct(hashes: Hashes) -> Hashes:
    """Sorted, each once, and without the hash of an empty cell."""
    ordered = np.sort(hashes)
    first = ordered != NOTHING
    first[1:] &= ordered[1:] != ordered[:-1]
    return np.compress(first, ordered)
