"""CSV and TSV. Every cell stays text, so that `yes`, `0123` and `1.10` are what was typed."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from maatml.data.batch import MAX_ROW_BYTES, Batch, not_utf8, respellings
from maatml.data.csv_records import read_cells
from maatml.data.decimal_commas import DecimalCommas
from maatml.data.header import Header, find_header


def read_delimited(path: Path, named: Sequence[str]) -> Iterator[Batch]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    try:
        if (header := find_header(path, named)) is None:
            return
        renames = respellings(path, header.names, named)
        names = [renames.get(name, name) for name in header.names]
        numbers = DecimalCommas(lambda: _batches(path, header, names), header.separator, named)
        for batch in _batches(path, header, names):
            numbers.normalise(batch)
            yield batch
    except UnicodeDecodeError:
        raise not_utf8(path) from None


def _batches(path: Path, header: Header, names: list[str]) -> Iterator[Batch]:
    for lines, columns in read_cells(path, header):
        yield Batch(
            path, lines, {name: _with_gaps(cells) for name, cells in zip(names, columns, strict=True) if name}
        )


def _with_gaps(cells: Sequence[str]) -> Sequence[str | None]:
    return cells if all(cells) else [cell or None for cell in cells]
