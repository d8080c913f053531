"""Composing a file, the config groups that it names, and overrides into one tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

from maatml.errors import Problem, Refusal, suggest
from maatml.plan.documents import Drafts, parse_document, read_text
from maatml.plan.overrides import Override
from maatml.plan.shipped import shipped
from maatml.plan.tree import Node, Origin


@dataclass(frozen=True)
class Composition:
    tree: Node
    groups: tuple[Override, ...]
    """The overrides that chose an option of a config group, rather than set a value."""


def compose(file: Path, overrides: Sequence[Override] = (), drafts: Drafts | None = None) -> Composition:
    """Compose `file` with the `conf/` beside it, ours, and the overrides."""
    drafts = drafts or {}
    tree = parse_document(drafts.get(file) or read_text(file), file.name)
    groups = tuple(override for override in overrides if _chooses_option(override, file))
    if groups or tree.get("defaults"):
        # Hydra takes a quarter of a light command's time to import, so a file with no groups does without.
        from maatml.plan.groups import layers

        tree = reduce(Node.merged, layers(file, groups, drafts), Node({}, Origin(file.name)))

    problems: list[Problem] = []
    for override in overrides:
        try:
            tree = tree if override in groups else _overridden(tree, override)
        except Refusal as refusal:
            problems += refusal.problems
    if problems:
        raise Refusal(*problems)
    return Composition(tree, groups)


def _overridden(tree: Node, override: Override) -> Node:
    if not override.deletes:
        return tree.merged(override.node().under(override.key))
    if tree.get(*override.key) is None:
        fix = suggest(override.key[-1], tree.nearest(override.key).children)
        raise Refusal(override.origin.problem(f"{override.name} is not set, so it cannot be deleted", fix))
    return tree.without(*override.key)


def _chooses_option(override: Override, file: Path) -> bool:
    group = override.name.partition("@")[0]
    is_value = "." in override.name or (override.value or "").startswith("{")
    return not is_value and any((root / group).is_dir() for root in (file.parent / "conf", shipped("conf")))
