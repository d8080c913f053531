"""The plugins that a plan names, looked up, and the metrics that they give it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from maatml.errors import Problem, suggest
from maatml.plan.schema import ModelFile
from maatml.plan.tree import Key, Node
from maatml.registry import Architecture, Metric, MetricsPlugin, OutputKind, Predictor, Registry, Validator
from maatml.stats.catalogue import ALL_LAYERS, METRICS, NONEMPTY, TaskType
from maatml.task import Task

T = TypeVar("T")

# Whether a classifier is binary is known only from its rows.
_TASKS: dict[OutputKind, tuple[TaskType, ...]] = {
    "classification": ("binary", "multiclass"),
    "regression": ("regression",),
    "output": (),
}


@dataclass(frozen=True)
class Wiring:
    architecture: Architecture
    predictor_name: str
    predictor: Callable[[Task[Any]], Predictor]
    validator: Validator | None
    plugins: tuple[MetricsPlugin, ...]

    @property
    def validates(self) -> bool:
        """A number is never expected to equal its target, so regression has no layers by default."""
        return self.architecture.kind != "regression" or self.validator is not None

    def built_in(self, *tasks: TaskType) -> dict[str, Metric]:
        metrics = [metric for task in tasks or _TASKS[self.architecture.kind] for metric in METRICS[task]]
        return {metric.name: metric for metric in (*metrics, *[ALL_LAYERS] * self.validates, NONEMPTY)}

    def metrics(self, *tasks: TaskType) -> dict[str, Metric]:
        """What a Report of these tasks holds. With none named: all that one might."""
        declared = {metric.name: metric for plugin in self.plugins for metric in plugin.metrics}
        return self.built_in(*tasks) | declared

    @property
    def headline(self) -> str:
        return self.architecture.headline or headline_among(self.metrics())


def wire(model: ModelFile, registry: Registry, tree: Node, problems: list[Problem]) -> Wiring | None:
    """Look up every plugin by name, adding to `problems` those that are not there."""

    def find(table: Mapping[str, T], name: str, what: str, key: Key) -> T | None:
        if name not in table:
            origin = tree.nearest(key).origin
            problems.append(origin.problem(f"no {what} is called '{name}'", suggest(name, table)))
        return table.get(name)

    architecture = find(registry.architectures, model.architecture, "architecture", ("architecture",))
    if architecture is None:
        return None
    evaluation = model.evaluation
    predictor_name = evaluation.predictor or architecture.predictor
    predictor = find(registry.predictors, predictor_name, "predictor", ("evaluation", "predictor"))
    validator = None
    if evaluation.validator:
        validator = find(registry.validators, evaluation.validator, "validator", ("evaluation", "validator"))
    names = dict.fromkeys((*architecture.metrics, *evaluation.metrics))
    found = [find(registry.metrics, name, "metrics plugin", ("evaluation", "metrics")) for name in names]
    if predictor is None or None in found:
        return None

    wiring = Wiring(architecture, predictor_name, predictor, validator, tuple(filter(None, found)))
    taken = set(wiring.built_in())
    for plugin in wiring.plugins:
        for name in sorted(taken & {metric.name for metric in plugin.metrics}):
            message = f"the metrics plugin '{plugin.name}' declares '{name}', which is already measured"
            problems.append(tree.nearest(("evaluation", "metrics")).origin.problem(message, "Rename it."))
        taken |= {metric.name for metric in plugin.metrics}
    return wiring


def headline_among(metrics: Iterable[str]) -> str:
    """The task's first metric; for free-form outputs, a plugin's first, or else the validator's."""
    return next((name for name in metrics if name not in (ALL_LAYERS.name, NONEMPTY.name)), ALL_LAYERS.name)
