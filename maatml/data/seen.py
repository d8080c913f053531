"""What a run trained on, kept as hashes, so that any later population can be checked against it."""

import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from maatml.cells import Row
from maatml.data.batch import Batch
from maatml.data.contents import Contents
from maatml.data.fingerprints import NOTHING, Hashes, among, distinct, hash_texts
from maatml.data.json_lines import read_json_lines
from maatml.data.prepared import LOCK, Population, current_lock, prepared_folder, split_file
from maatml.errors import refuse
from maatml.plan.dataset import Dataset
from maatml.records.files import locked, staged_file
from maatml.records.output import Output
from maatml.task import MESSAGES

SEEN = "seen.npz"

_FORMAT = "maatml-seen-v1"
_ROWS_IN_A_BATCH = 2000
_OF_ROWS = ("rows", "named-inputs", "texts")


@dataclass(frozen=True)
class Overlap:
    rows: int
    """Rows that the run trained on, or whose model input it did."""
    groups: int
    """Groups that it trained on, at the levels where the population must be apart from training."""

    def __bool__(self) -> bool:
        return bool(self.rows or self.groups)


def keep_seen(folder: Path, dataset: Dataset, run_directory: Path) -> None:
    # Any field that describes a row may be made a group later, so each of them is kept.
    payload = {dataset.id_field, dataset.request_field, dataset.target_field, MESSAGES, *dataset.features}
    payload.difference_update(dataset.group_fields())
    with locked(Output(folder).lock_of("prepared")):
        lock = current_lock(folder, dataset)
        parts: dict[str, list[Hashes]] = defaultdict(list)
        for batch in read_json_lines(split_file(prepared_folder(folder), "train")):
            for name, hashes in _marks(batch, dataset, batch.columns.keys() - payload).items():
                parts[name].append(distinct(hashes))
    arrays = {name: distinct(np.concatenate(hashes)) for name, hashes in sorted(parts.items())}
    with staged_file(run_directory / SEEN) as draft, draft.open("wb") as stream:
        np.savez(stream, allow_pickle=False, **{_FORMAT: np.empty(0, np.uint64)}, **arrays)
    lock.write(run_directory / LOCK)


def overlap(run_directory: Path, dataset: Dataset, population: Population) -> Overlap:
    fields = dataset.boundaries(population.name)
    kinds = _OF_ROWS[:2] if dataset.duplicates == "keep" else _OF_ROWS
    seen = _load(run_directory / SEEN, [*kinds, *map(_group_name, fields)])
    rows, groups = 0, defaultdict[str, set[int]](set)
    for batch in _batches(population.rows):
        marks = _marks(batch, dataset, fields)
        rows += int(np.any([among(marks[kind], seen[kind]) for kind in kinds], axis=0).sum())
        for name in map(_group_name, fields):
            groups[name].update(marks[name][among(marks[name], seen[name])].tolist())
    return Overlap(rows, max(map(len, groups.values()), default=0))


def repeat_codes(rows: Sequence[Row], dataset: Dataset) -> list[int] | None:
    """A code for each row, which rows with text share when their model input is the same."""
    texts = [text for batch in _batches(rows) for text in _texts(Contents(batch, dataset)).tolist()]
    codes: dict[int, int] = {}
    nothing = int(NOTHING)
    repeats = [
        codes.setdefault(~row if text == nothing else text, len(codes)) for row, text in enumerate(texts)
    ]
    return repeats if len(codes) < len(rows) else None


def _marks(batch: Batch, dataset: Dataset, fields: Iterable[str]) -> dict[str, Hashes]:
    contents = Contents(batch, dataset)
    ids = hash_texts(contents.keys(dataset.id_field))
    # An id with its input is still the same row after a label is corrected or a column added.
    marks = [ids + contents.hashes()[:, 1], ids + contents.inputs(), _texts(contents)]
    groups = {_group_name(field): hash_texts(contents.keys(field)) for field in fields}
    return dict(zip(_OF_ROWS, marks, strict=True)) | groups


def _texts(contents: Contents) -> Hashes:
    return np.where(contents.has_text(), contents.inputs(), NOTHING)


def _group_name(field: str) -> str:
    return f"group-{field.encode().hex()}"


def _batches(rows: Sequence[Row]) -> Iterator[Batch]:
    for start in range(0, len(rows), _ROWS_IN_A_BATCH):
        some = rows[start : start + _ROWS_IN_A_BATCH]
        yield Batch.of_rows(Path(), range(len(some)), some)


def _load(path: Path, names: Sequence[str]) -> dict[str, Hashes]:
    try:
        with np.load(path, allow_pickle=False) as stored:
            nothing = stored[_FORMAT]
            return {name: stored.get(name, nothing) for name in names}
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        message = "the record of what this run trained on is missing or damaged"
        raise refuse(message, file=path, fix="Restore it, or train again.") from None
