"""From a population's rows and a predictor's outputs to Outcomes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from maatml.cells import as_text
from maatml.errors import Problem, Refusal, refuse
from maatml.measure.answers import ABSTAINED, Classes, is_empty
from maatml.measure.outcomes import Array, Column, Outcomes, Tally
from maatml.measure.pathologies import output_pathologies
from maatml.measure.plugin_metrics import values_on, with_plugin
from maatml.measure.population_rows import PopulationRows
from maatml.measure.validators import DefaultValidator, validate
from maatml.progress import log
from maatml.registry import Metric, Predictions, Scored
from maatml.stats.catalogue import ALL_LAYERS, NONEMPTY

Constant = Mapping[str, float] | float | None


class NotFinite(Refusal):
    """The model's outputs hold NaN or infinity, so nothing can be measured."""


@dataclass(frozen=True)
class Scoring(PopulationRows):
    """Scores any predictions of one population, as a plan says."""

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
        return partial(values_on, self.compiled.wiring.plugins, scored)

    def _without_plugins(self, predictions: Predictions, threshold: float | None) -> Outcomes:
        wiring, rows = self.compiled.wiring, self.population.rows
        flags = {name: np.array(marks, dtype=bool) for name, marks in predictions.flags.items()}
        outcomes = replace(self.frame, threshold=threshold, flags=flags)
        validator = wiring.validator
        if wiring.architecture.kind == "classification":
            outcomes, nonempty = self._classified(outcomes, self._classes(predictions))
        elif wiring.architecture.kind == "regression":
            outcomes, nonempty = self._regressed(outcomes, predictions), np.ones(len(rows), dtype=bool)
        else:
            outcomes = replace(outcomes, pathologies=output_pathologies(predictions.outputs, self.targets))
            nonempty = ~np.array([is_empty(output) for output in predictions.outputs])
            validator = validator or DefaultValidator(self.compiled.task(), self.compiled.output_schema)
        if validator:
            answers = [scored.output for scored in self.scored(predictions, threshold)]
            outcomes = replace(outcomes, layers=validate(validator, answers, rows))
        layers = list(outcomes.layers.values())
        passes = [_tally(ALL_LAYERS, np.all(layers, axis=0))] if layers else []
        return replace(outcomes, tallies=(*passes, _tally(NONEMPTY, nonempty)))

    def _classes(self, predictions: Predictions) -> Classes:
        classes = Classes.of(predictions, as_text(self.compiled.plan.dataset.positive_label))
        self._check_finite(classes.probabilities)
        return classes

    def _classified(self, outcomes: Outcomes, classes: Classes) -> tuple[Outcomes, Array]:
        gold = Column.of(map(as_text, self.targets))
        unseen = [label for label in gold.values if label not in classes.labels]
        if unseen and classes.is_binary:
            ids = self.ids_where(np.array([value in unseen for value in gold.values])[gold.codes])
            message = f"the model knows two labels, and these {self.population.name} rows have another"
            raise refuse(f"{message}: {ids}", fix="Correct them, or add training rows with it.")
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

    def _check_finite(self, outputs: Array) -> None:
        if ids := self.ids_where(~np.isfinite(outputs.reshape(len(outputs), -1).sum(axis=1))):
            raise NotFinite(Problem(f"the model's output is NaN or infinite for the rows {ids}"))


def _tally(metric: Metric, passed: Array) -> Tally:
    return Tally(metric, passed.astype(np.uint8), np.ones(len(passed), np.uint8))
