"""A few thousand rows of a table, held by column: a column at a time is many times faster than a row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, repeat
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

import msgspec

from maatml.cells import Row
from maatml.errors import Refusal, refuse, suggest

MAX_COLUMNS = 20_000
MAX_DEPTH = 100
MAX_ROW_BYTES = 64 << 20
ROWS_IN_A_BATCH = 2048


@dataclass
class Batch:
    file: Path
    lines: Sequence[int]
    """Where each row starts in its file. In Parquet or a JSON array, the row's number."""
    columns: dict[str, Sequence[Any]]
    """A missing cell is None."""
    source: list[bytes] | None = None
    """Each row as the line of JSON that it was read from."""

    @classmethod
    def of_rows(cls, file: Path, lines: Sequence[int], rows: Sequence[Row]) -> Self:
        names = dict.fromkeys(chain.from_iterable(rows))
        if len(names) > MAX_COLUMNS:
            raise refuse(f"its rows have more than {MAX_COLUMNS:,} different fields", file=file)
        return cls(file, lines, {name: [row.get(name) for row in rows] for name in names})

    @classmethod
    def of_structs(
        cls, file: Path, lines: Sequence[int], rows: Sequence[Any], shape: type[msgspec.Struct]
    ) -> Self:
        fields = zip(shape.__struct_encode_fields__, shape.__struct_fields__, strict=True)
        return cls(file, lines, {name: list(map(attrgetter(field), rows)) for name, field in fields})

    def __len__(self) -> int:
        return len(self.lines)

    def column(self, name: str | None) -> Sequence[Any]:
        return self.columns[name] if name in self.columns else [None] * len(self)

    def rename(self, names: dict[str, str]) -> None:
        if names:
            self.columns = {names.get(name, name): cells for name, cells in self.columns.items()}
            self.source = None

    def rows(self) -> list[Row]:
        if self.source is not None:
            return list(map(msgspec.json.decode, self.source))
        cells = zip(*self.columns.values(), strict=True)
        return list(map(dict, map(zip, repeat(list(self.columns)), cells)))

    def json_lines(self) -> bytes:
        if self.source is not None:
            return b"\n".join([*self.source, b""])
        shape = row_type(tuple(self.columns))
        rows = list(map(shape, *self.columns.values())) if shape else self.rows()
        return msgspec.json.Encoder().encode_lines(rows)

    def lacks(self, name: str, row: int) -> Refusal:
        """The refusal of a row that has nothing in a column that it needs."""
        if name not in self.columns:
            return no_column(self.file, name, self.columns, self.lines[row])
        return refuse(f"this row has no '{name}'", file=self.file, line=self.lines[row])


@lru_cache(maxsize=16)
def row_type(names: tuple[str, ...], others: bool = False) -> type[msgspec.Struct] | None:
    """A row of these fields, twice as quick as a dict in and out of JSON. It may skip `others`."""
    fields = [
        (f"f{position}", Any, msgspec.field(default=None, name=name)) for position, name in enumerate(names)
    ]
    try:
        return msgspec.defstruct("Row", fields, forbid_unknown_fields=not others, gc=False)
    except ValueError:
        # It takes no name with a quote, a backslash or a control character.
        return None


def no_column(file: Path, name: str, present: Iterable[str], line: int | None = None) -> Refusal:
    return refuse(f"there is no column '{name}'", file=file, line=line, fix=suggest(name, present))


def loosely(name: str) -> str:
    """A column's name, whatever its case, padding and word separators."""
    return "_".join(name.casefold().replace("_", " ").replace("-", " ").split())


def respellings(file: Path, present: Iterable[str], named: Sequence[str]) -> dict[str, str]:
    """The columns of a file that stand for a named one under another spelling."""
    found = list(present)
    renames = {}
    for name in set(named).difference(found):
        matches = [other for other in found if other not in named and loosely(other) == loosely(name)]
        if len(matches) > 1:
            message = f"both '{matches[0]}' and '{matches[1]}' could be the column '{name}'"
            raise refuse(message, file=file, fix="Name one of them exactly.")
        renames.update(dict.fromkeys(matches, name))
    return renames


def not_utf8(file: Path) -> Refusal:
    with file.open(encoding="utf-8", errors="replace") as stream:
        line = next((number for number, text in enumerate(stream, 1) if "\ufffd" in text), None)
    fix = "Save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')."
    return refuse("this is not UTF-8 text", file=file, line=line, fix=fix)
