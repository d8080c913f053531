"""What a run trained on, kept as hashes, so that any later population can be checked against it."""

import zipfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from maatml.data.contents import Contents, contents_of
from maatml.data.fingerprints import NOTHING, Hashes, among, distinct, hash_texts
from maatml.data.json_lines import read_json_lines
from maatml.data.prepared import Population, current_lock, prepared_folder, split_file
from maatml.errors import refuse
from maatml.plan.dataset import Dataset
from maatml.records.corpus import CorpusLock
from maatml.records.files import locked, staged_file
from maatml.records.output import LOCK, Output
from maatml.task import MESSAGES

SEEN = "seen.npz"

_FORMAT = "maatml-seen-v1"
_SKETCH = 48
_NAMED_INPUTS, _FEATURES, _CHANCE, _VAL = "named-inputs", "lone-features", "chance", "val"
_OF_ROWS = ("rows", _NAMED_INPUTS, "texts")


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
    parts: dict[str, list[Hashes]] = defaultdict(list)
    with locked(Output(folder).lock_of("prepared")):
        lock = current_lock(folder, dataset)
        for batch in read_json_lines(split_file(prepared_folder(folder), "train")):
            for name, hashes in _marks(Contents(batch, dataset), batch.columns.keys() - payload).items():
                parts[name].append(hashes if name == _FEATURES else distinct(hashes))
        for batch in read_json_lines(split_file(prepared_folder(folder), "val")):
            parts[_VAL].append(_marks(Contents(batch, dataset), ())[_NAMED_INPUTS])
    features, times = np.unique(np.concatenate(parts.pop(_FEATURES)), return_counts=True)
    arrays = {name: distinct(np.concatenate(hashes)) for name, hashes in sorted(parts.items())}
    # Good and Turing: how often a new row would match, by chance, features that training held just once.
    arrays |= {
        _FEATURES: features[times == 1],
        _CHANCE: np.array([2 * ((times == 2).sum() + 1) / times.sum()]),
    }
    with staged_file(run_directory / SEEN) as draft, draft.open("wb") as stream:
        np.savez(stream, allow_pickle=False, **{_FORMAT: np.empty(0, np.uint64)}, **arrays)
    lock.write(run_directory / LOCK)


def overlap(
    run_directory: Path, dataset: Dataset, population: Population, chose_on_val: bool = False
) -> Overlap:
    """Inputs are compared as the run read them. One that chose its weights on val has seen val too."""
    fields = dataset.boundaries(population.name)
    kinds = _OF_ROWS[:2] if dataset.duplicates == "keep" else _OF_ROWS
    seen = _load(run_directory / SEEN, [*kinds, _FEATURES, _CHANCE, _VAL, *map(_group_name, fields)])
    lock = CorpusLock.read(run_directory / LOCK)
    as_read = _as_locked(dataset, lock)
    # The values of a feature were not kept. Should it have become a group since, any of them may be seen.
    unkept = {name for name in map(_group_name, as_read.features) if name in seen and not len(seen[name])}
    rows, features, groups = 0, set[int](), defaultdict[str, set[int]](set)
    for contents in contents_of(population.rows, as_read):
        marks = _marks(contents, fields)
        found = [among(marks[kind], seen[kind]) for kind in kinds]
        if chose_on_val and population.name != "val":
            found.append(among(marks[_NAMED_INPUTS], seen[_VAL]))
        rows += int(np.any(found, axis=0).sum())
        features.update(marks[_FEATURES][among(marks[_FEATURES], seen[_FEATURES])].tolist())
        for name in map(_group_name, fields):
            is_seen = marks[name] != NOTHING if name in unkept else among(marks[name], seen[name])
            groups[name].update(marks[name][is_seen].tolist())

    # Rows without text or lasting ids are known only by their features, which strangers may share too.
    by_chance = len(population.rows) * float(seen[_CHANCE].sum())
    is_new = all(population.digest != held.digest for held in lock.populations.values())
    if is_new and len(features) > 2 * by_chance + 3 * by_chance**0.5 + 1:
        rows = max(rows, len(features))
    return Overlap(rows, max(map(len, groups.values()), default=0))


def sketch(population: Population, dataset: Dataset) -> tuple[str, ...]:
    """The lowest hashes of the inputs. Populations that share a tenth of their rows share some of these."""
    inputs = np.concatenate([contents.inputs() for contents in contents_of(population.rows, dataset)])
    return tuple(f"{value:016x}" for value in np.unique(inputs)[:_SKETCH].tolist())


def _as_locked(dataset: Dataset, lock: CorpusLock) -> Dataset:
    keys = ("request_field", "features")
    return dataset.model_copy(
        update={key: lock.settings.get(key, Dataset.model_fields[key].default) for key in keys}
    )


def _marks(contents: Contents, fields: Iterable[str]) -> dict[str, Hashes]:
    ids = hash_texts(contents.keys(contents.dataset.id_field))
    # An id with its input is still the same row after a label is corrected or a column added.
    inputs, has_text = contents.inputs(), contents.has_text()
    marks = [ids + contents.hashes()[:, 1], ids + inputs, np.where(has_text, inputs, NOTHING)]
    groups = {_group_name(field): hash_texts(contents.keys(field)) for field in fields}
    return dict(zip(_OF_ROWS, marks, strict=True)) | groups | {_FEATURES: np.where(has_text, NOTHING, inputs)}


def _group_name(field: str) -> str:
    return f"group-{field.encode().hex()}"


def _load(path: Path, names: Sequence[str]) -> dict[str, Hashes]:
    try:
        with np.load(path, allow_pickle=False) as stored:
            nothing = stored[_FORMAT]
            return {name: stored.get(name, nothing) for name in names}
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        message = "the record of what this run trained on is missing or damaged"
        raise refuse(message, file=path, fix="Restore it, or train again.") from None
