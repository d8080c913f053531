"""Measured numbers, as a Report holds them."""

from maatml.records.base import Part


class Count(Part):
    """k of n trials for a rate, or k events in n units for an exposure."""

    k: int | float
    n: int | float

    def __str__(self) -> str:
        return "/".join(str(part) if isinstance(part, int) else f"{part:.6g}" for part in (self.k, self.n))


class Interval(Part):
    lower: float
    upper: float
    method: str
    groups: int
    """The independent units behind it: groups, or rows where there are none."""


class Measurement(Part):
    """The metrics of a population, or of one slice of it. None marks a metric that is undefined there."""

    rows: int
    groups: int
    metrics: dict[str, float | None]
    counts: dict[str, Count] = {}
    intervals: dict[str, Interval] = {}
    suppressed: bool = False
    """It has too few rows to show."""
