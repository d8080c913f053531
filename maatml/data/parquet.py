"""Parquet, as the values that the same rows have in JSON."""

import glob
from collections.abc import Iterator
from pathlib import Path

import duckdb

from maatml.data.batch import ROWS_IN_A_BATCH, Batch
from maatml.data.json_lines import numbered
from maatml.errors import refuse

_LOCAL = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 2}
_PANDAS_INDEX = "__index_level_0__"
_TABLE = "read_parquet(?, hive_partitioning = false)"


def read_parquet(path: Path) -> Iterator[Batch]:
    try:
        with duckdb.connect(config={**_LOCAL}) as connection:
            connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            file = [glob.escape(str(path.resolve()))]
            described = connection.execute(f"SELECT * FROM {_TABLE} LIMIT 0", file).description
            fields = ", ".join(_field(name, kind.id) for name, kind, *_ in described if name != _PANDAS_INDEX)
            # DuckDB writes the JSON on its own threads, and one value a row crosses into Python quickest.
            rows = connection.execute(f"SELECT encode(to_json(struct_pack({fields}))) FROM {_TABLE}", file)
            chunks = iter(lambda: [line for (line,) in rows.fetchmany(ROWS_IN_A_BATCH)], [])
            yield from numbered(path, chunks)
    except duckdb.Error as error:
        # The library's message may quote a cell.
        cause = type(error).__name__
        raise refuse(f"this is not a Parquet file that can be read ({cause})", file=path) from None


def _field(name: str, kind: str) -> str:
    column = '"' + name.replace('"', '""') + '"'
    # By way of text, a single-precision 0.1 stays 0.1.
    return f"{column} := {column}::VARCHAR::DOUBLE" if kind == "float" else f"{column} := {column}"
