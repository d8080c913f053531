"""From a table of predictions made elsewhere to Outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from maatml.errors import refuse
from maatml.measure.outcomes import Column, Outcomes
from maatml.measure.table_labels import TableClasses, labelled
from maatml.measure.table_layout import Layout
from maatml.measure.table_rows import TableRows
from maatml.plan.table_evaluation import TableInput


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
    trained, counted = reader.rows.training_rows(), reader.rows.counted_rows()
    if trained is None and counted.all():
        return TableOutcomes(candidate, baseline, None, has_ids)
    rest = np.flatnonzero(counted if trained is None else counted & ~trained)
    training = None if trained is None else candidate.take(np.flatnonzero(counted & trained))
    return TableOutcomes(candidate.take(rest), baseline and baseline.take(rest), training, has_ids)


class _Reader:
    def __init__(self, path: Path, table: TableInput) -> None:
        self.path, self.table = path, table
        self.layout = Layout.of(path, table)
        self.columns = self.layout.read(path, table)
        self.task = self.layout.task_of(self.columns, path, table)
        self.rows = TableRows(path, table, self.columns)

    def outcomes(self, names: Sequence[str]) -> Outcomes:
        cells = [self.columns[name] for name in names]
        if self.task == "score":
            return replace(self.rows.frame, prediction=cells[0])
        if self.task == "regression":
            target = self.columns[self.table.target_column]
            return replace(self.rows.frame, task="regression", target=target, prediction=cells[0])
        classes = TableClasses.of(self._target, self.layout.labels, self.rows.objection)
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
            self.rows.frame,
            task="binary" if is_binary else "multiclass",
            target=target,
            prediction=prediction[:, 1] if is_binary and prediction.ndim == 2 else prediction,
            labels=classes.labels,
            threshold=self.table.threshold,
        )

    @cached_property
    def _target(self) -> Column:
        return labelled(self.columns[self.table.target_column])

    def _answers(self, names: Sequence[str], classes: TableClasses) -> Column | None:
        """The labels that one column predicts, unless it holds probabilities."""
        cells = self.columns[names[0]]
        is_numeric = cells.dtype != object
        if names[1:] or (is_numeric and (classes.labels == ("0", "1") or (cells % 1).any())):
            return None
        answers = labelled(cells) if is_numeric else classes.respelt(labelled(cells))
        if is_numeric and len(classes.labels) < 3 and not set(answers.values) <= set(classes.labels):
            return None
        known = np.array([value in classes.labels for value in answers.values])[answers.codes]
        if 2 * known.sum() < len(known):
            fix = "Give a number from 0 to 1, or list the classes in input.class_labels."
            raise self.rows.objection(~known, f"'{names[0]}' is neither a probability nor a class", fix)
        return answers
