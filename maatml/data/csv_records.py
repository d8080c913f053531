"""Splitting the lines below a CSV header into cells."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from maatml.data.batch import MAX_ROW_BYTES
from maatml.data.header import Header
from maatml.errors import refuse

Cells = Sequence[Sequence[str]]

_CHUNK_CHARACTERS = 1 << 18


def read_cells(path: Path, header: Header) -> Iterator[tuple[Sequence[int], Cells]]:
    """The lines on which some rows start, and their cells by column."""
    with path.open(encoding="utf-8-sig") as stream:
        for _ in range(header.last_line):
            stream.readline()
        first = header.last_line + 1
        while text := stream.read(_CHUNK_CHARACTERS):
            text = (text + stream.readline(MAX_ROW_BYTES)).removesuffix("\n")
            lines = text.split("\n")
            if _well_quoted(text, header.separator) and (columns := _plain_columns(lines, header)):
                yield range(first, first + len(lines)), columns
            else:
                lines = [line + "\n" for line in lines]
                if rows := _rows(path, header, _Lines(lines, stream, first)):
                    yield list(rows), list(zip(*rows.values(), strict=True))
            first += len(lines)


def _plain_columns(lines: list[str], header: Header) -> Cells | None:
    """NumPy's reader is over twice as fast as `csv`, and as right where each line is one whole row."""
    if header.padded or not lines[0]:
        return None
    try:
        table = np.loadtxt(lines, object, None, header.separator, quotechar='"', ndmin=2)
    except ValueError:
        return None
    if table.shape != (len(lines), len(header.cells)):
        return None
    columns: Cells = table.T.tolist()
    filled = all(map(str.strip, columns[0])) or all(map(str.strip, columns[-1]))
    return columns if filled and header.cells[-1] not in columns[-1] else None


def _well_quoted(text: str, separator: str) -> bool:
    if '"' not in text:
        return True
    codes = np.frombuffer(f"\n{text}\n".encode(), np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    outside = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
    return len(quotes) % 2 == 0 and not outside.tobytes().strip(f'{separator}"\n'.encode())


class _Lines:
    """A chunk of lines, which grows when its last row runs on."""

    def __init__(self, lines: list[str], stream: TextIO, first: int) -> None:
        self.lines, self.stream, self.first = lines, stream, first
        self.position = 0

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        if self.position == len(self.lines):
            self.lines.append(next(self.stream))
        self.position += 1
        return self.lines[self.position - 1]


def _rows(path: Path, header: Header, chunk: _Lines) -> dict[int, list[str]]:
    """Leaves out empty rows, and the header where it stands again because files were joined."""
    reader = csv.reader(chunk, delimiter=header.separator, skipinitialspace=header.padded, strict=True)
    width, padded, names = len(header.cells), header.padded, header.names
    needed = max(position for position, name in enumerate(names, 1) if name)
    rows = {}
    while (start := chunk.position) < len(chunk.lines):
        line = chunk.first + start
        try:
            cells = next(reader)
        except csv.Error:
            chunk.position = start + 1
            cells = _misquoted(path, header, chunk.lines[start], line)
        if padded:
            cells = list(map(str.strip, cells))
        if cells in (header.cells, names) or not "".join(cells).strip():
            continue
        if len(cells) < needed or "".join(cells[width:]).strip():
            message = f"this row has {len(cells)} cells, but the header on line {header.line} has {width}"
            fix = f"Give every row all of its cells, and quote any that holds {header.separator!r}."
            raise refuse(message, file=path, line=line, fix=fix)
        rows[line] = cells[:width] + [""] * (width - len(cells))
    return rows


def _misquoted(path: Path, header: Header, text: str, line: int) -> list[str]:
    """Many programs write TSV with no quoting at all, so that a quote there is part of the text."""
    cells = text.removesuffix("\n").split("\t")
    if header.separator == "\t" and len(cells) == len(header.cells):
        return cells
    fix = 'Close the quote just before the separator, and write a quote inside a quoted cell twice: "".'
    raise refuse("a quoted cell in this row does not end where it should", file=path, line=line, fix=fix)
