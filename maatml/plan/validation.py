"""Typing a tree by a schema, with every problem traced back to its line."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from maatml.errors import Problem, Refusal, suggest
from maatml.plan.tree import Key, Node, dotted

ModelT = TypeVar("ModelT", bound=BaseModel)

_WORDING = {
    "float_parsing": "must be a number, such as 0.85",
    "int_parsing": "must be a whole number",
    "bool_parsing": "must be true or false",
    "string_type": "must be text",
    "tuple_type": "must be a list",
    "dict_type": "must hold `key: value` lines",
    "model_type": "must hold `key: value` lines",
}


def validated(schema: type[ModelT], tree: Node) -> ModelT:
    """The tree as `schema`, or a Refusal of all that is wrong with it."""
    problems: list[Problem] = []
    model = salvaged(schema, tree, problems)
    if problems or model is None:
        raise Refusal(*problems)
    return model


def salvaged(
    schema: type[ModelT],
    tree: Node,
    problems: list[Problem],
    prefix: Key = (),
    like: type[BaseModel] | None = None,
) -> ModelT | None:
    """Add what is wrong to `problems`, and return what is left, so that later checks still run.

    Suggestions come from `like`, where the tree is one part of a larger schema.
    """
    try:
        return schema.model_validate(tree.plain())
    except ValidationError as invalid:
        errors = _root_causes(invalid.errors(include_url=False))
    problems += [_problem(like or schema, tree, error, prefix) for error in errors]
    for error in errors:
        tree = tree.without(*map(str, error["loc"]))
    try:
        return schema.model_validate(tree.plain())
    except ValidationError:
        return None


def _root_causes(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """Pydantic calls a list too short when it only refused an item of it."""
    parents = {error["loc"][:-1] for error in errors}
    return [error for error in errors if error["type"] != "too_short" or error["loc"] not in parents]


def _problem(schema: type[BaseModel], tree: Node, error: ErrorDetails, prefix: Key) -> Problem:
    key = tuple(str(part) for part in error["loc"])
    name, node = dotted((*prefix, *key)), tree.nearest(key)
    if error["type"] == "extra_forbidden":
        return node.origin.problem(f"unknown key '{name}'", _fix_unknown(schema, key))
    if error["type"] == "missing":
        return node.origin.problem(f"{name} is required", "Add it.")
    fix = None
    if error["type"] == "literal_error" and isinstance(node.value, str):
        fix = suggest(node.value, error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", "))
    elif isinstance(node.value, str) and "${" in node.value:
        fix = "Values are taken as typed: there is no ${...} interpolation."
    told = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    cause = _WORDING.get(error["type"], told)
    return node.origin.problem(f"{name}: {cause}" if name else cause, fix)


def _fix_unknown(schema: type[BaseModel], key: Sequence[str]) -> str:
    section = schema
    for part in key[:-1]:
        # A part that is no field is a list's index or a mapping's key, and leads to the same section.
        section = _sections(section).get(part, section)
    fix = suggest(key[-1], _keys(section))
    homes = [name for name, inner in _sections(section).items() if key[-1] in _keys(inner)]
    return f"It belongs under '{homes[0]}'." if homes and not fix.startswith("Did") else fix


def _keys(section: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in section.model_fields.items()]


def _sections(section: type[BaseModel]) -> dict[str, type[BaseModel]]:
    fields = section.model_fields.items()
    return {field.alias or name: inner for name, field in fields for inner in _models(field.annotation)}


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)
