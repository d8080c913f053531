"""What a dataset's settings read in a batch of rows, and what they demand of each row."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maatml.cells import Row
from maatml.data.batch import MAX_DEPTH, ROWS_IN_A_BATCH, Batch
from maatml.data.fingerprints import Hashes, fold, hash_contents, hash_texts, keys, spell, spell_column
from maatml.data.problems import refuse_key
from maatml.errors import refuse, suggest
from maatml.plan.dataset import Dataset
from maatml.task import MESSAGES, Task, Training, spoken

_CHATS = Task(Training(), target_field="")
"""Parts a chat into its question and its answer, as it is parted for a model."""


class Contents:
    def __init__(self, batch: Batch, dataset: Dataset) -> None:
        self.batch, self.dataset = batch, dataset
        self._spelt = {name: spell_column(cells) for name, cells in batch.columns.items()}
        self._keys: dict[str, Sequence[str]] = {}

    def keys(self, field: str) -> Sequence[str]:
        """The field as an id or group: empty where a row lacks it."""
        if field not in self._keys:
            self._keys[field] = keys(self._column(field))
        return self._keys[field]

    def hashes(self) -> Hashes:
        """The hash of all that a row holds but its id."""
        rest = {name: cells for name, cells in self._spelt.items() if name != self.dataset.id_field}
        return hash_contents(rest, len(self.batch))

    def inputs(self) -> Hashes:
        """The hash of all that the model reads."""
        if not self.dataset.features:
            return hash_texts(self._texts)
        features = map(self.keys, sorted(self.dataset.features))
        return hash_texts(list(map("\0".join, zip(self._texts, *features, strict=True))))

    def has_text(self) -> NDArray[np.bool_]:
        if all(self._texts):
            return np.ones(len(self.batch), np.bool_)
        return np.array(list(map(bool, self._texts)))

    def check(self) -> None:
        """Refuse the first row that lacks its input, its target or one of its groups."""
        dataset = self.dataset
        self._check_depth()
        if dataset.request_field and not dataset.features:
            self._require("request_field", dataset.request_field, self._texts)
        elif not dataset.features and not all(self._texts):
            raise refuse_key("request_field", "the model has no input", "Set request_field or features.")
        self._require("target_field", dataset.target_field, self._targets())
        for field, key in dataset.required_fields().items():
            self._require(key, field, self.keys(field))

    def _check_depth(self) -> None:
        for name, cells in self.batch.columns.items():
            texts = self._spelt[name]
            if texts is cells or max(map(len, texts)) <= 2 * MAX_DEPTH:
                continue
            for line, cell, text in zip(self.batch.lines, cells, texts, strict=True):
                if text.count("[") + text.count("{") > MAX_DEPTH and _is_too_deep(cell):
                    raise refuse(
                        f"'{name}' nests deeper than {MAX_DEPTH} levels", file=self.batch.file, line=line
                    )

    def _require(self, key: str, field: str, cells: Sequence[str]) -> None:
        if all(cells):
            return
        batch, line = self.batch, self.batch.lines[cells.index("")]
        if field not in batch.columns:
            message = f"there is no '{field}' in {batch.file} (line {line})"
            raise refuse_key(key, message, suggest(field, batch.columns))
        fix = f"dataset.{key} needs it on every row. Fill it in, or remove the row."
        raise refuse(f"this row has no '{field}'", file=batch.file, line=line, fix=fix)

    def _column(self, field: str | None) -> Sequence[str]:
        return self._spelt[field] if field in self._spelt else [""] * len(self.batch)

    @cached_property
    def _texts(self) -> Sequence[str]:
        requests = self._column(self.dataset.request_field)
        if MESSAGES in self._spelt and not all(requests):
            chats = zip(requests, self.batch.column(MESSAGES), strict=True)
            requests = [request or _question(chat) for request, chat in chats]
        return fold(requests) if any(requests) else requests

    def _targets(self) -> Sequence[str]:
        targets = self.keys(self.dataset.target_field)
        if MESSAGES not in self._spelt or all(targets):
            return targets
        chats = zip(targets, self.batch.column(MESSAGES), strict=True)
        return [target or _answer(chat) for target, chat in chats]


def contents_of(rows: Sequence[Row], dataset: Dataset) -> Iterator[Contents]:
    for start in range(0, len(rows), ROWS_IN_A_BATCH):
        some = rows[start : start + ROWS_IN_A_BATCH]
        yield Contents(Batch.of_rows(Path(), range(len(some)), some), dataset)


def _is_too_deep(cell: object) -> bool:
    level = [cell]
    for _ in range(MAX_DEPTH):
        nested = (it.values() if isinstance(it, dict) else it for it in level if isinstance(it, dict | list))
        level = [item for items in nested for item in items]
    return any(isinstance(item, dict | list) for item in level)


def _answer(chat: object) -> str:
    return spell(_CHATS.target({MESSAGES: chat})).strip()


def _question(chat: object) -> str:
    turns = _CHATS.question({MESSAGES: chat})[MESSAGES]
    return " ".join(map(said, turns)) if isinstance(turns, list) else ""


def said(turn: Any) -> str:
    """A turn's words without its role, so that a chat of one turn repeats the request that it asks."""
    if not isinstance(turn, dict):
        return spell(turn)
    return " ".join(spell(spoken(value)) for key, value in sorted(turn.items()) if key != "role")
