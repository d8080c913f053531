"""A .json file that is one array of rows, as pandas and `json.dump` write."""

import codecs
from collections.abc import Iterator
from pathlib import Path

import msgspec

from maatml.data.batch import MAX_ROW_BYTES, ROWS_IN_A_BATCH, Batch
from maatml.data.json_lines import UNDECODED, BrokenJson, numbered, strict_json
from maatml.errors import refuse

MAX_ARRAY_BYTES = 1 << 30
"""It is read whole."""

_SHAPE = "Save it as one array with an object for each row, or as JSON Lines."
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


def is_json_array(path: Path) -> bool:
    if path.suffix.lower() != ".json":
        return False
    with path.open("rb") as stream:
        return stream.read(4096).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")


def read_json_array(path: Path) -> Iterator[Batch]:
    if path.stat().st_size > MAX_ARRAY_BYTES:
        message = f"a JSON array may hold up to {MAX_ARRAY_BYTES >> 30} GiB"
        raise refuse(message, file=path, fix="Save it as JSON Lines.")
    return numbered(path, _as_lines(path, _rows(path)))


def _rows(path: Path) -> list[msgspec.Raw]:
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    try:
        try:
            return _items(data)
        except UNDECODED:
            return _items(strict_json(path, data))
    except BrokenJson as fault:
        raise refuse(f"this is not JSON: {fault.cause}", file=path, line=fault.line, fix=_SHAPE) from None


def _as_lines(path: Path, rows: list[msgspec.Raw]) -> Iterator[list[bytes]]:
    for start in range(0, len(rows), ROWS_IN_A_BATCH):
        lines = [bytes(row).translate(None, b"\r\n") for row in rows[start : start + ROWS_IN_A_BATCH]]
        for number, line in enumerate(lines, start + 1):
            if not line.startswith(b"{"):
                raise refuse(f"item {number:,} of the array is not an object", file=path, fix=_SHAPE)
            if len(line) > MAX_ROW_BYTES:
                raise refuse(f"row {number:,} is longer than {MAX_ROW_BYTES >> 20} MiB", file=path)
        yield lines
