"""The one reader of tables: JSON Lines, a JSON array, CSV, TSV and Parquet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maatml.cells import Row, as_number, as_texts
from maatml.data.batch import Batch, no_column, respellings
from maatml.data.delimited import read_delimited
from maatml.data.json_array import is_json_array, read_json_array
from maatml.data.json_lines import read_json_lines
from maatml.errors import refuse

_JSON = {".jsonl", ".ndjson", ".json"}
_DELIMITED = {".csv", ".tsv", ".tab", ".txt"}
_PARQUET = {".parquet", ".pq"}


def is_delimited(path: Path) -> bool:
    return path.suffix.lower() in _DELIMITED


def read_batches(path: Path, columns: Sequence[str] = (), optional: Sequence[str] = ()) -> Iterator[Batch]:
    """The file's rows, with the named columns spelt as the caller spells them."""
    named = [*columns, *optional]
    present: dict[str, None] = {}
    empty = True
    for batch in _read(path, named):
        batch.rename(respellings(path, batch.columns, named))
        present.update(dict.fromkeys(batch.columns))
        empty = False
        if path.suffix.lower() not in _JSON:
            _require(path, columns, present)
        yield batch
    if empty:
        raise refuse("it has no rows", file=path)
    # In JSON, any row may be the first to have a field.
    _require(path, columns, present)


def _require(path: Path, columns: Sequence[str], present: dict[str, None]) -> None:
    for name in columns:
        if name not in present:
            raise no_column(path, name, present)


def _read(path: Path, named: Sequence[str]) -> Iterator[Batch]:
    if not path.is_file():
        raise refuse("no such file", file=path)
    if path.suffix.lower() in _JSON:
        return read_json_array(path) if is_json_array(path) else read_json_lines(path)
    if is_delimited(path):
        return read_delimited(path, named)
    if path.suffix.lower() in _PARQUET:
        from maatml.data.parquet import read_parquet

        return read_parquet(path)
    fix = "Save it as JSON Lines (.jsonl), CSV (.csv), TSV (.tsv) or Parquet (.parquet)."
    raise refuse("this kind of file cannot be read as a table", file=path, fix=fix)


def read_rows(
    path: Path, columns: Sequence[str] = (), optional: Sequence[str] = ()
) -> Iterator[tuple[int, Row]]:
    """Each row with its line. `columns` must be in the file; they and `optional` find its header."""
    for batch in read_batches(path, columns, optional):
        yield from zip(batch.lines, batch.rows(), strict=True)


@dataclass(frozen=True)
class Columns:
    lines: NDArray[np.int64]
    text: dict[str, NDArray[np.object_]]
    """Cells as `as_text` gives them."""
    numbers: dict[str, NDArray[np.float64]]

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return name in self.text or name in self.numbers

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.numbers[name] if name in self.numbers else self.text[name]


def read_columns(
    path: Path, text: Sequence[str] = (), numbers: Sequence[str] = (), optional: Sequence[str] = ()
) -> Columns:
    """Whole columns, with no cell missing.

    A column in `optional` (text, unless it is in `numbers`) is left out when the file lacks it, and may
    have gaps: None in text, NaN in numbers.
    """
    texts = dict.fromkeys([*text, *(name for name in optional if name not in numbers)])
    required = [name for name in (*text, *numbers) if name not in optional]
    words: dict[str, list[str | None]] = {name: [] for name in texts}
    figures: dict[str, list[NDArray[np.float64]]] = {name: [] for name in numbers}
    lines, present = [], set[str]()
    for batch in read_batches(path, required, optional):
        present.update(batch.columns)
        lines.append(line_numbers(batch))
        for name, cells in words.items():
            cells += _texts(batch, name, name in required)
        for name, parts in figures.items():
            parts.append(_numbers(batch, name, name in required))
    return Columns(
        np.concatenate(lines),
        {name: np.array(cells, dtype=object) for name, cells in words.items() if name in present},
        {name: np.concatenate(parts) for name, parts in figures.items() if name in present},
    )


def line_numbers(batch: Batch) -> NDArray[np.int64]:
    lines = batch.lines
    return np.arange(lines.start, lines.stop) if isinstance(lines, range) else np.array(lines, np.int64)


def _texts(batch: Batch, name: str, required: bool) -> Sequence[str | None]:
    texts = as_texts(batch.column(name))
    if required and not all(texts):
        raise batch.lacks(name, texts.index(None))
    return texts


def _numbers(batch: Batch, name: str, required: bool) -> NDArray[np.float64]:
    cells = batch.column(name)
    try:
        numbers = np.fromiter(map(float, cells), np.float64, len(cells))
        if np.isfinite(numbers).all():
            return numbers
    except (TypeError, ValueError, OverflowError):
        pass
    return np.array([_number(batch, name, row, cell, required) for row, cell in enumerate(cells)], np.float64)


def _number(batch: Batch, name: str, row: int, cell: object, required: bool) -> float | None:
    try:
        number = as_number(cell)
    except ValueError as error:
        raise refuse(f"'{name}' is {error}", file=batch.file, line=batch.lines[row]) from None
    if number is None and required:
        raise batch.lacks(name, row)
    return number
