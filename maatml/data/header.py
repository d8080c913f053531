"""Finding the separator and the header of a CSV file, below any title."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from maatml.data.batch import MAX_COLUMNS, loosely
from maatml.errors import refuse

_LINES_SEARCHED = 200


@dataclass(frozen=True)
class Header:
    separator: str
    line: int
    last_line: int
    cells: list[str]

    @property
    def names(self) -> list[str]:
        """A column's name is empty where the header leaves it out."""
        return [cell.strip() for cell in self.cells]

    @property
    def padded(self) -> bool:
        """Whether the file sets its cells off with spaces, which are then no part of them."""
        spaced = sum(cell != cell.strip() for cell in self.cells)
        return spaced > 0 and 2 * spaced >= len(self.cells)


def find_header(path: Path, named: Sequence[str]) -> Header | None:
    """The record that has most of the named columns or, failing that, the first of the table's width."""
    with path.open(encoding="utf-8-sig") as stream:
        head = list(islice(stream, _LINES_SEARCHED))
    wanted = set(map(loosely, named))
    separators = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    candidates = [candidate for mark in separators for candidate in _candidates(head, mark, wanted)]
    if not candidates:
        return None
    header = max(candidates, key=lambda candidate: candidate[0])[1]
    if len(header.cells) > MAX_COLUMNS:
        raise refuse(f"it has more than {MAX_COLUMNS:,} columns", file=path, line=header.line)
    if twice := [name for name, count in Counter(header.names).items() if name and count > 1]:
        fix = "Give each column a name of its own, in a header above the rows."
        first, second, *_ = (n for n, name in enumerate(header.names, 1) if name == twice[0])
        raise refuse(f"columns {first} and {second} have the same name", file=path, line=header.line, fix=fix)
    return header


def _candidates(head: list[str], separator: str, wanted: set[str]) -> list[tuple[tuple[int, ...], Header]]:
    reader = csv.reader(head, delimiter=separator)
    records, line = [], 1
    for cells in reader:
        if any(map(str.strip, cells)):
            records.append(Header(separator, line, reader.line_num, cells))
        line = reader.line_num + 1
    widths = Counter(len(record.cells) for record in records)
    fullest = max((sum(map(bool, record.names)) for record in records), default=0)

    def score(record: Header) -> tuple[int, ...]:
        width, names = len(record.cells), [name.strip('"') for name in record.names if name]
        matches = len(wanted.intersection(map(loosely, names)))
        return matches, 2 * len(names) > fullest > 1, widths[width] if width > 1 else 0

    return [(score(record), record) for record in records]
