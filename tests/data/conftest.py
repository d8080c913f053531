import csv
import json
from pathlib import Path

import duckdb
import pytest

from maatml.data.preparation import prepare
from maatml.data.prepared import load_population
from maatml.errors import Refusal
from maatml.plan.dataset import Dataset


class Folder:
    """A model folder with synthetic rows, and shorthand for preparing it."""

    def __init__(self, path: Path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)

    @staticmethod
    def rows(count=120, start=0, **fields):
        """Twenty cameras on five sites, each camera with two clips."""
        return [
            {
                "sample_id": f"s{number}",
                "request": f"Secret text {number}",
                "expected": "yes" if number % 3 else "no",
                "clip": f"c{number % 40}",
                "camera": f"G{number % 20}",
                "site": f"S{number % 5}",
                **fields,
            }
            for number in range(start, start + count)
        ]

    def write(self, name, rows):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(rows, str | bytes):
            path.write_bytes(rows.encode() if isinstance(rows, str) else rows)
        elif path.suffix == ".jsonl":
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        elif path.suffix == ".parquet":
            lines = self.write("for-parquet.jsonl", rows)
            duckdb.execute("COPY (FROM read_json($1)) TO $2", [str(lines), str(path)])
            lines.unlink()
        else:
            with path.open("w", newline="", encoding="utf-8") as stream:
                names = dict.fromkeys(name for row in rows for name in row)
                writer = csv.DictWriter(stream, names, delimiter="\t" if path.suffix == ".tsv" else ",")
                writer.writeheader()
                writer.writerows({name: _cell(cell) for name, cell in row.items()} for row in rows)
        return path

    def prepare(self, rows=None, file="seed.jsonl", **settings):
        if rows is not None:
            self.write(file, rows)
        self.dataset = Dataset(**{"seed_samples": file, **settings})
        return prepare(self.path, self.dataset)

    def refusal(self, rows=None, **settings):
        with pytest.raises(Refusal) as caught:
            self.prepare(rows, **settings)
        assert "Secret" not in str(caught.value)
        return str(caught.value)

    def population(self, name):
        return load_population(self.path, self.dataset, name)

    def values(self, name, field):
        return {row[field] for row in self.population(name).rows}


def _cell(cell):
    return json.dumps(cell) if isinstance(cell, dict | list) else cell


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "model")


@pytest.fixture(scope="session")
def new_folder(tmp_path_factory):
    return lambda: Folder(tmp_path_factory.mktemp("model"))
