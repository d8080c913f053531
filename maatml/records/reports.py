"""The Report: what was measured, on what, and how it was judged at the time."""

from typing import Literal

from pydantic import JsonValue

from maatml.plan.schema import RunTier
from maatml.plan.wiring import headline_among
from maatml.records.base import Part
from maatml.records.comparisons import Baseline
from maatml.records.decisions import GateDecision
from maatml.records.environment import Environment
from maatml.records.measurements import Count, Measurement
from maatml.records.privacy import Disclosure, Privacy
from maatml.records.seals import Sealed
from maatml.records.signatures import Signature
from maatml.registry import Metric
from maatml.stats.catalogue import TaskType

Split = Literal["train", "val", "test", "blind"]


class Pathology(Part):
    name: str
    detail: str = ""


class Method(Part):
    """How the intervals and slices were worked out, so that they can be again."""

    intervals: bool = True
    confidence_level: float = 0.95
    resamples: int = 1000
    seed: int = 0
    min_samples: int = 20
    min_slice_size: int = 5


class Subject(Part):
    """What a run's Report describes, bound by content."""

    run_id: str
    tier: RunTier
    split: Split
    weights: str
    rows: str
    settings: dict[str, JsonValue]
    """The settings that affect measurement, among them the hashes of plugin code and the schema."""
    settings_hash: str
    corpus_lock: str
    """The lock that the run trained on."""
    limit: int | None = None
    departures: tuple[str, ...] = ()
    """The overridden keys that do not belong to the run."""
    trained_on: int = 0
    """How many of these rows and groups the run saw in training."""
    predictions: str | None = None
    """The name of the prediction cache."""


class Source(Part):
    """The table that a Report was made from."""

    file: str
    sha256: str
    has_ids: bool = True


class Extras(Part):
    overrides: tuple[str, ...] = ()
    benchmark_version: str | None = None
    exploratory: tuple[str, ...] = ()
    """Why the Report cannot be release evidence, whatever its split and tier."""
    flags: dict[str, int] = {}
    """How many rows the predictor marked, as with `input_truncated`."""
    environment: Environment | None = None


class Readiness(Part):
    """Whether the cohort that a Report's rows came from was fit to judge by."""

    ready: bool
    blocking: tuple[str, ...] = ()


class Report(Sealed, Measurement):
    schema_version: Literal["report/v1"] = "report/v1"
    name: str
    created: str
    task: TaskType
    declared: dict[str, Metric]
    method: Method
    group_field: str | None = None
    positive_label: str | None = None
    threshold: float | None = None
    slices: dict[str, dict[str, Measurement]] = {}
    """By field, then by value."""
    layers: dict[str, Count] = {}
    """The rows that passed each layer of the validator."""
    constant: dict[str, float | None] = {}
    """What a predictor that knows only the training targets' mean or class shares scores."""
    pathologies: tuple[Pathology, ...] = ()
    outcomes: str | None = None
    """The hash, and name, of the Outcomes file."""
    subject: Subject | None = None
    source: Source | None = None
    extras: Extras = Extras()
    baseline: Baseline | None = None
    privacy: Privacy = Privacy()
    cohort: Readiness | None = None
    gates: GateDecision | None = None
    disclosure: Disclosure | None = None
    signature: Signature | None = None

    @property
    def headline(self) -> str:
        return headline_among(self.declared)

    @property
    def caveats(self) -> tuple[str, ...]:
        """Why it can be no evidence for a release, as far as the Report itself shows."""
        is_rehearsal = self.subject is not None and self.subject.tier == "smoke"
        return (*self.extras.exploratory, *["it is of a smoke run"] * is_rehearsal)

    def withholds(self, part: str) -> bool:
        return self.disclosure is not None and part in self.disclosure.withheld

    def part(self, selector: tuple[str, str] | None) -> Measurement | None:
        """The whole, or the slice with this field and value."""
        return self if selector is None else self.slices.get(selector[0], {}).get(selector[1])
