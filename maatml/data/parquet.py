"""Parquet, as the values that the same rows have in JSON."""

import glob
from collections.abc import Iterator
from pathlib import Path

import duckdb
import msgspec

from maatml.data.batch import Batch
from maatml.errors import refuse

_ROWS_IN_A_BATCH = 2048
_LOCAL = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 2}
_TABLE = "read_parquet(?, hive_partitioning = false)"
_PLAIN = {"varchar", "boolean", "tinyint", "smallint", "integer", "bigint"}
_FRACTIONAL = {"float", "double", "decimal"}
_NESTED = {"struct", "list", "array", "map"}


def read_parquet(path: Path) -> Iterator[Batch]:
    try:
        with duckdb.connect(config={**_LOCAL}) as connection:
            connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            file = [glob.escape(str(path.resolve()))]
            described = connection.execute(f"SELECT * FROM {_TABLE} LIMIT 0", file).description
            kinds = {name: kind.id for name, kind, *_ in described}
            kinds.pop("__index_level_0__", None)
            selected = ", ".join(_expression(name, kind) for name, kind in kinds.items())
            rows = connection.execute(f"SELECT {selected} FROM {_TABLE}", file)
            first = 1
            while records := rows.fetchmany(_ROWS_IN_A_BATCH):
                columns = dict(zip(kinds, zip(*records, strict=True), strict=True))
                for name in (name for name, kind in kinds.items() if kind in _NESTED):
                    columns[name] = tuple(cell and msgspec.json.decode(cell) for cell in columns[name])
                yield Batch(path, range(first, first + len(records)), {**columns})
                first += len(records)
    except (duckdb.Error, msgspec.DecodeError) as error:
        # The library's message may quote a cell.
        cause = type(error).__name__
        raise refuse(f"this is not a Parquet file that can be read ({cause})", file=path) from None


def _expression(name: str, kind: str) -> str:
    column = '"' + name.replace('"', '""') + '"'
    if kind.removeprefix("u") in _PLAIN:
        return column
    if kind in _FRACTIONAL:
        # By way of text, a single-precision 0.1 stays 0.1.
        number = column if kind == "double" else f"{column}::VARCHAR::DOUBLE"
        return f"nullif({number}, 'NaN'::DOUBLE)"
    return f"to_json({column})" if kind in _NESTED else f"{column}::VARCHAR"
