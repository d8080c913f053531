"""Looking at a user's table, to tell which column plays which part."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from maatml.data.tables import read_rows
from maatml.errors import listing, refuse
from maatml.steps.starting.profiles import MIN_GROUPS, Profile

ROWS_SURVEYED = 200_000
MAX_NUMERIC_CLASSES = 12


@dataclass
class Survey:
    """The part that each column plays, and why each unused one is left out."""

    rows: int
    target: str
    classes: Counter[str] | None
    """None where the target is a quantity."""
    id_field: str | None = None
    text: str | None = None
    group: str | None = None
    features: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    suspects: dict[str, str] = field(default_factory=dict)
    """Features that may give the target away."""

    @property
    def summary(self) -> list[str]:
        kind = f"one of {len(self.classes)} classes" if self.classes else "a number"
        inputs = [f"the text in '{self.text}'"] if self.text else []
        inputs += [f"{len(self.features)} columns"] if self.features else []
        lines = [f"The model predicts '{self.target}', {kind}, from {' and '.join(inputs)}."]
        lines += [f"Rows that share '{self.group}' stay together."] * bool(self.group)
        lines += [f"Left out: '{name}', as {why}." for name, why in self.left_out.items()]
        return lines + [f"Check '{name}': {why}." for name, why in self.suspects.items()]


def survey(path: Path, target: str) -> Survey:
    lines, rows = zip(*islice(read_rows(path, [target]), ROWS_SURVEYED), strict=True)
    names = dict.fromkeys(name for row in rows for name in row)
    columns = [Profile(name, [row.get(name) for row in rows]) for name in names if name != target]
    gold = Profile(target, [row.get(target) for row in rows])
    _check_target(path, gold, lines)
    found = Survey(len(rows), target, _classes(path, gold))

    prose = [column for column in columns if column.could_be_the_request]
    text = max(prose, key=lambda column: column.length, default=None)
    entities = [column for column in columns if column is not text and column.is_entity]
    group = min(entities, key=lambda column: len(column.counts), default=None)
    if group is None and text and text.is_full and len(text.counts) < 0.9 * len(rows):
        group = text
    found.text, found.group = text.name if text else None, group.name if group else None
    for column in columns:
        if column not in (text, group):
            _place(found, column, gold)
    for column in columns:
        if column.name in found.features and column.is_numeric and column.strays:
            where = listing((lines[row] for row in column.strays), 3)
            found.suspects[column.name] = f"it holds numbers, but not on line {where}"
    if not (found.text or found.group):
        found.group = _marks_copies([column for column in columns if column.name in found.features])
    if not (found.text or found.features):
        reasons = "; ".join(f"'{name}' is left out as {why}" for name, why in found.left_out.items())
        raise refuse(f"no column is left for a model to read. {reasons}".strip(), file=path)
    return found


def _check_target(path: Path, gold: Profile, lines: Sequence[int]) -> None:
    """A row of units or totals, or a typing slip, would otherwise become a class of its own."""
    odd = gold.strays if gold.is_numeric and len(gold.counts) > MAX_NUMERIC_CLASSES else []
    common = [count for count in gold.counts.values() if count > 1]
    if not odd and common and min(common) >= 20:
        odd = [row for row in (0, -1) if gold.counts[gold.texts[row] or ""] == 1]
    if odd:
        fix = "Correct it, or delete the row if it holds units or totals."
        message = f"'{gold.name}' here is unlike that of any other row"
        raise refuse(message, file=path, line=lines[odd[0]], fix=fix)


def _marks_copies(features: list[Profile]) -> str | None:
    """A measurement that is equal only on copies of one row. Grouping by it keeps the copies together."""
    inputs = len(set(zip(*(column.texts for column in features), strict=True)))
    for column in features:
        is_measured = column.is_numeric and column.is_full and not column.is_whole
        is_telling = len(column.counts) >= max(5 * MIN_GROUPS, 0.8 * inputs)
        if is_measured and is_telling and inputs < 0.9 * len(column.texts):
            return column.name
    return None


def _classes(path: Path, gold: Profile) -> Counter[str] | None:
    if gold.is_nested or (not gold.is_numeric and len(gold.counts) > max(20, gold.counts.total() / 2)):
        fix = "For quantities, make every cell a number. For generated answers, see `maatml init --example`."
        raise refuse(f"'{gold.name}' holds neither classes nor numbers", file=path, fix=fix)
    if len(gold.counts) < 2:
        raise refuse(f"'{gold.name}' has one value throughout, so there is nothing to learn", file=path)
    is_called_so = re.search("label|class|intent|categor", gold.words)
    is_coded = gold.is_whole and (len(gold.counts) <= MAX_NUMERIC_CLASSES or is_called_so)
    return gold.counts if not gold.is_numeric or len(gold.counts) == 2 or is_coded else None


def _place(found: Survey, column: Profile, gold: Profile) -> None:
    distinct, filled = len(column.counts), column.counts.total()
    is_id = column.names_rows and column.is_called_an_id and distinct == found.rows < ROWS_SURVEYED
    if is_id and found.id_field is None:
        found.id_field = column.name
    elif column.is_nested:
        found.left_out[column.name] = "it holds lists or objects"
    elif distinct < 2 and filled in (0, found.rows):
        found.left_out[column.name] = "it never varies"
    elif column.disguised and distinct > MAX_NUMERIC_CLASSES:
        found.left_out[column.name] = (
            f"it holds {column.disguised}, which a model can use only as plain numbers"
        )
    elif column.names_rows or (not column.is_numeric and distinct > max(20, filled / 2)):
        found.left_out[column.name] = "nearly every row has a value of its own"
    elif found.text and found.classes and _follows_from(column, gold):
        found.left_out[column.name] = "it follows from the target"
    else:
        found.features.append(column.name)
        if (closeness := column.correlation(gold)) > 0.9:
            found.suspects[column.name] = (
                f"it correlates {closeness:.2f} with the target; leave it out unless new rows will have it"
            )


def _follows_from(column: Profile, gold: Profile) -> bool:
    return len(set(zip(column.texts, gold.texts, strict=True))) == len(gold.counts)
