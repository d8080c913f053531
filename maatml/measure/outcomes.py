"""Outcomes: a row each of id, groups, slices, weight and result, and no payload."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from maatml.registry import Metric
from maatml.stats.catalogue import TaskType
from maatml.stats.sampling import Sampling
from maatml.stats.scorers import Binary, Computed, Labels, Multiclass, Regression, Scorer, Scores
from maatml.stats.scorers import Tally as TallyScorer

Array = NDArray[Any]

DEFAULT_THRESHOLD = 0.5
ROW_ARRAYS = ("target", "prediction", "weights", "repeats")
NO_VALUE = "(none)"
"""The slice of the rows that lack the field."""


@dataclass(frozen=True)
class Column:
    """A categorical field. Code -1 marks a row that lacks it. One that only groups drops its values."""

    codes: Array
    values: tuple[str, ...] = ()

    @classmethod
    def of(cls, cells: Iterable[str | None]) -> Self:
        cells = list(cells)
        values = sorted(cell for cell in set(cells) if cell is not None)
        index: dict[str | None, int] = {None: -1} | {value: code for code, value in enumerate(values)}
        return cls(np.fromiter(map(index.__getitem__, cells), np.int32, len(cells)), tuple(values))

    def take(self, rows: Array) -> "Column":
        """These rows, with only the values that they hold."""
        codes = self.codes[rows]
        if not self.values:
            return Column(codes)
        kept = np.unique(codes[codes >= 0])
        renumbered = np.where(codes >= 0, np.searchsorted(kept, codes), -1).astype(np.int32)
        return Column(renumbered, tuple(self.values[code] for code in kept))

    def partition(self) -> dict[str, Array]:
        """The rows that hold each value."""
        order = np.argsort(self.codes, kind="stable")
        edges = np.searchsorted(self.codes[order], np.arange(len(self.values) + 1))
        missing, *parts, _ = np.split(order, edges)
        return dict(zip(self.values, parts, strict=True)) | ({NO_VALUE: missing} if len(missing) else {})


@dataclass(frozen=True)
class Tally:
    """What each row adds to the numerator and denominator of a rate or an exposure."""

    metric: Metric
    k: Array
    n: Array


@dataclass(frozen=True)
class Outcomes:
    task: TaskType
    ids: Sequence[str]
    target: Array | None = None
    """Numbers, or indices into `labels`."""
    prediction: Array | None = None
    """Numbers or scores; for classes, probabilities (binary: of the second label) or label indices."""
    labels: tuple[str, ...] = ()
    threshold: float | None = None
    constant: tuple[float, ...] = ()
    """What a constant predictor would say: the training mean, or the share of each label."""

    weights: Array | None = None
    columns: Mapping[str, Column] = field(default_factory=dict)
    group_field: str | None = None
    repeats: Array | None = None
    """A code for each distinct model input, where some are repeated."""
    slices: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The fields to slice by, each with the values to report, or none for all."""

    tallies: tuple[Tally, ...] = ()
    opaque: tuple[Metric, ...] = ()
    """Plugin metrics that do not add up over rows."""
    stated: Mapping[str, Mapping[str, float | None]] = field(default_factory=dict)
    """Their values as the plugin gave them: under "" for the whole, and `field=value` for a slice."""
    stated_counts: Mapping[str, Mapping[str, tuple[float, float]]] = field(default_factory=dict)
    layers: Mapping[str, Array] = field(default_factory=dict)
    flags: Mapping[str, Array] = field(default_factory=dict)
    """The rows that the predictor marked, as with `input_truncated`."""
    pathologies: Mapping[str, str] = field(default_factory=dict)
    """Those that only the outputs themselves could show, with their details."""
    recompute: Callable[[Array], Mapping[str, float | None]] | None = None
    """Works out the opaque metrics on any rows. It needs the payload, so it is never stored."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def declared(self) -> dict[str, Metric]:
        metrics = [metric for scorer in self.scorers() for metric in scorer.metrics]
        return {metric.name: metric for metric in (*metrics, *self.opaque)}

    def scorers(self, rows: Array | None = None) -> list[Scorer]:
        """What computes the metrics of `rows`, or of all rows."""
        pick = slice(None) if rows is None else rows
        found: list[Scorer] = [] if self.prediction is None else [self.task_scorer(pick)]
        found += [TallyScorer(tally.metric, tally.k[pick], tally.n[pick]) for tally in self.tallies]
        if (recompute := self.recompute) and self.opaque:
            chosen = np.arange(len(self))[pick]
            found.append(Computed(self.opaque, len(chosen), lambda drawn: recompute(chosen[drawn])))
        return found

    def task_scorer(self, pick: Array | slice = slice(None)) -> Scorer:
        assert self.prediction is not None
        prediction = self.prediction[pick]
        if self.target is None:
            return Scores(prediction)
        target = self.target[pick]
        if self.task == "regression":
            return Regression(target, prediction)
        if prediction.dtype.kind == "i":
            return Labels(target, prediction, len(self.labels), binary=self.task == "binary")
        if self.task == "binary":
            return Binary(target == 1, prediction, binary_cut(self.threshold))
        return Multiclass(target, prediction, self.threshold)

    def sampling(self, rows: Array | None = None, by: str | None = None) -> Sampling:
        pick = slice(None) if rows is None else rows
        clusters = self.clusters(by)
        return Sampling(
            None if self.weights is None else self.weights[pick], None if clusters is None else clusters[pick]
        )

    def clusters(self, by: str | None = None) -> Array | None:
        """Which rows count as one in every bound: a group, or else a repeated input. None if no two do."""
        if (name := by or self.group_field) is None:
            return self.repeats
        codes = self.columns[name].codes
        if codes.min(initial=0) >= 0:
            return codes
        alone = np.arange(len(self)) if self.repeats is None else self.repeats
        return np.where(codes >= 0, codes, codes.max() + 1 + alone)

    def slice_rows(self, field: str) -> dict[str, Array]:
        """The rows of each reported value of a slice field. A declared value may have none.

        A row of no weight is no evidence, so it must not make a slice look larger than it is.
        """
        parts = self.columns[field].partition()
        if self.weights is not None:
            parts = {value: rows[self.weights[rows] > 0] for value, rows in parts.items()}
        return {value: parts.get(value, np.empty(0, np.intp)) for value in self.slices.get(field) or parts}

    def take(self, rows: Array) -> "Outcomes":
        """These rows, in this order. What a plugin stated is kept, so leave none of its rows out."""
        arrays: dict[str, Any] = {
            name: array[rows] for name in ROW_ARRAYS if (array := getattr(self, name)) is not None
        }
        recompute = self.recompute
        return replace(
            self,
            **arrays,
            ids=[self.ids[row] for row in rows.tolist()],
            columns={name: column.take(rows) for name, column in self.columns.items()},
            tallies=tuple(Tally(tally.metric, tally.k[rows], tally.n[rows]) for tally in self.tallies),
            layers={name: passed[rows] for name, passed in self.layers.items()},
            flags={name: marked[rows] for name, marked in self.flags.items()},
            recompute=(lambda drawn: recompute(rows[drawn])) if recompute else None,
        )

    def of_constant(self) -> "Outcomes | None":
        """The same rows, as a constant predictor would have answered them."""
        if not self.constant:
            return None
        guess = np.array(self.constant) if self.task == "multiclass" else np.array(self.constant[-1])
        prediction = np.broadcast_to(guess, (len(self), *guess.shape))
        return replace(self, prediction=prediction, threshold=None, tallies=(), opaque=(), stated={})


def binary_cut(threshold: float | None) -> float:
    return DEFAULT_THRESHOLD if threshold is None else threshold


def scope_of(selector: tuple[str, str] | None) -> str:
    """The key of `Outcomes.stated` for the whole, or for a slice's field and value."""
    return "=".join(selector or ())
