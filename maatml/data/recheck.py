"""Checking the splits on disk from their rows, taking none of the lock's word for it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from maatml.data.batch import Batch, row_type
from maatml.data.contents import Contents
from maatml.data.dealing import POPULATIONS
from maatml.data.fingerprints import Hashes, digest_rows, hash_texts, key, keys, spell_column
from maatml.data.isolation import pin_names, straddlers
from maatml.data.json_lines import read_json_lines
from maatml.data.prepared import split_file
from maatml.errors import Problem, Refusal
from maatml.plan.dataset import Dataset
from maatml.records.corpus import CorpusLock

_CHUNK_BYTES = 1 << 20


def recheck(prepared: Path, dataset: Dataset, lock: CorpusLock) -> Iterator[Problem]:
    """Count each split, hash the rows of test and blind anew, and hold every group to the policy."""
    fields = dataset.group_fields()
    try:
        splits = [
            _groups(split_file(prepared, name), fields) for name in POPULATIONS if name in lock.populations
        ]
        yield from _changed_rows(prepared, dataset, lock)
    except (OSError, ValueError, msgspec.DecodeError, Refusal):
        yield Problem("a prepared split is missing, or is not whole JSON Lines")
        return
    sizes = [len(split[fields[0]]) for split in splits]
    for name, size in zip(POPULATIONS, sizes, strict=False):
        if size != lock.populations[name].rows:
            yield Problem(f"{name} has {size:,} rows, but the lock says {lock.populations[name].rows:,}")

    places = np.repeat(np.arange(len(sizes), dtype=np.int8), sizes)
    groups = {field: np.concatenate([split[field] for split in splits]) for field in fields}

    def name_groups(field: str, rows: Sequence[int]) -> list[str]:
        files = [split_file(prepared, name) for name in POPULATIONS[: len(sizes)]]
        cells = (cell for file in files for batch in _narrowly(file, [field]) for cell in batch.column(field))
        wanted = set(rows)
        return [key(cell) for row, cell in enumerate(cells) if row in wanted]

    yield from straddlers(groups, places, dataset, name_groups)


def _changed_rows(prepared: Path, dataset: Dataset, lock: CorpusLock) -> Iterator[Problem]:
    recorded = {"test": lock.benchmark_version}
    if "blind" in lock.populations:
        recorded["blind"] = lock.populations["blind"].digest
    for name, digest in recorded.items():
        ids, hashes = [np.empty(0, np.uint64)], [np.empty((0, 2), np.uint64)]
        for batch in read_json_lines(split_file(prepared, name)):
            contents = Contents(batch, dataset)
            ids.append(hash_texts(contents.keys(dataset.id_field)))
            hashes.append(contents.hashes())
        pins = pin_names(dataset.pins.benchmark) if name == "test" else []
        found = digest_rows(np.concatenate(ids), np.concatenate(hashes), pins)
        if not found == digest == lock.populations[name].digest:
            yield Problem(f"the rows of {name} are not those that the lock names")


def _groups(file: Path, fields: Sequence[str]) -> dict[str, Hashes]:
    parts: dict[str, list[Hashes]] = {field: [np.empty(0, np.uint64)] for field in fields}
    for batch in _narrowly(file, fields):
        for field, hashes in parts.items():
            hashes.append(hash_texts(keys(spell_column(batch.column(field)))))
    return {field: np.concatenate(hashes) for field, hashes in parts.items()}


def _narrowly(file: Path, fields: Sequence[str]) -> Iterator[Batch]:
    """Just some fields of a file that `prepare` wrote, which is four times as quick as reading them all."""
    if (shape := row_type(tuple(fields), others=True)) is None:
        yield from read_json_lines(file)
        return
    with file.open("rb") as stream:
        while chunk := stream.read(_CHUNK_BYTES) + stream.readline():
            rows = msgspec.json.Decoder(shape).decode_lines(chunk)
            yield Batch.of_structs(file, range(len(rows)), rows, shape)
