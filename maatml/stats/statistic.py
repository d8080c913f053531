"""What a metric tells the interval methods: its value, and each row's pull on that value."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from operator import add
from typing import TypeVar

from maatml.stats.sampling import Design, Floats, Interval

UNIT: Interval = (0.0, 1.0)
NON_NEGATIVE: Interval = (0.0, inf)

_Total = TypeVar("_Total", float, Floats)


@dataclass(frozen=True, eq=False)
class Statistic:
    value: float
    influence: Floats
    """Each row's weight times the derivative of the value by that weight."""
    mass: Floats
    """Each row's share of the evidence, on any scale: zero outside the metric's denominator."""
    limits: Interval = UNIT
    """What the metric cannot pass."""
    extremes: Interval = UNIT
    """What a kind of row that the sample happened to miss might score."""
    step: Callable[[float, float], float] = add
    """Moves the value by a first-order distance, along the scale on which the estimate is most normal."""
    bias: Callable[[Design], Interval] = lambda design: (0.0, 0.0)
    """The least and the most by which the value may, on average, exceed the truth."""
    paired: bool = False

    def minus(self, other: "Statistic") -> "Statistic":
        """The difference from another statistic of the same rows."""
        return Statistic(
            self.value - other.value,
            self.influence - other.influence,
            self.mass / self.mass.sum() + other.mass / other.mass.sum(),
            _span_of_difference(self.limits, other.limits),
            _span_of_difference(self.extremes, other.extremes),
            bias=lambda design: _span_of_difference(self.bias(design), other.bias(design)),
            paired=True,
        )


@dataclass(frozen=True, eq=False)
class Ratio:
    """A metric that is one total over another, with each row's part in both."""

    k: Floats
    n: Floats
    exposure: bool = False
    harmonic: bool = False
    """The metric is 2r / (1 + r) of the ratio r, as F1 is of the Jaccard index."""

    def terms(self, k: _Total, n: _Total) -> tuple[_Total, _Total]:
        """The metric's own numerator and denominator."""
        return (2 * k, k + n) if self.harmonic else (k, n)

    def finish(self, k: float, n: float) -> float:
        numerator, denominator = self.terms(k, n)
        return numerator / denominator

    def statistic(self, weights: Floats) -> Statistic | None:
        k, n = self.terms(self.k * weights, self.n * weights)
        if not (total := n.sum()):
            return None
        value = float(k.sum() / total)
        limits, extremes = UNIT, UNIT
        if self.exposure:
            limits, extremes = NON_NEGATIVE, (0.0, value + float(weights.sum() / total))
        return Statistic(value, (k - value * n) / total, n, limits, extremes)


def mean(values: Floats, weights: Floats, limits: Interval = UNIT, extremes: Interval = UNIT) -> Statistic:
    total = weights.sum()
    value = float(values[0] if constant(values) else (values * weights).sum() / total)
    return Statistic(value, weights * (values - value) / total, weights, limits, extremes)


def constant(values: Floats) -> bool:
    """Exact, where a variance would be left with rounding error."""
    return bool(values.min() == values.max())


def _span_of_difference(one: Interval, other: Interval) -> Interval:
    return one[0] - other[1], one[1] - other[0]
