"""The splits on disk: whether they still describe the dataset, and their rows."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from maatml.cells import Row, as_text
from maatml.data.sources import find_sources, locate
from maatml.digests import digest_file
from maatml.errors import Problem, Refusal, refuse, suggest
from maatml.plan.dataset import Dataset
from maatml.records.corpus import CorpusLock
from maatml.records.files import settled
from maatml.records.output import LOCK, Output


@dataclass(frozen=True)
class Population:
    name: str
    digest: str
    rows: list[Row]
    """In the order of their ids, so that the order of the source files changes nothing."""
    ids: list[str]
    group_field: str | None
    """The field that rows are clustered by. Only `family` may be missing from some of them."""
    repeats: list[int] | None
    """A code for each row, shared by rows with the same model input. None if no text repeats."""


def prepared_folder(folder: Path) -> Path:
    return settled(Output(folder).prepared)


def split_file(prepared: Path, name: str) -> Path:
    return prepared / f"{name}.jsonl"


def read_lock(folder: Path) -> CorpusLock | None:
    """None if the folder was never prepared, or its lock cannot be read."""
    try:
        return CorpusLock.read(prepared_folder(folder) / LOCK)
    except Refusal:
        return None


def staleness(folder: Path, dataset: Dataset) -> list[str]:
    """Why the splits on disk do not describe today's settings and files. Empty when they do."""
    return _reasons(folder, dataset, read_lock(folder))


def current_lock(folder: Path, dataset: Dataset) -> CorpusLock:
    lock = read_lock(folder)
    reasons = _reasons(folder, dataset, lock)
    if lock is None or reasons:
        raise _stale(folder, reasons)
    return lock


def load_population(folder: Path, dataset: Dataset, name: str) -> Population:
    import msgspec

    from maatml.data.repeats import repeat_codes

    lock = current_lock(folder, dataset)
    if name not in lock.populations:
        fix = "Set dataset.blind_samples." if name == "blind" else suggest(name, lock.populations)
        raise refuse(f"there is no population '{name}'", fix=fix)
    entry = lock.populations[name]
    data = split_file(prepared_folder(folder), name).read_bytes()
    if hashlib.sha256(data).hexdigest() != entry.sha256:
        raise _stale(folder, [f"the prepared {name} split changed while it was being read"])
    rows = msgspec.json.Decoder().decode_lines(data)
    rows.sort(key=lambda row: as_text(row[dataset.id_field]) or "")
    ids = [as_text(row[dataset.id_field]) or "" for row in rows]
    repeats = repeat_codes(rows, dataset) if entry.repeats.within else None
    return Population(name, entry.digest, rows, ids, entry.group_field, repeats)


def _stale(folder: Path, reasons: list[str]) -> Refusal:
    *others, last = reasons
    return Refusal(*map(Problem, others), Problem(last, fix=f"Run `maatml prepare {folder}`."))


def _reasons(folder: Path, dataset: Dataset, lock: CorpusLock | None) -> list[str]:
    prepared = prepared_folder(folder)
    if lock is None:
        damaged = (prepared / LOCK).exists()
        return [f"the prepared {LOCK} cannot be read" if damaged else "the data has not been prepared"]
    settings = dataset.split_settings()
    if changed := sorted(
        key for key in settings | lock.settings if settings.get(key) != lock.settings.get(key)
    ):
        return [f"dataset.{key} has changed since the data was prepared" for key in changed]
    try:
        sources = {(source.role, source.name): source.path for source in find_sources(folder, dataset)}
        table = locate(folder, "attribution", dataset.attribution) if dataset.attribution else None
    except Refusal as refusal:
        return [problem.message for problem in refusal.problems]

    recorded = {(file.role, file.path): file.sha256 for file in lock.inputs}
    reasons = [f"{name} is new among the {role}" for role, name in sources if (role, name) not in recorded]
    reasons += [
        f"{name} is no longer among the {role}" for role, name in recorded if (role, name) not in sources
    ]
    edited = "has been edited since the data was prepared"
    files = [(path, recorded[key], f"{key[1]} {edited}") for key, path in sources.items() if key in recorded]
    if table:
        files.append((table.path, lock.attribution_sha256 or "", f"{table.name} {edited}"))
    files += [
        (
            split_file(prepared, name),
            entry.sha256,
            f"the prepared {name} split is missing, cut short or edited",
        )
        for name, entry in lock.populations.items()
    ]
    with ThreadPoolExecutor(4) as pool:
        intact = pool.map(lambda file: file[0].is_file() and digest_file(file[0]) == file[1], files)
    return reasons + [reason for (_, _, reason), same in zip(files, intact, strict=True) if not same]
