"""A pool of prompts for a teacher to label, and the proof that it stands apart from held-out rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from maatml.cells import Row
from maatml.data.batch import Batch, not_utf8
from maatml.data.contents import Contents, said
from maatml.data.dataset_files import read_contents
from maatml.data.dealing import HOME, POPULATIONS
from maatml.data.fingerprints import Hashes, among, distinct, fold, hash_texts
from maatml.data.preparation import prepare
from maatml.data.prepared import prepared_folder, split_file, staleness
from maatml.data.sources import find_sources
from maatml.errors import Problem, Refusal, listing, refuse
from maatml.plan.dataset import Dataset
from maatml.task import MESSAGES, Task

LABELLED_BY = "labelled_by_model"
"""The field in which a distilled row names its teacher."""


@dataclass(frozen=True)
class Pool:
    file: Path
    lines: list[int]
    rows: list[Row]
    marks: dict[str | None, Hashes]
    """Each row's hash of every field that groups it and, under None, of its model input."""

    @classmethod
    def read(cls, file: Path, dataset: Dataset) -> Self:
        lines, rows, parts, ids = list[int](), list[Row](), [], dict[str, int]()
        for contents in (_lines if file.suffix.lower() == ".txt" else read_contents)(file, dataset):
            batch = contents.batch
            if not (has_text := contents.has_text()).all():
                raise batch.lacks(dataset.request_field or MESSAGES, int(has_text.argmin()))
            # Without its groups a row could not be checked here, and `prepare` would refuse it later.
            for field in dataset.required_fields():
                if "" in (cells := contents.keys(field)):
                    raise batch.lacks(field, cells.index(""))
            for line, name in zip(batch.lines, contents.keys(dataset.id_field), strict=True):
                if name and (first := ids.setdefault(name, line)) != line:
                    fix = f"Make each '{dataset.id_field}' unique."
                    raise refuse(f"this row has the id of line {first}", file=file, line=line, fix=fix)
            lines += batch.lines
            rows += batch.rows()
            parts.append(_marks(contents))
        return cls(file, lines, rows, {name: np.concatenate([it[name] for it in parts]) for name in parts[0]})

    @property
    def inputs(self) -> list[int]:
        return list(map(int, self.marks[None]))

    def refuse_overlap(self, folder: Path, dataset: Dataset, task: Task[Any]) -> None:
        whole, turns = _wordings(task, self.file, zip(self.lines, self.rows, strict=True))
        found: dict[tuple[str, str | None], NDArray[np.bool_]] = {}
        for population, contents, counts in _held_out(folder, dataset):
            batch, marks = contents.batch, _marks(contents)
            for field in (None, *dataset.boundaries(population)):
                shared = found.setdefault((population, field), np.zeros(len(self.rows), np.bool_))
                shared |= among(self.marks[field], distinct(marks[field][counts]))
            asked = compress(zip(batch.lines, batch.rows(), strict=True), counts)
            held = [distinct(hashes) for hashes in _wordings(task, batch.file, asked, may_lack=True)]
            found[population, None] |= among(whole, held[0]) | among(whole, held[1]) | among(turns, held[0])
        problems = []
        for (population, field), shared in found.items():
            if lines := np.array(self.lines)[shared].tolist():
                what = f"their {field}" if field else "their text"
                name = "the benchmark" if population == "test" else population
                message = f"{len(lines):,} of the prompts share {what} with {name}, on lines {listing(lines)}"
                problems.append(Problem(message, self.file, lines[0], "Remove them from the pool."))
        if problems:
            raise Refusal(*problems)


def _wordings(
    task: Task[Any], file: Path, rows: Iterable[tuple[int, Row]], *, may_lack: bool = False
) -> tuple[Hashes, Hashes]:
    """Each row's text as it was written, and as turns with no system message.

    So a request matches the chat that asks it, with or without the template. Two chats that each have
    a system message of their own match only if that does too, since it may hold the whole question.
    """
    usual, whole, turns = task.asking("")[:-1], [], []
    for line, row in rows:
        try:
            chat = [turn for turn in task.chat(row) if turn not in usual]
        except Refusal:
            if may_lack:
                continue
            fix = "It is a list of {role, content}, with a turn to answer."
            raise refuse(f"'{MESSAGES}' is not a chat", file=file, line=line, fix=fix) from None
        whole.append(task.request(row) or " ".join(map(said, chat)))
        turns.append(" ".join(said(turn) for turn in chat if turn["role"] != "system"))
    return hash_texts(fold(whole)), hash_texts(fold(turns))


def _marks(contents: Contents) -> dict[str | None, Hashes]:
    groups = {field: hash_texts(contents.keys(field)) for field in contents.dataset.group_fields()}
    return {None: contents.inputs(), **groups}  # type: ignore[dict-item]


def _lines(file: Path, dataset: Dataset) -> Iterator[Contents]:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise not_utf8(file) from None
    if "\0" in text:
        raise not_utf8(file)
    prompts = {number: line.strip() for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    if not prompts:
        raise refuse("it has no prompts", file=file)
    batch = Batch(file, list(prompts), {dataset.request_field or MESSAGES: list(prompts.values())})
    yield Contents(batch, dataset)


def _held_out(folder: Path, dataset: Dataset) -> Iterator[tuple[str, Contents, list[bool]]]:
    """The rows of the held-out files and those that are dealt to join them, and which of them count."""
    for source in find_sources(folder, dataset):
        for contents in read_contents(source.path, dataset) if source.role in HOME else ():
            yield POPULATIONS[HOME[source.role]], contents, [True] * len(contents.batch)
    if not (dataset.seed_samples and (any(dataset.split_ratios[1:]) or dataset.pins.fields())):
        return
    if staleness(folder, dataset):
        prepare(folder, dataset)
    for name in ("val", "test"):
        split = split_file(prepared_folder(folder), name)
        for contents in read_contents(split, dataset) if split.stat().st_size else ():
            # A row that an earlier pass labelled was dealt here from the pool itself.
            yield name, contents, [teacher is None for teacher in contents.batch.column(LABELLED_BY)]
