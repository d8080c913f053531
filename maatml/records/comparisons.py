"""A baseline's results on the very rows of a Report."""

from maatml.records.base import Part
from maatml.records.measurements import Interval, Measurement


class PairedDifference(Part):
    """Candidate minus baseline. The interval comes from resampling both together."""

    value: float | None
    interval: Interval | None = None
    better: int | None = None
    worse: int | None = None
    """How many rows flipped each way, for a metric that counts rows."""


class Baseline(Measurement):
    name: str
    metric: str
    """What a comparison rule reads, unless it names another."""
    differences: dict[str, PairedDifference]
    source: str | None = None
    """The hash of its table, or the checksum of its Report."""
