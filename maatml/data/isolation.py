"""Pins, and the groups that must not stand on both sides of a boundary between populations."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from maatml.data.corpus import Corpus
from maatml.data.dealing import HOME, POPULATIONS, TEST, TRAIN, VAL, Places
from maatml.data.fingerprints import Hashes, among, distinct, hash_texts, key
from maatml.data.problems import DatasetProblem, refuse_key
from maatml.errors import listing, suggest
from maatml.plan.dataset import Dataset
from maatml.plan.isolation import split_pin

Namer = Callable[[str, Sequence[int]], list[str]]
"""Gives a field's values in some rows."""

_PINNED = {"val": VAL, "benchmark": TEST}
_GROUPS_NAMED = 8


def pin_names(pins: Sequence[str]) -> list[str]:
    return sorted({f"{field}:{key(value)}" for field, value in map(split_pin, pins)})


def apply_pins(corpus: Corpus, dataset: Dataset) -> None:
    """Move pinned groups. What else the ratios dealt to a pinned population goes to train."""
    dealt = np.zeros(len(corpus.ids), np.bool_)
    for source, span in corpus.spans.items():
        dealt[span] = source.role not in HOME
    pinned = np.full(len(corpus.ids), TRAIN, np.int8)
    for name, place in _PINNED.items():
        pins = getattr(dataset.pins, name)
        if pins:
            corpus.places[dealt & (corpus.places == place)] = TRAIN
        for pin in pin_names(pins):
            rows = _rows_of(corpus, name, pin)
            elsewhere = np.where(
                dealt[rows], pinned[rows] == VAL + TEST - place, corpus.places[rows] != place
            )
            if elsewhere.any():
                where = corpus.where(int(rows[elsewhere.argmax()]))
                message = f"{pin} is pinned to {name}, but {where} belongs to another held-out population"
                raise refuse_key(f"pins.{name}", message, "Hold each group out in one population only.")
            pinned[rows] = place
    np.copyto(corpus.places, pinned, where=pinned != TRAIN)


def _rows_of(corpus: Corpus, name: str, pin: str) -> NDArray[np.intp]:
    field, value = split_pin(pin)
    if field not in corpus.groups:
        raise refuse_key(
            f"pins.{name}", f"no row has the '{field}' of the pin {pin}", suggest(field, corpus.groups)
        )
    rows = np.flatnonzero(corpus.groups[field] == hash_texts([value])[0])
    if not len(rows):
        firsts = np.unique(corpus.groups[field], return_index=True)[1][:5000].tolist()
        known = [f"{field}:{other}" for other in corpus.values(field, firsts) if other]
        raise refuse_key(f"pins.{name}", f"the pin {pin} matches no row", suggest(pin, known))
    return rows


def straddlers(
    groups: Mapping[str, Hashes], places: Places, dataset: Dataset, name: Namer
) -> Iterator[DatasetProblem]:
    """A held-out population shares no group with those that shaped the model before it is used."""
    members = {
        (field, place): distinct(groups[field][places == place])
        for field in {field for held in POPULATIONS[1:] for field in dataset.boundaries(held)} & set(groups)
        for place in range(len(POPULATIONS))
    }
    for place, held in enumerate(POPULATIONS[1:], start=1):
        for field, setting in dataset.boundaries(held).items():
            for earlier in range(place) if field in groups else ():
                mine = members[field, place]
                shared = mine[among(mine, members[field, earlier])]
                if len(shared):
                    rows = [int(np.argmax(groups[field] == group)) for group in shared[:_GROUPS_NAMED]]
                    named = listing(sorted(f"{field}:{value}" for value in name(field, rows)))
                    if field == dataset.request_field:
                        named = f"{len(rows)} of their texts"  # A row's text stays out of messages.
                    rest = f" and {len(shared) - len(rows):,} more" if len(shared) > len(rows) else ""
                    message = f"{held} and {POPULATIONS[earlier]} share {named}{rest}"
                    yield DatasetProblem(
                        message, fix=_fix(dataset, held, field), key=tuple(setting.split("."))
                    )


def _fix(dataset: Dataset, held: str, field: str) -> str:
    role = next(role for role, place in HOME.items() if POPULATIONS[place] == held)
    ways = []
    if getattr(dataset, role):
        ways.append(f"remove those groups from {role} or from the other files")
    if held != "blind" and (dataset.pins.val or dataset.pins.benchmark):
        ways.append(f"pin whole groups, as '{field}:VALUE'")
    if not ways:
        ways.append(f"deal at a level that holds each {field} whole, as group_by: {field} does")
    return f"Each {field} must stay on one side: {', or '.join(ways)}."
