"""What the cohort commands hand back, besides the cohort itself."""

from dataclasses import dataclass
from pathlib import Path

from maatml.records.base import Part
from maatml.records.cohorts import Bounds, Cohort, Member, Place, ToolClass
from maatml.records.measurements import Interval


class CatalogSummary(Part):
    executions: int
    tasks: int
    scored: int
    formats: dict[str, int]
    excluded: dict[str, int]
    strata: dict[str, dict[str, int]]
    """Runs by axis, then by value."""
    tools: dict[str, ToolClass]
    out: str | None


@dataclass(frozen=True)
class Created:
    cohort: Cohort
    out: Path
    report: Path | None
    """None until every weighted run has a score."""


class Tagged(Part):
    id: str
    tags: tuple[str, ...]
    file: str


class Exported(Part):
    out: str
    split: str
    rows: int
    weighted: int
    tasks: int


class Reviewed(Part):
    page: str
    markdown: str
    rows: int
    unlinked: int
    """Runs whose trace is no longer where it was read."""


@dataclass(frozen=True)
class Side:
    """One model's results on a cohort."""

    name: str
    members: list[Member]
    places: dict[str, Place]
    """Where each run's score, and the scorer's own words, stand."""
    estimates: dict[str, Bounds]
    by_stratum: dict[str, float]


@dataclass(frozen=True)
class Packet:
    cohort: Cohort
    files: list[Path]
    """The cohort's own file and its Report."""
    traces: dict[str, Place]
    tags: dict[str, tuple[str, ...]]
    sides: list[Side]
    difference: Interval | None
    """On the candidate's mean score less the baseline's."""
