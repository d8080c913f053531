"""CSV and TSV. Every cell stays text, so that `yes`, `0123` and `1.10` are what was typed."""

import csv
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from pathlib import Path

from maatml.data.batch import MAX_ROW_BYTES, Batch, not_utf8, respellings
from maatml.data.decimal_commas import DecimalCommas
from maatml.data.header import Header, find_header
from maatml.errors import refuse

_CELLS_IN_A_BATCH = 16_000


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
    for lines, records in _records(path, header):
        if header.padded:
            records = [list(map(str.strip, record)) for record in records]
        if not _regular(records, header):
            lines, records = _tidy(path, header, lines, records)
        if records:
            columns = zip(names, zip(*records, strict=True), strict=True)
            yield Batch(path, lines, {name: _with_gaps(cells) for name, cells in columns if name})


def _records(path: Path, header: Header) -> Iterator[tuple[Sequence[int], list[list[str]]]]:
    with path.open(encoding="utf-8-sig") as stream:
        body = islice(stream, header.last_line, None)
        reader = csv.reader(body, delimiter=header.separator, skipinitialspace=header.padded, strict=True)
        while True:
            first = header.last_line + reader.line_num + 1
            records: list[list[str]] = []
            try:
                records.extend(islice(reader, _CELLS_IN_A_BATCH // len(header.cells) + 16))
            except csv.Error:
                message = "a quoted cell in this row does not end where it should"
                fix = 'Close the quote, and write a quote inside a quoted cell twice: "".'
                raise refuse(message, file=path, line=_starts(first, records)[-1], fix=fix) from None
            if not records:
                return
            after = header.last_line + reader.line_num + 1
            one_line_each = after - first == len(records)
            yield (range(first, after) if one_line_each else _starts(first, records)[:-1]), records


def _starts(first: int, records: list[list[str]]) -> list[int]:
    """The line of each record, and of the one after them."""
    return list(accumulate(("".join(record).count("\n") + 1 for record in records), initial=first))


def _regular(records: list[list[str]], header: Header) -> bool:
    return (
        set(map(len, records)) == {len(header.cells)}
        and all(record[0].strip() for record in records)
        and header.cells not in records
    )


def _tidy(
    path: Path, header: Header, lines: Sequence[int], records: list[list[str]]
) -> tuple[list[int], list[list[str]]]:
    """Leave out empty rows, and the header where it stands again because files were joined."""
    width = len(header.cells)
    needed = max(position for position, name in enumerate(header.names, 1) if name)
    kept_lines, kept = [], []
    for line, record in zip(lines, records, strict=True):
        if record == header.cells or not "".join(record).strip():
            continue
        if len(record) < needed or "".join(record[width:]).strip():
            message = f"this row has {len(record)} cells, but the header on line {header.line} has {width}"
            fix = f"Give every row all of its cells, and quote any that holds {header.separator!r}."
            raise refuse(message, file=path, line=line, fix=fix)
        kept_lines.append(line)
        kept.append(record[:width] + [""] * (width - len(record)))
    return kept_lines, kept


def _with_gaps(cells: Sequence[str]) -> Sequence[str | None]:
    return cells if all(cells) else [cell or None for cell in cells]
