"""From a table of predictions made elsewhere to Outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from maatml.errors import Refusal, refuse
from maatml.measure.outcomes import Array, Column, Outcomes
from maatml.measure.table_labels import Classes, labelled
from maatml.measure.table_layout import Layout
from maatml.plan.table_evaluation import TableInput

_TRAINING = ("train", "member")
_HELD_OUT = ("test", "val", "dev", "eval", "hold", "held", "non")


@dataclass(frozen=True)
class TableOutcomes:
    held_out: Outcomes
    baseline: Outcomes | None
    """Of the same rows."""
    training: Outcomes | None
    has_ids: bool


def read_outcomes(path: Path, table: TableInput) -> TableOutcomes:
    reader = _Reader(path, table)
    candidate = reader.outcomes(reader.layout.predictions)
    baseline = reader.outcomes(table.baseline_prediction_column) if table.baseline_prediction_column else None
    if baseline and baseline.task != candidate.task:
        raise refuse("the baseline predicts other classes than the candidate", file=path)
    has_ids = table.sample_id_column in reader.columns
    if (trained := reader.training_rows()) is None:
        return TableOutcomes(candidate, baseline, None, has_ids)
    rest = np.flatnonzero(~trained)
    training = candidate.take(np.flatnonzero(trained))
    return TableOutcomes(candidate.take(rest), baseline and baseline.take(rest), training, has_ids)


class _Reader:
    def __init__(self, path: Path, table: TableInput) -> None:
        self.path, self.table = path, table
        self.layout = Layout.of(path, table)
        self.columns = self.layout.read(path, table)
        self.task = self.layout.task_of(self.columns, path, table)

    def objection(self, marked: Array, message: str, fix: str | None = None) -> Refusal:
        lines = self.columns.lines[np.flatnonzero(marked)]
        others = f" (and on {len(lines) - 1:,} more rows)" if len(lines) > 1 else ""
        return refuse(message + others, file=self.path, line=int(lines[0]) if len(lines) else None, fix=fix)

    def outcomes(self, names: Sequence[str]) -> Outcomes:
        cells = [self.columns[name] for name in names]
        if self.task == "score":
            return replace(self._frame, prediction=cells[0])
        if self.task == "regression":
            target = self.columns[self.table.target_column]
            return replace(self._frame, task="regression", target=target, prediction=cells[0])
        classes = Classes.of(self._target, self.layout.labels, self.objection)
        target = classes.codes(self._target, self.table.target_column)
        if answers := self._answers(names, classes):
            classes = classes.including(answers)
            prediction = classes.codes(answers, names[0])
        else:
            prediction = classes.probabilities(cells, names, target)
        is_binary = len(classes.labels) == 2 and self.task != "multiclass"
        if self.task == "binary" and not is_binary:
            raise refuse(f"a binary task has 2 classes, and this has {len(classes.labels)}", file=self.path)
        return replace(
            self._frame,
            task="binary" if is_binary else "multiclass",
            target=target,
            prediction=prediction[:, 1] if is_binary and prediction.ndim == 2 else prediction,
            labels=classes.labels,
            threshold=self.table.threshold,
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
        weights = self._frame.weights
        if trained.any() and weights is not None and not (weights[trained].any() and weights[~trained].any()):
            raise refuse("the training rows and the rest must each have some weight", file=self.path)
        return trained if trained.any() else None

    @cached_property
    def _target(self) -> Column:
        return labelled(self.columns[self.table.target_column])

    def _answers(self, names: Sequence[str], classes: Classes) -> Column | None:
        """The labels that one column predicts, unless it holds probabilities."""
        cells = self.columns[names[0]]
        is_numeric = cells.dtype != object
        if names[1:] or (is_numeric and (classes.labels == ("0", "1") or (cells % 1).any())):
            return None
        answers = labelled(cells)
        if is_numeric and len(classes.labels) < 3 and not set(answers.values) <= set(classes.labels):
            return None
        known = np.array([value in classes.labels for value in answers.values])[answers.codes]
        if 2 * known.sum() < len(known):
            fix = "Give a number from 0 to 1, or list the classes in input.class_labels."
            raise self.objection(~known, f"'{names[0]}' is neither a probability nor a class", fix)
        return answers

    @cached_property
    def _frame(self) -> Outcomes:
        """All that does not depend on the predictions."""
        table, text = self.table, self.columns.text
        columns = {name: Column.of(text[name]) for name in table.slice_columns if name in text}
        columns |= {name: labelled(self.columns[name]) for name in table.slice_columns if name not in text}
        if (group := table.group_column) and group not in columns:
            columns[group] = Column(Column.of(text[group]).codes)
        return Outcomes(
            "score",
            self._ids(),
            weights=self._weights(),
            columns=columns,
            group_field=table.group_column,
            slices=dict.fromkeys(table.slice_columns, ()),
        )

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
        return ids

    def _weights(self) -> Array | None:
        name = self.table.weight_column
        if name not in self.columns or np.isnan(weights := self.columns.numbers[name]).all():
            return None
        if (unusable := ~(weights >= 0)).any() or not weights.any():
            raise self.objection(unusable, f"'{name}' must be 0 or more on every row, and above 0 on some")
        return weights
