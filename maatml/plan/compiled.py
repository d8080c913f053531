"""A Plan together with where it came from: its folder, each value's origin, and its plugins."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from maatml.digests import digest_value
from maatml.errors import Problem
from maatml.plan.effects import belongs_to_run, measurement_of, recipe_of, shapes_weights
from maatml.plan.evaluation import THRESHOLD
from maatml.plan.schema import Plan, RunTier
from maatml.plan.tree import DEFAULT, Key, Node, Origin, differing_keys, dotted, flatten
from maatml.plan.wiring import Wiring
from maatml.task import Prompt, Task, Training

MODEL_FILE = "model.yml"


@dataclass(frozen=True)
class Compiled:
    folder: Path
    plan: Plan
    tree: Node
    wiring: Wiring
    prompt: Prompt | None
    output_schema: dict[str, Any] | None
    overrides: tuple[str, ...] = ()
    overridden: tuple[Key, ...] = ()
    """The keys that the overrides set."""

    @cached_property
    def leaves(self) -> dict[Key, Any]:
        return self.plan.leaves()

    @property
    def hash(self) -> str:
        return digest_value(self.plan.values())

    def recipe(self, tier: RunTier = "production") -> str:
        training = self.plan.training_at(tier).model_dump(mode="json")
        return recipe_of(self.leaves | flatten(training, ("training",)))

    def recipe_changes(self, earlier: dict[str, Any]) -> list[str]:
        """The keys that shape the weights, and that an earlier plan had otherwise."""
        return [dotted(key) for key in differing_keys(flatten(earlier), self.leaves) if shapes_weights(key)]

    @property
    def measurement(self) -> dict[str, Any]:
        return measurement_of(self.leaves)

    @property
    def departures(self) -> tuple[Key, ...]:
        """The overridden keys that make a Report exploratory."""
        return tuple(key for key in self.overridden if not belongs_to_run(key))

    @property
    def threshold_key(self) -> Key:
        return ("evaluation", self.plan.evaluation.operating_point.threshold_key)

    @property
    def plugin_paths(self) -> tuple[Path, ...]:
        return tuple(self.folder / path for path in self.plan.plugins)

    def task(self, tier: RunTier = "production") -> Task[Training]:
        """What the family is told. A local base model is still named as it was typed."""
        training, dataset = self.plan.training_at(tier), self.plan.dataset
        base_model = getattr(training, "model_id", None) or self.plan.base_model
        return Task(
            training, dataset.target_field, dataset.request_field, dataset.features, base_model, self.prompt
        )

    def origin(self, key: Key) -> Origin:
        key = ("evaluation", THRESHOLD) if key == self.threshold_key else key
        nodes = list(self.tree.walk(key))
        # `accuracy: 0.9` is where `accuracy.min` was set.
        is_bare_gate = len(nodes) == len(key) and key[-1] == "min" and isinstance(nodes[-1].value, str)
        return nodes[-1].origin if len(nodes) > len(key) or is_bare_gate else DEFAULT

    def problem(self, key: Key, message: str, fix: str | None = None) -> Problem:
        """A Problem that points at the line of `key`, or of the section that lacks it."""
        return self.tree.nearest(key).origin.problem(message, fix)
