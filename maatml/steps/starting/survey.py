"""Looking at a user's table, to tell which column plays which part."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from maatml.cells import as_number, as_text
from maatml.data.tables import read_rows
from maatml.errors import listing, refuse

ROWS_SURVEYED = 200_000
MAX_NUMERIC_CLASSES = 12
MIN_GROUPS = 10
STRAY_SHARE = 0.05

_ID = re.compile(r"(^|\W|_)(id|uuid|guid|key|index|idx|no|number|row)$|^unnamed|^column\d+$|#$")
_ENTITY = re.compile(
    r"(^|\W|_)(subject|patient|participant|user|customer|account|speaker|author|session|device|camera|clip"
    r"|family|group|conversation|thread|household)(\W|_)*(id|no|number|key|name)?$"
)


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
        inputs = [f"the text in '{self.text}'"] * bool(self.text) + [f"{len(self.features)} columns"] * bool(
            self.features
        )
        lines = [f"The model predicts '{self.target}', {kind}, from {' and '.join(inputs)}."]
        lines += [f"Rows that share '{self.group}' stay together."] * bool(self.group)
        lines += [f"Left out: '{name}', as {why}." for name, why in self.left_out.items()]
        return lines + [f"Check '{name}': {why}." for name, why in self.suspects.items()]


class _Column:
    def __init__(self, name: str, cells: list[object]) -> None:
        self.name = name
        self.words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).casefold().strip()
        self.texts = [as_text(cell) for cell in cells]
        self.counts = Counter(text for text in self.texts if text is not None)
        self.is_nested = any(isinstance(cell, dict | list) for cell in cells)
        numbers, strays = {}, set()
        for text in self.counts:
            try:
                numbers[text] = as_number(text)
            except ValueError:
                strays.add(text)
        self.strays = [row for row, text in enumerate(self.texts) if text in strays]
        """The rows that hold something other than a number."""
        is_numeric = len(self.strays) <= STRAY_SHARE * len(cells)
        self.numbers = np.array(
            [numbers.get(text or "") for text in self.texts] if is_numeric else [], dtype=float
        )

    @property
    def is_numeric(self) -> bool:
        return bool(np.isfinite(self.numbers).any())

    @property
    def is_whole(self) -> bool:
        return not np.nansum(self.numbers % 1)

    @property
    def is_full(self) -> bool:
        return self.counts.total() == len(self.texts)

    @property
    def length(self) -> float:
        return sum(len(text) * count for text, count in self.counts.items()) / max(self.counts.total(), 1)

    @property
    def is_prose(self) -> bool:
        # Some scripts put no spaces between words, so length in letters beyond Latin counts too.
        wordy = sum(
            bool(re.search(r"[^\W\d]{2}.*\s.*[^\W\d]{3}|[\u0e00-\ud7ff]{4}", text)) for text in self.counts
        )
        is_varied = len(self.counts) > min(50, len(self.texts) / 4) or self.length > 30
        return not self.is_numeric and is_varied and wordy > len(self.counts) / 2

    @property
    def is_counter(self) -> bool:
        return self.is_numeric and len(self.numbers) > 2 and bool((np.diff(self.numbers) == 1).all())


def survey(path: Path, target: str) -> Survey:
    lines, rows = zip(*islice(read_rows(path, [target]), ROWS_SURVEYED), strict=True)
    names = dict.fromkeys(name for row in rows for name in row)
    columns = [_Column(name, [row.get(name) for row in rows]) for name in names if name != target]
    gold = _Column(target, [row.get(target) for row in rows])
    _check_target(path, gold, lines)
    found = Survey(len(rows), target, _classes(path, gold))

    prose = [
        column
        for column in columns
        if column.is_prose and not column.is_nested and not _ENTITY.search(column.words)
    ]
    text = max(prose, key=lambda column: column.length, default=None)
    entities = [column for column in columns if column is not text and _is_entity(column)]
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


def _check_target(path: Path, gold: _Column, lines: Sequence[int]) -> None:
    """A row of units or totals, or a typing slip, would otherwise become a class of its own."""
    odd = gold.strays if gold.is_numeric and len(gold.counts) > MAX_NUMERIC_CLASSES else []
    common = [count for count in gold.counts.values() if count > 1]
    if not odd and common and min(common) >= 20:
        odd = [row for row in (0, -1) if gold.counts[gold.texts[row] or ""] == 1]
    if odd:
        fix = "Correct it, or delete the row if it holds units or totals."
        raise refuse(
            f"'{gold.name}' here is unlike that of any other row", file=path, line=lines[odd[0]], fix=fix
        )


def _marks_copies(features: list[_Column]) -> str | None:
    """A measurement that is equal only on copies of one row. Grouping by it keeps the copies together."""
    inputs = len(set(zip(*(column.texts for column in features), strict=True)))
    for column in features:
        is_measured = column.is_numeric and column.is_full and not column.is_whole
        if (
            is_measured
            and max(5 * MIN_GROUPS, 0.8 * inputs) <= len(column.counts)
            and inputs < 0.9 * len(column.texts)
        ):
            return column.name
    return None


def _classes(path: Path, gold: _Column) -> Counter[str] | None:
    if gold.is_nested or (not gold.is_numeric and len(gold.counts) > max(20, gold.counts.total() / 2)):
        fix = "For quantities, make every cell a number. For generated answers, see `maatml init --example`."
        raise refuse(f"'{gold.name}' holds neither classes nor numbers", file=path, fix=fix)
    if len(gold.counts) < 2:
        raise refuse(f"'{gold.name}' has one value throughout, so there is nothing to learn", file=path)
    is_coded = gold.is_whole and (
        len(gold.counts) <= MAX_NUMERIC_CLASSES or re.search("label|class|intent|categor", gold.words)
    )
    return gold.counts if not gold.is_numeric or len(gold.counts) == 2 or is_coded else None


def _is_entity(column: _Column) -> bool:
    is_named_so = _ENTITY.search(column.words) or re.search(r"(\W|_)id$", column.words)
    return bool(is_named_so) and column.is_full and MIN_GROUPS <= len(column.counts) < len(column.texts) * 0.9


def _place(found: Survey, column: _Column, gold: _Column) -> None:
    distinct, filled = len(column.counts), column.counts.total()
    names_rows = column.is_counter or (
        distinct > 0.9 * filled and column.is_whole and _ID.search(column.words)
    )
    if (
        names_rows
        and found.id_field is None
        and distinct == found.rows < ROWS_SURVEYED
        and _ID.search(column.words)
    ):
        found.id_field = column.name
    elif column.is_nested:
        found.left_out[column.name] = "it holds lists or objects"
    elif distinct < 2 and filled in (0, found.rows):
        found.left_out[column.name] = "it never varies"
    elif names_rows or (not column.is_numeric and distinct > max(20, filled / 2)):
        found.left_out[column.name] = "nearly every row has a value of its own"
    elif (
        found.text
        and found.classes
        and len(set(zip(column.texts, gold.texts, strict=True))) == len(gold.counts)
    ):
        found.left_out[column.name] = "it follows from the target"
    else:
        found.features.append(column.name)
        if (closeness := _correlation(column, gold)) > 0.9:
            found.suspects[column.name] = (
                f"it correlates {closeness:.2f} with the target; leave it out unless new rows will have it"
            )


def _correlation(column: _Column, gold: _Column) -> float:
    if not (column.is_numeric and gold.is_numeric):
        return 0.0
    both = np.stack([column.numbers, gold.numbers])
    both = both[:, np.isfinite(both).all(axis=0)]
    return abs(float(np.corrcoef(both)[0, 1])) if both.size and np.ptp(both, axis=1).all() else 0.0
