"""Configuration before validation: a tree of the text that was typed, each node with its origin."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from maatml.errors import Problem

Key = tuple[str, ...]
KeyT = TypeVar("KeyT", str, Key)

# A key that was pasted where it does not belong is refused, and must not be echoed into a CI log.
_SECRET = re.compile(
    r"(?P<before>(?:api_?key\w*|token|secret|password)['\"]?\s*[:=]\s*|://(?=\S*[@?]))\S+", re.I
)


@dataclass(frozen=True)
class Origin:
    """Where a value was set. `source` is the whole line, or the override as it was typed."""

    file: str
    line: int | None = None
    source: str = ""

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"

    def problem(self, message: str, fix: str | None = None) -> Problem:
        source = _SECRET.sub(r"\g<before>...", self.source.strip())
        return Problem(message, self.file, self.line, fix, source[:200] or None)


DEFAULT = Origin("default")


@dataclass(frozen=True)
class Node:
    """Scalars stay text until the schema types them, so `no`, `0123` and `${price}` mean themselves."""

    value: "dict[str, Node] | list[Node] | str | None"
    origin: Origin

    @property
    def children(self) -> "dict[str, Node]":
        if isinstance(self.value, list):
            return {str(index): item for index, item in enumerate(self.value)}
        return self.value if isinstance(self.value, dict) else {}

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {name: child.plain() for name, child in self.value.items()}
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        return self.value

    def walk(self, key: Sequence[str]) -> "Iterator[Node]":
        """This node and those below it along `key`, for as far as they exist."""
        yield self
        if key and key[0] in self.children:
            yield from self.children[key[0]].walk(key[1:])

    def get(self, *key: str) -> "Node | None":
        nodes = list(self.walk(key))
        return nodes[-1] if len(nodes) > len(key) else None

    def nearest(self, key: Sequence[str]) -> "Node":
        """The node at `key`, or its closest ancestor."""
        return list(self.walk(key))[-1]

    def under(self, key: Sequence[str]) -> "Node":
        """This node, moved down to `key` in a tree of its own."""
        return Node({key[0]: self.under(key[1:])}, self.origin) if key else self

    def merged(self, later: "Node") -> "Node":
        """Mappings merge key by key. Anything else is replaced."""
        if not (isinstance(self.value, dict) and isinstance(later.value, dict)):
            return later
        children = dict(self.value)
        for name, child in later.value.items():
            children[name] = children[name].merged(child) if name in children else child
        return replace(self, value=children)

    def without(self, *key: str) -> "Node":
        """The tree less the entry at `key`. A list loses no single item: it goes whole."""
        if not isinstance(self.value, dict) or not key or key[0] not in self.value:
            return self
        children = dict(self.value)
        if key[1:] and isinstance(children[key[0]].value, dict):
            children[key[0]] = children[key[0]].without(*key[1:])
        else:
            del children[key[0]]
        return replace(self, value=children)


def flatten(values: dict[str, Any], prefix: Key = ()) -> dict[Key, Any]:
    """Every leaf of nested mappings, by its key. Lists are leaves."""
    leaves: dict[Key, Any] = {}
    for name, value in values.items():
        key = (*prefix, name)
        leaves |= flatten(value, key) if isinstance(value, dict) else {key: value}
    return leaves


def differing_keys(*plans: Mapping[KeyT, Any]) -> list[KeyT]:
    """The keys whose value is not the same in all, in the order that they first appear. Absent is None."""
    keys = dict.fromkeys(key for plan in plans for key in plan)
    return [key for key in keys if any(plan.get(key) != plans[0].get(key) for plan in plans)]


def dotted(key: Sequence[str]) -> str:
    return ".".join(key)
