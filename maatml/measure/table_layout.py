"""Which columns of a prediction table hold what, and which of them are numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from maatml.cells import as_number, as_text
from maatml.data.batch import no_column
from maatml.data.tables import Columns, read_batches, read_columns
from maatml.errors import refuse, suggest
from maatml.measure.outcomes import Array
from maatml.measure.table_labels import as_label, in_order, labelled, probability_columns
from maatml.plan.table_evaluation import TableInput, TableTask
from maatml.progress import log

PREDICTION, SCORE = "prediction", "score"
_ROWS_SAMPLED = 200
_FEW_CLASSES = 20


@dataclass(frozen=True)
class Layout:
    task: TableTask | None
    """None where only the values can tell."""
    predictions: tuple[str, ...]
    labels: tuple[str, ...]
    """The classes, where the user or the names of the columns give them."""
    numeric: frozenset[str]
    """The results that are read as numbers."""

    @classmethod
    def of(cls, path: Path, table: TableInput) -> "Layout":
        named = [table.sample_id_column, table.target_column, *(table.predictions or (PREDICTION, SCORE))]
        head = next(read_batches(path, optional=[*named, *table.baseline_prediction_column])).columns
        task, predictions, labels = table.task_type, table.predictions, table.class_labels
        names_target = "target_column" in table.model_fields_set
        if task is None and SCORE in head and table.target_column not in head and not names_target:
            task = "score"
        if not predictions and task == "score":
            predictions = (SCORE if SCORE in head or PREDICTION not in head else PREDICTION,)
        elif not predictions and (PREDICTION in head or task == "regression"):
            predictions = (PREDICTION,)
        elif not predictions or (predictions[1:] and not labels):
            predictions, labels = _by_class(path, table, list(head))
        if "split" in head and table.split_column is None and "split" not in table.slice_columns:
            log.warning("all rows are measured; input.split_column=split would leave training rows out")

        numeric: set[str] = set()
        for names in (predictions, table.baseline_prediction_column):
            if names[1:] or task in ("regression", "score"):
                numeric.update(names)
            elif task != "multiclass":
                numeric.update(name for name in names if _mostly_numbers(head.get(name, ())))
        if task == "regression" or (task is None and _mostly_numbers(head.get(table.target_column, ()))):
            numeric.add(table.target_column)
        return cls(task, predictions, labels, frozenset(numeric))

    def read(self, path: Path, table: TableInput) -> Columns:
        results = [*self.predictions, *table.baseline_prediction_column]
        results += [] if self.task == "score" else [table.target_column]
        text = [name for name in (*results, table.group_column, table.split_column) if name]
        text = [name for name in text if name not in self.numeric or name == table.group_column]
        optional = [table.sample_id_column, table.weight_column, *table.slice_columns]
        numbers = [*(name for name in results if name in self.numeric), table.weight_column]
        required = {*text, *results}
        columns = read_columns(path, text, numbers, [name for name in optional if name not in required])
        asked = [*table.slice_columns]
        asked += [
            getattr(table, key) for key in table.model_fields_set & {"sample_id_column", "weight_column"}
        ]
        if missing := [name for name in asked if name not in columns]:
            raise no_column(path, missing[0], next(read_batches(path, results)).columns)
        return columns

    def task_of(self, columns: Columns, path: Path, table: TableInput) -> TableTask:
        if self.task or self.labels:
            return self.task or "classification"
        target, prediction = columns[table.target_column], columns[name := self.predictions[0]]
        if task := _evident_task(target, prediction):
            return task
        if target.dtype != object and prediction.dtype == object:
            line = next(
                (at for at, it in zip(columns.lines, prediction, strict=True) if not _is_number(it)), 0
            )
            fix = "Write plain numbers, with no unit or % sign. For labels, give --task."
            raise refuse(f"'{name}' is not a number, as the targets are", file=path, line=int(line), fix=fix)
        fix = "Give --task (input.task_type): regression, classification, multiclass or score."
        raise refuse("the table does not show whether its targets are classes or amounts", file=path, fix=fix)


def _evident_task(target: Array, prediction: Array) -> TableTask | None:
    if target.dtype == object:
        return "classification" if len(set(target)) <= max(_FEW_CLASSES, len(target) // 2) else None
    if prediction.dtype == object:
        is_yes_or_no = np.isin(target, (0, 1)).all() and len(set(prediction)) <= 2
        return "classification" if is_yes_or_no else None
    values, is_share = np.unique(target), (prediction >= 0) & (prediction <= 1)
    if (values % 1).any():
        return "regression"
    if set(values[:3].tolist()) <= {0, 1} or (len(values) == 2 and is_share.all()):
        return "classification"
    return "regression" if (prediction % 1).any() and not is_share.all() else None


def _by_class(
    path: Path, table: TableInput, columns: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The columns of probabilities, and their classes."""
    target = table.target_column
    labels = table.class_labels or in_order(labelled(read_columns(path, [target])[target]).values)
    others = [name for name in columns if name not in (target, *table.baseline_prediction_column)]
    found = probability_columns(table.predictions or others, [as_label(label) for label in labels])
    if len(found) > 1 and len(found) >= len(table.predictions):
        order = tuple(map(as_label, table.class_labels)) or in_order(list(found))
        return tuple(found[label] for label in order), order
    if table.predictions:
        fix = "List the class of each column, in order, in input.class_labels."
        raise refuse(
            "the names of the prediction columns do not say which class each is of", file=path, fix=fix
        )
    fix = f"Name one with input.prediction_column=NAME. {suggest(PREDICTION, others)}"
    raise refuse(f"there is no column '{PREDICTION}', nor one for each class", file=path, fix=fix)


def _mostly_numbers(cells: Sequence[object]) -> bool:
    """So that a stray word among numbers is refused by its line, and does not turn them into labels."""
    sample = [cell for cell in map(as_text, cells[:_ROWS_SAMPLED]) if cell is not None]
    return 2 * sum(map(_is_number, sample)) > len(sample)


def _is_number(cell: str) -> bool:
    try:
        return as_number(cell) is not None
    except ValueError:
        return False
