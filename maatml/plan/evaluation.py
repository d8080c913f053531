"""The `evaluation` section: what is measured, and the gates that judge it."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, PositiveInt, model_validator

from maatml.cells import as_text
from maatml.settings import Name, Names, Settings
from maatml.stats.catalogue import ALL_LAYERS

Tier = Literal["blocking", "advisory"]
Bound = Literal["min", "max"]

THRESHOLD = "score_threshold"
_SLICE = "slice:"


class Limits(Settings):
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _bounds_something(self) -> Self:
        if not self.limits:
            raise ValueError("needs a min or a max")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("its min is above its max, so nothing could pass")
        return self

    @property
    def limits(self) -> dict[Bound, float]:
        both: dict[Bound, float | None] = {"min": self.min, "max": self.max}
        return {bound: limit for bound, limit in both.items() if limit is not None}


class Gate(Limits):
    """Limits on a metric's point estimate. A bare number is a minimum."""

    tier: Tier = "blocking"
    """An advisory gate is reported, and never fails the step."""
    metric: Name | None = None
    """What a slice gate reads, in place of all_layers_pass_rate."""


def _as_gate(value: Any) -> Any:
    return {"min": value} if isinstance(value, str | float | int) else value


Gates = Annotated[
    dict[str, Annotated[Gate, BeforeValidator(_as_gate, json_schema_input_type=float | Gate)]],
    BeforeValidator(lambda gates: {} if gates is None else gates),
]


def slice_of(gate_name: str) -> tuple[str, str] | None:
    """The field and value that a gate named `slice:<field>=<value>` reads."""
    if not gate_name.startswith(_SLICE):
        return None
    field, _, value = gate_name.removeprefix(_SLICE).partition("=")
    return field.strip(), as_text(value) or ""


def slice_gate_name(field: str, value: str) -> str:
    return f"{_SLICE}{field}={value}"


def metric_of(gate_name: str, gate: Gate | None) -> str:
    if slice_of(gate_name) is None:
        return gate_name
    return gate.metric if gate and gate.metric else ALL_LAYERS.name


class Slice(Settings):
    field: Name
    values: Names = ()
    """The values to report. Unset, every value in the population is."""


def _as_slices(value: Any) -> Any:
    items = value if isinstance(value, list | tuple) else [value] if value else []
    return [{"field": item} if isinstance(item, str) else item for item in items]


Slices = Annotated[tuple[Slice, ...], BeforeValidator(_as_slices, json_schema_input_type=list[str | Slice])]


class Budget(Limits):
    metric: Name
    confident: bool = False
    """Require the metric's bound to meet the budget, and not just its estimate."""


class OperatingPoint(Settings):
    threshold_key: Name = THRESHOLD
    """The key under `evaluation` that holds the threshold."""
    objective: Name | None = None
    """The metric to make best."""
    budget: Budget | None = None
    grid: tuple[float, ...] = ()
    """The cuts to try. Unset, a classifier tries every distinct score, and a plugin 0.01 to 0.99."""


class Evaluation(Settings):
    predictor: Name | None = None
    """Unset, the architecture's own."""
    validator: Name | None = None
    """Unset, an output passes when it parses, meets `dataset.schema` and equals the target."""
    metrics: Names = ()
    """Metrics plugins, beside the architecture's own."""
    slices: Slices = ()
    batch_size: PositiveInt | None = None
    """Unset, the predictor chooses."""
    cache_predictions: bool = True
    score_threshold: float | None = None
    """The decision threshold. `operating_point.threshold_key` may give this key another name."""
    operating_point: OperatingPoint = OperatingPoint()
    gates: Gates = {}
    gates_benchmark: Name | None = None
    """The benchmark version that the floors were derived on."""
