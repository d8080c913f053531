"""Ids: those that the user gave are unique, and a row without one is named by its content."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from maatml.data.corpus import Corpus
from maatml.data.dealing import HOME, Dealer
from maatml.data.fingerprints import NOTHING, Hashes, hash_texts
from maatml.errors import Problem, Refusal
from maatml.plan.dataset import FAMILY, Dataset

_ROWS_AT_ONCE = 50_000
_PROBLEMS_SHOWN = 5


@dataclass(frozen=True)
class MadeIds:
    """The ids of the rows that came without: a content hash and a repeat number."""

    contents: Hashes
    numbers: NDArray[np.int32]
    """Zero for a row that has its own id."""

    def of(self, rows: NDArray[np.intp]) -> list[str]:
        pairs = zip(self.contents[rows].tolist(), self.numbers[rows].tolist(), strict=True)
        return [f"{content:016x}-{number}" for content, number in pairs]


def make_ids(corpus: Corpus, dataset: Dataset) -> MadeIds:
    """Name the rows that have no id, and deal those that have no group either."""
    unnamed = np.flatnonzero(corpus.ids == NOTHING)
    made = MadeIds(corpus.contents[:, 0], np.zeros(len(corpus.ids), np.int32))
    made.numbers[unnamed] = _repeat_numbers(made.contents[unnamed])
    first_seed = min(span.start for source, span in corpus.spans.items() if source.role not in HOME)
    groups = corpus.groups.get(dataset.dealing_level() or FAMILY)
    dealer = Dealer(dataset)
    for start in range(0, len(unnamed), _ROWS_AT_ONCE):
        rows = unnamed[start : start + _ROWS_AT_ONCE]
        ids = made.of(rows)
        corpus.ids[rows] = hash_texts(ids)
        loose = (rows >= first_seed) & (True if groups is None else groups[rows] == NOTHING)
        corpus.places[rows[loose]] = dealer.deal_ids([ids[row] for row in np.flatnonzero(loose).tolist()])
    return made


def _repeat_numbers(hashes: Hashes) -> NDArray[np.intp]:
    order = np.argsort(hashes, kind="stable")
    ordered = hashes[order]
    numbers = np.empty(len(hashes), np.intp)
    numbers[order] = np.arange(1, len(hashes) + 1) - np.searchsorted(ordered, ordered)
    return numbers


def refuse_repeated_ids(corpus: Corpus, dataset: Dataset) -> None:
    ordered = np.sort(corpus.ids)
    if not (repeated := np.count_nonzero(ordered[1:] == ordered[:-1])):
        return
    seconds = np.flatnonzero(_repeat_numbers(corpus.ids) == 2)[:_PROBLEMS_SHOWN].tolist()
    problems = []
    for row, name in zip(seconds, corpus.values(dataset.id_field, seconds), strict=True):
        source, line = corpus.origin(row)
        first = corpus.where(int(np.argmax(corpus.ids == corpus.ids[row])))
        problems.append(Problem(f"the id '{name}' is also that of {first}", source.name, line))
    fix = f"Give each row its own '{dataset.id_field}', or name another dataset.id_field."
    raise Refusal(*problems, Problem(f"rows that repeat an id: {repeated:,}", fix=fix))
