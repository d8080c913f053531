"""Each kind of result, and the metrics that it has."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from maatml.registry import Metric
from maatml.stats import decisions, losses, ranks
from maatml.stats.catalogue import METRICS, TaskType
from maatml.stats.sampling import Floats, Ints, floats
from maatml.stats.statistic import Ratio, Statistic, mean

_NEED_PROBABILITIES = ("auroc", "average_precision", "macro_auroc_ovr", "log_loss", "brier", "ece")
_NEED_ABSTENTION = ("coverage", "selective_accuracy")


class Scorer:
    """The results of some rows, from which each of `metrics` can be worked out under any weights."""

    metrics: tuple[Metric, ...]
    rows: int

    def define(self, name: str, weights: Floats) -> Ratio | Statistic | None:
        """The metric on these rows, of which at least one has weight. None where it is undefined."""
        raise NotImplementedError


class Labels(Scorer):
    """Hard labels. In a binary task class 1 is positive; otherwise a negative label is no answer."""

    def __init__(self, target: ArrayLike, predicted: ArrayLike, classes: int, binary: bool) -> None:
        self.target, self.predicted = np.asarray(target, np.intp), np.asarray(predicted, np.intp)
        self.binary = binary
        self.rows = _common_length(self.target, self.predicted)
        if ((self.target < 0) | (self.target >= classes) | (self.predicted >= classes)).any():
            raise ValueError(f"labels must be below {classes}, and targets at least 0")
        self.metrics = _metrics("binary" if binary else "multiclass", _NEED_PROBABILITIES + _NEED_ABSTENTION)

    def define(self, name: str, weights: Floats) -> Ratio | Statistic | None:
        if self.binary:
            positive, flagged = floats(self.target == 1), self.predicted == 1
            if name == "f1" and not (positive * weights).any():
                return None
            negative = 1 - positive
            return decisions.binary_ratio(name, positive * flagged, negative * flagged, positive, negative)
        if name in ("macro_f1", "weighted_f1"):
            return decisions.averaged_f1(name, self.target, self.predicted, weights)
        correct, answered = floats(self.predicted == self.target), floats(self.predicted >= 0)
        return decisions.multiclass_ratio(name, correct, answered, np.ones(self.rows))


class Binary(Labels):
    """The probability of the positive class, which is predicted from the threshold up."""

    def __init__(self, target: ArrayLike, probability: ArrayLike, threshold: float = 0.5) -> None:
        self.probability = floats(probability)
        super().__init__(target, self.probability >= threshold, classes=2, binary=True)
        self.metrics = METRICS["binary"]

    @cached_property
    def _levels(self) -> Ints:
        return ranks.levels_of(self.probability)

    def define(self, name: str, weights: Floats) -> Ratio | Statistic | None:
        match name:
            case "auroc":
                return ranks.auroc(self._levels, floats(self.target), weights)
            case "average_precision":
                return ranks.average_precision(self._levels, floats(self.target), weights)
            case "log_loss":
                return losses.log_loss(np.where(self.target, self.probability, 1 - self.probability), weights)
            case "brier":
                return mean(np.square(self.probability - self.target), weights)
            case "ece":
                return losses.calibration_error(self.probability, floats(self.target), weights)
        return super().define(name, weights)


class Multiclass(Labels):
    """A probability for each class. The model abstains where the highest is below the threshold."""

    def __init__(self, target: ArrayLike, probabilities: ArrayLike, threshold: float | None = None) -> None:
        self.probabilities = floats(probabilities)
        self.choice = self.probabilities.argmax(axis=1)
        self.confidence = self._probability_of(self.choice)
        predicted = (
            self.choice if threshold is None else np.where(self.confidence < threshold, -1, self.choice)
        )
        super().__init__(target, predicted, classes=self.probabilities.shape[1], binary=False)
        self.metrics = _metrics("multiclass", _NEED_ABSTENTION if threshold is None else ())

    def _probability_of(self, labels: Ints) -> Floats:
        return self.probabilities[np.arange(len(labels)), labels]

    def define(self, name: str, weights: Floats) -> Ratio | Statistic | None:
        match name:
            case "macro_auroc_ovr":
                return ranks.macro_auroc(self.probabilities, self.target, weights)
            case "log_loss":
                return losses.log_loss(self._probability_of(self.target), weights)
            case "brier":
                squares = np.einsum("ij,ij->i", self.probabilities, self.probabilities)
                errors = np.maximum(squares - 2 * self._probability_of(self.target) + 1, 0)
                # Halved for two classes, where it must agree with the binary task's.
                most = 1.0 if self.probabilities.shape[1] == 2 else 2.0
                return mean(errors * most / 2, weights, (0.0, most), (0.0, most))
            case "ece":
                return losses.calibration_error(self.confidence, floats(self.choice == self.target), weights)
        return super().define(name, weights)


class Regression(Scorer):
    def __init__(self, target: ArrayLike, prediction: ArrayLike) -> None:
        self.target, self.prediction = floats(target), floats(prediction)
        self.rows = _common_length(self.target, self.prediction)
        self.metrics = METRICS["regression"]

    def define(self, name: str, weights: Floats) -> Statistic | None:
        definitions = {"rmse": losses.rmse, "mae": losses.mae, "r2": losses.r2, "spearman": ranks.spearman}
        return definitions[name](self.target, self.prediction, weights)


class Scores(Scorer):
    """A score for each row. Where all lie between 0 and 1, a row with full marks passes."""

    def __init__(self, score: ArrayLike) -> None:
        self.score = floats(score)
        self.rows = len(self.score)
        self.metrics = METRICS["score"]

    def define(self, name: str, weights: Floats) -> Ratio | Statistic | None:
        if name == "mean_score" and not ((self.score == 0) | (self.score == 1)).all():
            return losses.mean_score(self.score, weights)
        if ((self.score < 0) | (self.score > 1)).any():
            return None
        return Ratio(floats(self.score >= 1), np.ones(self.rows))


class Tally(Scorer):
    """Each row's counts: k successes of n trials or, for an exposure, k events in n units."""

    def __init__(self, metric: Metric, k: ArrayLike, n: ArrayLike) -> None:
        self.ratio = Ratio(floats(k), floats(n), exposure=metric.kind != "rate")
        self.rows = _common_length(self.ratio.k, self.ratio.n)
        self.metrics = (metric,)
        if (self.ratio.k < 0).any() or (self.ratio.n < (0 if self.ratio.exposure else self.ratio.k)).any():
            raise ValueError(f"the counts of {metric.name} are negative, or exceed their trials")

    def define(self, name: str, weights: Floats) -> Ratio:
        return self.ratio


class Computed(Scorer):
    """A plugin's metrics, known only by calling it on row indices, which may repeat."""

    def __init__(
        self, metrics: Sequence[Metric], rows: int, compute: Callable[[Ints], Mapping[str, float | None]]
    ) -> None:
        self.metrics, self.rows, self.compute = tuple(metrics), rows, compute

    def define(self, name: str, weights: Floats) -> None:
        return None


def _metrics(task: TaskType, without: tuple[str, ...]) -> tuple[Metric, ...]:
    return tuple(metric for metric in METRICS[task] if metric.name not in without)


def _common_length(first: Floats | Ints, second: Floats | Ints) -> int:
    if first.ndim != 1 or first.shape != second.shape:
        raise ValueError("each row needs exactly one value in each array")
    return len(first)
