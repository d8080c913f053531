"""The layers that an output must pass: a plugin's, or the default three."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from maatml.cells import Row, as_text
from maatml.errors import refuse
from maatml.measure.outcomes import Array
from maatml.registry import Validator
from maatml.task import Task

_UNPARSED = object()


class DefaultValidator:
    """An output parses (where the target is structured), meets the schema, and equals the target."""

    def __init__(self, task: Task[Any], schema: Mapping[str, Any] | None) -> None:
        self.task = task
        self.schema = None
        if schema is not None:
            from jsonschema import validators
            from referencing import Registry

            # An empty registry, or a `$ref` to a URL would be fetched.
            self.schema = validators.validator_for(schema)(schema, registry=Registry())

    def __call__(self, output: Any, row: Row, /) -> dict[str, bool]:
        """A row with no target, such as a prompt to be labelled, has no `equals` layer."""
        target = self.task.target(row)
        structure = _parsed(target)
        is_structured = isinstance(structure, dict | list) or (target is None and self.schema is not None)
        value = _parsed(output) if is_structured else output
        layers = {"parses": value is not _UNPARSED} if is_structured else {}
        if self.schema is not None:
            typed = value if isinstance(target, str) else _parsed(value)
            layers["schema"] = typed is not _UNPARSED and self._meets_schema(typed)
        if target is not None:
            layers["equals"] = _same(value, structure) if is_structured else as_text(value) == as_text(target)
        return layers

    def _meets_schema(self, value: Any) -> bool:
        from referencing.exceptions import Unresolvable

        assert self.schema is not None
        try:
            return bool(self.schema.is_valid(value))
        except Unresolvable as error:
            raise refuse(f"dataset.schema refers to '{error.ref}', which is not in the file") from None


def validate(validator: Validator, outputs: Sequence[Any], rows: Sequence[Row]) -> dict[str, Array]:
    """Which rows passed each layer. One that a row was not put through counts as its other layers do."""
    results = [validator(output, row) for output, row in zip(outputs, rows, strict=True)]
    if not all(isinstance(layers, Mapping) and layers for layers in results):
        raise refuse("a validator must return {layer: passed}, with at least one layer, for every row")
    if not all(isinstance(passed, bool | np.bool_) for layers in results for passed in layers.values()):
        raise refuse("a validator must say of each layer True or False")
    names = dict.fromkeys(name for layers in results for name in layers)
    return {name: np.array([layers.get(name, all(layers.values())) for layers in results]) for name in names}


def _parsed(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return _UNPARSED


def _same(one: Any, other: Any) -> bool:
    """Equality of JSON values, in which true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)
