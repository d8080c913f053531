"""A file of a dataset's rows, read so that each format gives the same cells."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from maatml.data.batch import Batch
from maatml.data.contents import Contents
from maatml.data.tables import is_delimited, read_batches
from maatml.plan.dataset import Dataset


def read_contents(path: Path, dataset: Dataset) -> Iterator[Contents]:
    for batch in read_batches(path, optional=dataset.named_fields()):
        if is_delimited(path):
            _decode_structures(batch, dataset)
        yield Contents(batch, dataset)


def _decode_structures(batch: Batch, dataset: Dataset) -> None:
    """A CSV cell can hold an object or a list only as JSON text. A request is text whatever it looks like."""
    for name, cells in batch.columns.items():
        if name != dataset.request_field:
            joined = "".join(filter(None, cells))
            if "{" in joined or "[" in joined:
                batch.columns[name] = list(map(_structure, cells))


def _structure(cell: str | None) -> object:
    if cell and cell[0] in "{[":
        try:
            return msgspec.json.decode(cell)
        except (msgspec.DecodeError, RecursionError):
            pass
    return cell
