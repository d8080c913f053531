"""From a population's rows and a predictor's outputs to Outcomes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maatml.cells import as_number, as_text
from maatml.data.prepared import Population
from maatml.errors import Problem, Refusal, listing, refuse, suggest
from maatml.measure.answers import ABSTAINED, Classes, is_empty
from maatml.measure.outcomes import Array, Column, Outcomes, Tally
from maatml.measure.pathologies import output_pathologies
from maatml.measure.plugin_metrics import read_part, with_plugin
from maatml.measure.validators import DefaultValidator, validate
from maatml.plan.compiled import Compiled
from maatml.progress import log
from maatml.registry import Metric, Predictions, Scored
from maatml.stats.catalogue import ALL_LAYERS, NONEMPTY

WEIGHT_FIELD = "sample_weight"

Constant = Mapping[str, float] | float | None


class NotFinite(Refusal):
    """The model's outputs hold NaN or infinity, so nothing can be measured."""


@dataclass(frozen=True)
class Scoring:
    """Scores any predictions of one population, as a plan says."""

    compiled: Compiled
    population: Population
    constant: Constant = None

    def outcomes(self, predictions: Predictions, threshold: float | None, bounded: bool = True) -> Outcomes:
        """Where no bounds are wanted, plugins are called once rather than on every part."""
        outcomes = self._without_plugins(predictions, threshold)
        if plugins := self.compiled.wiring.plugins:
            scored = self.scored(predictions, threshold)
            for plugin in plugins:
                outcomes = with_plugin(outcomes, plugin, scored, bounded)
        return outcomes

    def scored(self, predictions: Predictions, threshold: float | None) -> list[Scored]:
        """Each row with the answer that plugins are shown: a label, a number, or the output itself."""
        is_classifier = self.compiled.wiring.architecture.kind == "classification"
        answers = self._classes(predictions).answers(threshold) if is_classifier else predictions.outputs
        return list(map(Scored, self.population.rows, answers))

    def recomputer(self, scored: Sequence[Scored]) -> Callable[[Array], dict[str, float | None]]:
        """What `Outcomes.recompute` takes: the plugins' metrics on any rows."""

        def recompute(rows: Array) -> dict[str, float | None]:
            readings = (read_part(plugin, scored, rows.tolist()) for plugin in self.compiled.wiring.plugins)
            return {
                name: value for reading in filter(None, readings) for name, value in reading.values.items()
            }

        return recompute

    def numeric_targets(self) -> Array:
        return self._numbers(self._targets, f"target '{self.compiled.plan.dataset.target_field}'")

    def check_slices(self) -> None:
        """Refuse a slice field that no row has."""
        rows = self.population.rows
        for index, piece in enumerate(self.compiled.plan.evaluation.slices):
            if not any(piece.field in row for row in rows):
                message = f"no {self.population.name} row has the slice field '{piece.field}'"
                key = ("evaluation", "slices", str(index))
                raise Refusal(self.compiled.problem(key, message, suggest(piece.field, rows[0])))

    def _without_plugins(self, predictions: Predictions, threshold: float | None) -> Outcomes:
        wiring, rows = self.compiled.wiring, self.population.rows
        flags = {name: np.array(marks, dtype=bool) for name, marks in predictions.flags.items()}
        outcomes = replace(self._frame, threshold=threshold, flags=flags)
        validator = wiring.validator
        if wiring.architecture.kind == "classification":
            outcomes, nonempty = self._classified(outcomes, self._classes(predictions))
        elif wiring.architecture.kind == "regression":
            outcomes, nonempty = self._regressed(outcomes, predictions), np.ones(len(rows), dtype=bool)
        else:
            outcomes = replace(outcomes, pathologies=output_pathologies(predictions.outputs, self._targets))
            nonempty = ~np.array([is_empty(output) for output in predictions.outputs])
            validator = validator or DefaultValidator(self.compiled.task(), self.compiled.output_schema)
        if validator:
            answers = [scored.output for scored in self.scored(predictions, threshold)]
            outcomes = replace(outcomes, layers=validate(validator, answers, rows))
        passes = (
            [_tally(ALL_LAYERS, np.all(list(outcomes.layers.values()), axis=0))] if outcomes.layers else []
        )
        return replace(outcomes, tallies=(*passes, _tally(NONEMPTY, nonempty)))

    def _classes(self, predictions: Predictions) -> Classes:
        classes = Classes.of(predictions, as_text(self.compiled.plan.dataset.positive_label))
        self._check_finite(classes.probabilities)
        return classes

    def _classified(self, outcomes: Outcomes, classes: Classes) -> tuple[Outcomes, Array]:
        gold = Column.of(map(as_text, self._targets))
        unseen = [label for label in gold.values if label not in classes.labels]
        if unseen and classes.is_binary:
            ids = (
                name
                for name, cell in zip(outcomes.ids, self._targets, strict=True)
                if as_text(cell) in unseen
            )
            message = f"the model knows two labels, and these {self.population.name} rows have another"
            raise refuse(f"{message}: {listing(ids, 3)}", fix="Correct them, or add training rows with it.")
        if unseen:
            log.warning(
                "%s of the %s labels were never in training, so their rows count as wrong",
                len(unseen),
                self.population.name,
            )
        classes = classes.knowing(unseen)
        target = np.array([classes.labels.index(label) for label in gold.values])[gold.codes]
        decided = classes.decide(outcomes.threshold)
        shares = self.constant if isinstance(self.constant, Mapping) else None
        return replace(
            outcomes,
            task="binary" if classes.is_binary else "multiclass",
            target=target,
            prediction=classes.probabilities,
            labels=classes.labels,
            constant=tuple(shares.get(label, 0.0) for label in classes.labels) if shares else (),
            layers={"equals": decided == target},
        ), decided != ABSTAINED

    def _regressed(self, outcomes: Outcomes, predictions: Predictions) -> Outcomes:
        prediction = np.asarray(predictions.outputs, dtype=np.float64).reshape(len(outcomes))
        self._check_finite(prediction)
        mean = (self.constant,) if isinstance(self.constant, float) else ()
        return replace(
            outcomes, task="regression", target=self.numeric_targets(), prediction=prediction, constant=mean
        )

    @cached_property
    def _targets(self) -> list[Any]:
        return list(map(self.compiled.task().target, self.population.rows))

    @cached_property
    def _frame(self) -> Outcomes:
        """All that does not depend on the predictions."""
        plan, population = self.compiled.plan, self.population
        slices = {it.field: tuple(filter(None, map(as_text, it.values))) for it in plan.evaluation.slices}
        columns = {}
        for name in dict.fromkeys([population.group_field, *slices]):
            column = Column.of(as_text(row.get(name)) for row in population.rows) if name else None
            if name and column and (column.values or name in slices):
                columns[name] = column if name in slices else Column(column.codes)
        return Outcomes(
            "output",
            population.ids,
            weights=self._weights(),
            columns=columns,
            group_field=population.group_field if population.group_field in columns else None,
            repeats=None if population.repeats is None else np.asarray(population.repeats),
            slices=slices,
        )

    def _weights(self) -> Array | None:
        cells = [row.get(WEIGHT_FIELD) for row in self.population.rows]
        if all(cell in (None, "") for cell in cells):
            return None
        weights = self._numbers(cells, WEIGHT_FIELD)
        if weights.min() < 0 or not weights.any():
            raise refuse(f"{WEIGHT_FIELD} must not be negative, nor zero on every row")
        return weights

    def _numbers(self, cells: Sequence[Any], what: str) -> Array:
        numbers = np.array([_number_or_none(cell) for cell in cells], dtype=np.float64)
        if ids := self._ids_where(np.isnan(numbers)):
            raise refuse(f"the {what} is missing or no number in these {self.population.name} rows: {ids}")
        return numbers

    def _check_finite(self, outputs: Array) -> None:
        if ids := self._ids_where(~np.isfinite(outputs.reshape(len(outputs), -1).sum(axis=1))):
            raise NotFinite(Problem(f"the model's output is NaN or infinite for the rows {ids}"))

    def _ids_where(self, marked: Array) -> str:
        return listing((self.population.ids[index] for index in np.flatnonzero(marked)), 3)


def _tally(metric: Metric, passed: Array) -> Tally:
    return Tally(metric, passed.astype(np.uint8), np.ones(len(passed), np.uint8))


def _number_or_none(cell: Any) -> float | None:
    try:
        return as_number(cell)
    except ValueError:
        return None
