"""Rows whose model input is the same. Across populations, the copy that is held out furthest stays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from maatml.cells import Row
from maatml.data.contents import contents_of
from maatml.data.corpus import Corpus
from maatml.data.dealing import BLIND, POPULATIONS, TEST
from maatml.data.fingerprints import among, distinct
from maatml.data.problems import refuse_key
from maatml.errors import listing
from maatml.plan.dataset import Dataset
from maatml.records.corpus import Repeats

DROPPED = -1

_MOST_DROPPED = 0.2
_PAIRS_NAMED = 3


def settle_repeats(corpus: Corpus, dataset: Dataset) -> dict[str, Repeats]:
    """Mark the rows that must go as DROPPED, and count each population's repeats."""
    ordered = np.sort(corpus.inputs)
    rows = np.flatnonzero(among(corpus.inputs, distinct(ordered[1:][ordered[1:] == ordered[:-1]])))
    inputs, repeats = np.unique(corpus.inputs[rows], return_inverse=True)
    places = corpus.places[rows]
    furthest = np.zeros(len(inputs), np.int8)
    np.maximum.at(furthest, repeats, places)
    behind = places < furthest[repeats]
    leaving = behind & corpus.has_text[rows] & (dataset.duplicates != "keep")
    counts = {}
    for place, name in enumerate(POPULATIONS):
        here = places == place
        _check(corpus, dataset, place, rows[here & leaving])
        staying = repeats[here & ~leaving]
        counts[name] = Repeats(
            dropped=int(np.count_nonzero(here & leaving)),
            shared=int(np.count_nonzero(here & behind & ~leaving)),
            within=len(staying) - len(np.unique(staying)),
        )
    corpus.places[rows[leaving]] = DROPPED
    return counts


def repeat_codes(rows: Sequence[Row], dataset: Dataset) -> list[int] | None:
    """A code for each row, which rows with text share when their model input is the same."""
    codes: dict[int, int] = {}
    repeats: list[int] = []
    for contents in contents_of(rows, dataset):
        for whole, has_text in zip(contents.inputs().tolist(), contents.has_text().tolist(), strict=True):
            repeats.append(codes.setdefault(whole if has_text else ~len(repeats), len(codes)))
    return repeats if len(codes) < len(rows) else None


def _check(corpus: Corpus, dataset: Dataset, place: int, leaving: NDArray[np.intp]) -> None:
    if not len(leaving):
        return
    size = np.count_nonzero(corpus.places == place)
    found = f"{len(leaving):,} of the {size:,} rows of {POPULATIONS[place]} repeat the model input of"
    if place == TEST:
        message, fix = f"{found} a {POPULATIONS[BLIND]} row", "Remove them from one of the two."
    elif dataset.duplicates == "refuse":
        message, fix = f"{found} a held-out row", "Remove them, or let `duplicates: drop` do it."
    elif len(leaving) > _MOST_DROPPED * size:
        message = f"{found} a held-out row, which is over a fifth"
        fix = "Remove the repeats, keep them together with group_by, or accept them with `duplicates: keep`."
    else:
        return
    pairs = [_pair(corpus, row) for row in leaving[:_PAIRS_NAMED].tolist()]
    raise refuse_key("duplicates", f"{message}, as {listing(pairs)}", fix)


def _pair(corpus: Corpus, row: int) -> str:
    twin = np.argmax((corpus.inputs == corpus.inputs[row]) & (corpus.places > corpus.places[row]))
    return f"{corpus.where(row)} repeats {corpus.where(int(twin))}"
