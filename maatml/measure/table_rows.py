"""What a prediction table says of its rows, whichever model predicted them."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from maatml.data.tables import Columns
from maatml.errors import Refusal, refuse
from maatml.measure.outcomes import Array, Column, Outcomes
from maatml.measure.table_labels import as_slice, labelled
from maatml.plan.table_evaluation import TableInput
from maatml.progress import log

_TRAINING = ("train", "member")
_HELD_OUT = ("test", "val", "dev", "eval", "hold", "held", "non")
_SUMMARIES = {"total", "totals", "grand total", "sum", "average", "mean"}


@dataclass(frozen=True)
class TableRows:
    path: Path
    table: TableInput
    columns: Columns

    def objection(self, marked: Array, message: str, fix: str | None = None) -> Refusal:
        lines = self.columns.lines[np.flatnonzero(marked)]
        others = f" (and on {len(lines) - 1:,} more rows)" if len(lines) > 1 else ""
        return refuse(message + others, file=self.path, line=int(lines[0]) if len(lines) else None, fix=fix)

    @cached_property
    def frame(self) -> Outcomes:
        """All that does not depend on the predictions."""
        table = self.table
        columns = {name: self._slices(name) for name in table.slice_columns}
        if (group := table.group_column) and group not in columns:
            columns[group] = Column(Column.of(self.columns.text[group]).codes)
        return Outcomes(
            "score",
            self._ids(),
            weights=self._weights(),
            columns=columns,
            group_field=table.group_column,
            slices=dict.fromkeys(table.slice_columns, ()),
        )

    def training_rows(self) -> Array | None:
        if (name := self.table.split_column) is None:
            return None
        split = Column.of(self.columns.text[name])
        names = [value.casefold() for value in split.values]
        trained = np.array([value.startswith(_TRAINING) for value in names])[split.codes]
        fix = "Mark each row `train` or `test`."
        if trained.all():
            raise refuse(f"'{name}' marks every row as training, so none is left to measure", file=self.path)
        if not trained.any() and not all(value.startswith(_HELD_OUT) for value in names):
            raise refuse(f"'{name}' does not say which rows were trained on", file=self.path, fix=fix)
        weights = self.frame.weights
        if trained.any() and weights is not None and not (weights[trained].any() and weights[~trained].any()):
            raise refuse("the training rows and the rest must each have some weight", file=self.path)
        return trained if trained.any() else None

    def counted_rows(self) -> Array:
        """A row of no weight is no evidence, so it must not help to meet a least number of rows."""
        weights = self.frame.weights
        counted = np.ones(len(self.frame), bool) if weights is None else weights > 0
        if not counted.all():
            log.warning("rows of weight 0 are left out: %s of %s", np.count_nonzero(~counted), len(counted))
        return counted

    def _slices(self, name: str) -> Column:
        """A row whose value is spelt another way would escape the rule on its slice."""
        text = self.columns.text
        column = Column.of(text[name]) if name in text else labelled(self.columns[name])
        spellings: dict[str, int] = {}
        for code, value in enumerate(column.values):
            other = spellings.setdefault(unicodedata.normalize("NFKC", as_slice(value)).casefold(), code)
            if other != code:
                rarer = min((column.codes == code, column.codes == other), key=np.count_nonzero)
                message = f"'{name}' differs from another value only in letter case or form"
                raise self.objection(rarer, message, "Spell each value one way.")
        return column

    def _ids(self) -> list[str]:
        name, lines = self.table.sample_id_column, self.columns.lines.tolist()
        if name not in self.columns:
            return list(map(str, lines))
        ids: list[str] = self.columns.text[name].tolist()
        if not all(ids):
            raise self.objection(np.array([not cell for cell in ids]), f"this row has no '{name}'")
        if len(set(ids)) < len(ids):
            seen: dict[str, int] = {}
            cell, line = next(row for row in zip(ids, lines, strict=True) if seen.setdefault(*row) != row[1])
            message = f"the id '{cell}' is on lines {seen[cell]} and {line}"
            raise refuse(message, file=self.path, line=line, fix="Give each row its own.")
        if ids[-1].casefold().rstrip(":") in _SUMMARIES:
            message = f"the last row, '{ids[-1]}', looks like a summary of the others"
            raise refuse(message, file=self.path, line=lines[-1], fix="Delete it, or give it another id.")
        return ids

    def _weights(self) -> Array | None:
        name = self.table.weight_column
        if name not in self.columns or np.isnan(weights := self.columns.numbers[name]).all():
            return None
        if (unusable := ~(weights >= 0)).any() or not weights.any():
            raise self.objection(unusable, f"'{name}' must be 0 or more on every row, and above 0 on some")
        return weights
