"""The classes of a prediction table: which there are, in what order, and what each row was given."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from maatml.cells import MISSING_NUMBERS, as_number, as_text
from maatml.data.batch import loosely
from maatml.errors import Refusal
from maatml.measure.outcomes import Array, Column

Objection = Callable[[Array, str, str | None], Refusal]
"""The refusal of the first marked row, with a message and a fix."""

_WHOLE = re.compile(r"(-?\d+)[.,]0+")
_PAIRS = (("0", "1"), ("false", "true"), ("no", "yes"), ("No", "Yes"), ("NO", "YES"))
_GAPS = MISSING_NUMBERS - {"none", "-"}
_LIST_THEM = "List the classes in input.class_labels, with the positive one of two last."
# Probabilities are often saved with two or three decimals.
_ROUNDING = 0.005


def as_label(cell: object) -> str:
    """A column with a gap makes many programs save 1 as 1.0."""
    text = as_text(cell) or ""
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def as_slice(value: str) -> str:
    """The same for 1 and 1.0, but not for 1,000."""
    return value if "," in value else as_label(value)


def labelled(cells: Array) -> Column:
    if cells.dtype == object:
        column = Column.of(cells)
        values, codes = list(column.values), column.codes
    else:
        numbers, codes = np.unique(cells, return_inverse=True)
        values = numbers.tolist()
    distinct = Column.of(map(as_label, values))
    return Column(distinct.codes[codes], distinct.values)


def in_order(labels: Sequence[str]) -> tuple[str, ...]:
    try:
        return tuple(sorted(labels, key=lambda label: as_number(label) or 0))
    except ValueError:
        return tuple(sorted(labels, key=lambda label: (label.casefold(), label)))


def probability_columns(columns: Sequence[str], labels: Sequence[str]) -> dict[str, str]:
    """By label, the one family of columns named like p_cat, p_dog: it may hold classes that have no rows."""
    names = {loosely(column): column for column in columns}
    wanted = {loosely(label): label for label in labels}
    first = next(iter(wanted))
    prefixes = [name.removesuffix(first) for name in names if name.endswith(first)]
    prefixes = [prefix for prefix in prefixes if all(prefix + label in names for label in wanted)]
    if len(prefixes) != 1:
        return {}
    suffixes = {
        name.removeprefix(prefixes[0]): it for name, it in names.items() if name.startswith(prefixes[0])
    }
    is_family = prefixes[0].endswith("_")
    return {
        wanted.get(suffix, suffix): column
        for suffix, column in suffixes.items()
        if suffix in wanted or is_family or (prefixes[0] and suffix.isdigit())
    }


@dataclass(frozen=True)
class TableClasses:
    labels: tuple[str, ...]
    is_listed: bool
    """The user gave them, so there are no others."""
    objection: Objection

    @classmethod
    def of(cls, target: Column, listed: Sequence[str], objection: Objection) -> "TableClasses":
        if listed:
            return cls(tuple(map(as_label, listed)), True, objection)
        pair = next((pair for pair in _PAIRS if set(target.values) < set(pair)), ())
        return cls(pair or in_order(target.values), False, objection)

    def respelt(self, answers: Column) -> Column:
        """Answers of true and false, as `p > 0.5` gives them, for targets of 0 and 1; and the like."""
        theirs = next((pair for pair in _PAIRS if set(answers.values) <= set(pair)), None)
        ours = next((pair for pair in _PAIRS if set(self.labels) == set(pair)), None)
        if theirs is None or ours is None or not set(theirs).isdisjoint(ours):
            return answers
        return Column(answers.codes, tuple(ours[theirs.index(value)] for value in answers.values))

    def including(self, answers: Column) -> "TableClasses":
        """With the labels that were predicted, but are no row's target."""
        others = () if self.is_listed else sorted(set(answers.values).difference(self.labels))
        return TableClasses((*self.labels, *others), self.is_listed, self.objection)

    def codes(self, column: Column, name: str) -> Array:
        index = {label: code for code, label in enumerate(self.labels)}
        codes = np.array([index.get(value, -1) for value in column.values], np.int64)[column.codes]
        if (codes < 0).any():
            raise self.objection(codes < 0, f"'{name}' is none of the classes", _LIST_THEM)
        if not self.is_listed:
            self._check_spelling(codes, name)
        return codes

    def _check_spelling(self, codes: Array, name: str) -> None:
        """A gap or a slip of the shift key must not become a class of its own."""
        folded = [label.casefold() for label in self.labels]
        first = {label: code for code, label in reversed(list(enumerate(folded)))}
        suspects = {
            "looks like a missing value": [label in _GAPS for label in folded],
            "differs from another class only in letter case": [
                first[label] != code for code, label in enumerate(folded)
            ],
        }
        for cause, labels in suspects.items():
            if (rows := np.array(labels)[codes]).any():
                fix = "Correct it or, if it is a class of its own, list the classes in input.class_labels."
                raise self.objection(rows, f"'{name}' {cause}", fix)

    def probabilities(self, columns: Sequence[Array], names: Sequence[str], target: Array) -> Array:
        """Of the second class from one column, and of each class from several."""
        for column, name in zip(columns, names, strict=True):
            if (outside := (column < 0) | (column > 1)).any():
                fix = "Give probabilities, and not logits or percentages."
                raise self.objection(outside, f"'{name}' is not a probability from 0 to 1", fix)
        if len(self.labels) != max(len(columns), 2):
            message = (
                f"the probabilities are of {max(len(columns), 2)} classes, and there are {len(self.labels)}"
            )
            fix = f"Name one for each class in input.prediction_columns. {_LIST_THEM}"
            raise self.objection(
                target == np.bincount(target, minlength=len(self.labels)).argmin(), message, fix
            )
        if len(columns) == 1:
            return columns[0]
        matrix = np.column_stack(columns)
        if (uneven := np.abs(matrix.sum(axis=1) - 1) > min(_ROUNDING * len(columns), 0.1) + 1e-9).any():
            raise self.objection(uneven, "the probabilities of the classes do not add up to 1", None)
        return matrix
