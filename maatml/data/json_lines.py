"""JSON Lines: one object a line."""

import codecs
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from maatml.data.batch import MAX_ROW_BYTES, Batch, not_utf8, row_type
from maatml.errors import refuse

UNDECODED = (ValueError, msgspec.DecodeError, RecursionError)

_CHUNK_BYTES = 1 << 19
_decode = msgspec.json.Decoder(dict[str, Any]).decode


def read_json_lines(path: Path) -> Iterator[Batch]:
    first, parser = 1, _LineParser(path)
    with path.open("rb") as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            rest = stream.readline(MAX_ROW_BYTES)
            chunk = (chunk.removeprefix(codecs.BOM_UTF8) if first == 1 else chunk) + rest
            lines = chunk.splitlines() if b"\r" in chunk else chunk.removesuffix(b"\n").split(b"\n")
            if len(rest) == MAX_ROW_BYTES:
                message = f"this line is longer than {MAX_ROW_BYTES >> 20} MiB"
                raise refuse(message, file=path, line=first + len(lines) - 1)
            if batch := parser.parse(range(first, first + len(lines)), lines):
                yield batch
            first += len(lines)


class _LineParser:
    """Expects each chunk to have the fields of the last, which is quicker than finding them anew."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._names: tuple[str, ...] = ()

    def parse(self, numbers: Sequence[int], lines: list[bytes]) -> Batch | None:
        if self._names and (shape := row_type(self._names)):
            with suppress(*UNDECODED):
                rows = list(map(msgspec.json.Decoder(shape).decode, lines))
                return replace(Batch.of_structs(self._path, numbers, rows, shape), source=lines)
        if batch := _parse(self._path, numbers, lines):
            self._names = tuple(batch.columns)
        return batch


def numbered(path: Path, chunks: Iterable[list[bytes]]) -> Iterator[Batch]:
    """The rows of a format that has no lines, from their JSON. A row's number stands for its line."""
    first, parser = 1, _LineParser(path)
    for rows in chunks:
        if batch := parser.parse(range(first, first + len(rows)), rows):
            yield batch
        first += len(rows)


def _parse(path: Path, numbers: Sequence[int], lines: list[bytes]) -> Batch | None:
    try:
        rows = list(map(_decode, lines))
    except UNDECODED:
        filled = [(number, line) for number, line in zip(numbers, lines, strict=True) if line.strip()]
        numbers = [number for number, _ in filled]
        lines = [_strict(path, number, line) for number, line in filled]
        rows = list(map(_decode, lines))
    if not rows:
        return None
    batch = Batch.of_rows(path, numbers, rows)
    batch.source = lines
    return batch


def _strict(path: Path, number: int, line: bytes) -> bytes:
    with suppress(*UNDECODED):
        _decode(line)
        return line
    try:
        if (row := strict_json(path, line)).startswith(b"{"):
            return row
        cause = "it is not an object"
    except BrokenJson as fault:
        cause = fault.cause
    fix = "JSON Lines holds one whole object a line, with no comma or brackets around it."
    raise refuse(f"this line is not a row of JSON: {cause}", file=path, line=number, fix=fix)


@dataclass
class BrokenJson(Exception):
    cause: str
    """It quotes nothing."""
    line: int | None = None


def strict_json(path: Path, data: bytes) -> bytes:
    """Some of a file as strict JSON. Python writes a missing number as NaN, which becomes null."""
    try:
        value = json.loads(data.decode("utf-8-sig"), parse_constant=_missing, parse_float=_finite)
        return msgspec.json.encode(value)
    except UnicodeDecodeError:
        raise not_utf8(path) from None
    except UnicodeEncodeError:
        fault = BrokenJson("a string holds half of a surrogate pair")
    except json.JSONDecodeError as error:
        fault = BrokenJson(f"{error.msg.removesuffix(' at').lower()} at column {error.colno}", error.lineno)
    except RecursionError:
        fault = BrokenJson("it is nested too deeply")
    except ValueError:
        fault = BrokenJson("a number is infinite or too large")
    raise fault


def _missing(constant: str) -> None:
    if constant != "NaN":
        raise ValueError(constant)


def _finite(numeral: str) -> float:
    return msgspec.json.decode(numeral, type=float)
