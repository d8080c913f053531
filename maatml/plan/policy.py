"""`quality-policy/v1`: what a model's evidence must show, whoever trained it."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, ConfigDict, Field, NonNegativeFloat, PositiveInt, model_validator

from maatml.cells import as_text
from maatml.plan.evaluation import Bound, Limits
from maatml.plan.tree import Key
from maatml.settings import Name, Settings

RiskLevel = Literal["low", "moderate", "high"]

_WORST = re.compile(r"^worst_(.+)_(min|max)$")


class MetricLimits(Limits):
    """Inclusive limits on a metric's estimate, and on the ends of its interval."""

    min_ci_lower: float | None = None
    max_ci_upper: float | None = None

    @model_validator(mode="after")
    def _bounds_something(self) -> Self:
        pairs = [*self.limits.items(), *self.confidence_limits.values()]
        if not pairs:
            raise ValueError("needs min, max, min_ci_lower or max_ci_upper")
        if any(low > high for a, low in pairs for b, high in pairs if (a, b) == ("min", "max")):
            raise ValueError("its minimum is above its maximum, so nothing could pass")
        return self

    @property
    def confidence_limits(self) -> dict[str, tuple[Bound, float]]:
        both: dict[str, tuple[Bound, float | None]] = {
            "min_ci_lower": ("min", self.min_ci_lower),
            "max_ci_upper": ("max", self.max_ci_upper),
        }
        return {key: (bound, limit) for key, (bound, limit) in both.items() if limit is not None}

    @property
    def thresholds(self) -> tuple[float, ...]:
        return *self.limits.values(), *(limit for _, limit in self.confidence_limits.values())


class Allowances(Settings):
    """How much worse than its baseline the candidate may be. Where both are given, both must hold."""

    metric: Name | None = None
    """Unset, the Report's headline metric."""
    allow_absolute_regression: NonNegativeFloat | None = None
    allow_relative_regression: NonNegativeFloat | None = None
    """As a share of the baseline's absolute value."""

    @model_validator(mode="after")
    def _allows_something(self) -> Self:
        if self.allow_absolute_regression is None and self.allow_relative_regression is None:
            raise ValueError("needs allow_absolute_regression or allow_relative_regression")
        return self


class Improvement(Settings):
    """How much better than its baseline the candidate must be, on the same rows."""

    metric: Name | None = None
    """Unset, the metric that was compared."""
    min_improvement: float = 0
    require_confident: bool = False
    """The lower end of the paired interval must reach it, and not just the estimate."""


class SliceSelector(Settings):
    column: Name
    value: Name

    @property
    def selector(self) -> tuple[str, str]:
        return self.column, as_text(self.value) or ""


class CriticalSlice(SliceSelector, MetricLimits):
    metric: Name


def _worst_key(key: str) -> str:
    if not _WORST.match(key):
        raise ValueError("unknown key; `slices` takes critical, worst_<metric>_min and worst_<metric>_max")
    return key


def _worst_keys_in_schema(schema: dict[str, Any]) -> None:
    schema |= {"additionalProperties": False, "patternProperties": {_WORST.pattern: {"type": "number"}}}


class SliceRules(Settings):
    """Named critical slices, and `worst_<metric>_min` or `_max` over every slice."""

    model_config = ConfigDict(extra="allow", json_schema_extra=_worst_keys_in_schema)
    __pydantic_extra__: dict[Annotated[str, AfterValidator(_worst_key)], float] = Field(init=False)

    critical: dict[str, CriticalSlice] = {}

    @property
    def worst(self) -> dict[str, tuple[str, Bound, float]]:
        """By key: the metric, the kind of limit and the limit."""
        return {
            key: (_WORST.sub(r"\1", key), "min" if key.endswith("_min") else "max", limit)
            for key, limit in self.__pydantic_extra__.items()
        }


class RiskRules(Settings):
    require_audit: bool = False
    """The Report must hold a membership audit."""
    max_level: RiskLevel | None = None
    """The highest risk that the audit's whole interval may reach."""

    @property
    def need_audit(self) -> bool:
        return self.require_audit or self.max_level is not None


class PrivacyRules(RiskRules):
    require_release: bool = False
    """The Report must have passed its release gate."""


class CohortRules(Settings):
    require_ready: bool = False
    """The rows must come from a cohort that was ready."""


class Mention(NamedTuple):
    """A place where a policy names a metric, with any limits on the metric's own scale."""

    key: Key
    metric: str
    limits: tuple[float, ...] = ()


class QualityPolicy(Settings):
    schema_version: Literal["quality-policy/v1"] = "quality-policy/v1"
    metric_basis: Literal["clean", "reported"] = "clean"
    """`reported` judges the values as released, with any noise."""
    min_samples: PositiveInt | None = None
    metric: dict[str, MetricLimits] = {}
    baseline: Allowances | None = None
    comparison: Improvement | None = None
    slices: SliceRules = SliceRules()
    privacy: PrivacyRules = PrivacyRules()
    cohort: CohortRules = CohortRules()

    @model_validator(mode="after")
    def _has_a_rule(self) -> Self:
        conditions = (self.privacy.need_audit, self.privacy.require_release, self.cohort.require_ready)
        if not any((self.min_samples, self.baseline, self.comparison, *self.mentions(), *conditions)):
            raise ValueError("the policy has no rule, and no rules is not a pass")
        return self

    def mentions(self) -> Iterator[Mention]:
        for name, limits in self.metric.items():
            yield Mention(("metric", name), name, limits.thresholds)
        for section, rule in (("baseline", self.baseline), ("comparison", self.comparison)):
            if rule and rule.metric:
                yield Mention((section, "metric"), rule.metric)
        for key, (name, _, limit) in self.slices.worst.items():
            yield Mention(("slices", key), name, (limit,))
        for alias, critical in self.slices.critical.items():
            yield Mention(("slices", "critical", alias), critical.metric, critical.thresholds)

    def recorded(self) -> dict[str, Any]:
        """The policy as a record keeps it."""
        return self.model_dump(mode="json", exclude_none=True)
