"""The plugin API. Importing it never imports torch, and neither should registering."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from maatml.cells import Row, as_number, as_text, compact_json
from maatml.digests import digest_folder
from maatml.errors import Refusal, refuse, require_extra
from maatml.progress import log, track
from maatml.settings import Names, Settings, Share
from maatml.task import MESSAGES, Prompt, Task, Training

__all__ = [
    "MESSAGES", "Decoding", "Metric", "Names", "Predictions", "Predictor", "Prompt", "Refusal", "Row",
    "Scored", "Settings", "Share", "Task", "Training", "as_number", "as_text", "compact_json",
    "digest_folder", "log", "refuse", "register_architecture", "register_metrics", "register_predictor",
    "register_validator", "require_extra", "track",
]  # fmt: skip

Direction = Literal["higher", "lower"]
MetricKind = Literal["rate", "exposure", "other"]
OutputKind = Literal["classification", "regression", "output"]


@dataclass(frozen=True)
class Metric:
    """A metric's declaration. A `rate` is k of n trials; an `exposure` is k events in n units."""

    name: str
    direction: Direction
    kind: MetricKind = "other"

    def __post_init__(self) -> None:
        if self.direction not in ("higher", "lower") or self.kind not in ("rate", "exposure", "other"):
            raise refuse(
                f"the metric '{self.name}' is declared as {self.direction}, {self.kind}",
                fix="Its direction is 'higher' or 'lower', and its kind 'rate', 'exposure' or 'other'.",
            )


@dataclass(frozen=True)
class Decoding:
    """The settings under `evaluation` that a predictor is given. None leaves the choice to it."""

    threshold: float | None = None
    batch_size: int | None = None


@dataclass(frozen=True)
class Predictions:
    """A predictor's answers, one for each row and in the rows' order.

    `outputs` follows the architecture's kind: for `classification`, an array of probabilities with a
    column for each of `labels`; for `regression`, numbers; for `output`, JSON values. The Report counts
    the rows that each of `flags` marks, such as `input_truncated`.
    """

    outputs: Any
    labels: Sequence[str] = ()
    flags: Mapping[str, Sequence[bool]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Scored:
    """A gold row and the model's answer to it."""

    row: Row
    output: Any


class Predictor:
    """Turns rows into outputs. Making one must be cheap and free of torch: `load` does that work."""

    chunk_rows = 4096
    """The most rows that `predict` gets at once. An interrupted evaluation resumes at a chunk."""

    def __init__(self, task: Task[Any]) -> None:
        self.task = task

    def load(self, weights: Path, device: str) -> None:
        """Read what the learner saved. It is called again for each further checkpoint of the run."""
        raise NotImplementedError

    def predict(self, rows: Sequence[Row], decoding: Decoding) -> Predictions:
        raise NotImplementedError

    def rescore(self, rows: Sequence[Scored], threshold: float) -> Sequence[Any]:
        """The outputs at a stricter threshold, from cached ones. Only an operating point needs it."""
        raise refuse(
            f"{type(self).__name__} cannot apply a threshold to cached outputs",
            fix="Give the predictor a rescore(rows, threshold) method.",
        )


class Validator(Protocol):
    def __call__(self, output: Any, row: Row, /) -> Mapping[str, bool]:
        """Whether the output passes each named layer, given the gold row."""


class MetricsFunction(Protocol):
    def __call__(self, rows: Sequence[Scored], /) -> Mapping[str, Any]:
        """Values by metric name, with optional `__counts__` and `__pathologies__`."""


@dataclass(frozen=True)
class Architecture:
    name: str
    kind: OutputKind
    training: type[Training]
    learner: Callable[[Task[Any], Sequence[Row]], Any]
    """Builds a `maatml.engine.learner.Learner` from the task and the training rows."""
    predictor: str
    metrics: tuple[str, ...]
    headline: str | None


@dataclass(frozen=True)
class MetricsPlugin:
    name: str
    metrics: tuple[Metric, ...]
    compute: MetricsFunction


@dataclass
class Registry:
    """Everything that some set of plugins has registered."""

    architectures: dict[str, Architecture] = field(default_factory=dict)
    predictors: dict[str, Callable[[Task[Any]], Predictor]] = field(default_factory=dict)
    validators: dict[str, Validator] = field(default_factory=dict)
    metrics: dict[str, MetricsPlugin] = field(default_factory=dict)


FOLDER_PACKAGE = "_maatml_folder_"

# Kept apart by package, so that two model folders in one process cannot see each other's plugins.
_BY_PACKAGE: defaultdict[str, Registry] = defaultdict(Registry)

_Registered = TypeVar("_Registered", bound=Callable[..., Any])


def _registry_of(plugin: Callable[..., Any]) -> Registry:
    return _BY_PACKAGE[plugin.__module__.partition(".")[0]]


def registered(folder_packages: Iterable[str] = ()) -> Registry:
    """What installed code has registered, and over it what the named folder plugins have."""
    installed = [package for package in _BY_PACKAGE if not package.startswith(FOLDER_PACKAGE)]
    merged = Registry()
    for package in (*installed, *folder_packages):
        for table, entries in vars(_BY_PACKAGE[package]).items():
            getattr(merged, table).update(entries)
    return merged


def register_architecture(
    name: str,
    *,
    kind: OutputKind = "output",
    training: type[Training] = Training,
    predictor: str | None = None,
    metrics: Sequence[str] = (),
    headline: str | None = None,
) -> Callable[[_Registered], _Registered]:
    """Decorate the function that builds a family's Learner from a Task and the training rows.

    `predictor` (by default, `name`) and `metrics` name its default plugins. `headline` is the metric
    that floors are derived for when none is named.
    """

    def register(learner: _Registered) -> _Registered:
        _registry_of(learner).architectures[name] = Architecture(
            name, kind, training, learner, predictor or name, tuple(metrics), headline
        )
        return learner

    return register


def register_predictor(name: str) -> Callable[[_Registered], _Registered]:
    """Decorate a subclass of Predictor."""

    def register(predictor: _Registered) -> _Registered:
        _registry_of(predictor).predictors[name] = predictor
        return predictor

    return register


def register_validator(name: str) -> Callable[[_Registered], _Registered]:
    """Decorate a Validator."""

    def register(validator: _Registered) -> _Registered:
        _registry_of(validator).validators[name] = validator
        return validator

    return register


def register_metrics(name: str, *, metrics: Sequence[Metric]) -> Callable[[_Registered], _Registered]:
    """Decorate a MetricsFunction, declaring each metric that it returns."""

    def register(compute: _Registered) -> _Registered:
        _registry_of(compute).metrics[name] = MetricsPlugin(name, tuple(metrics), compute)
        return compute

    return register
