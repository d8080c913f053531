"""Compiling the evaluation of a table, from its file or from a command's options."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from maatml.errors import Refusal
from maatml.plan.documents import MAX_BYTES, parse_document
from maatml.plan.overrides import Override, parse_override
from maatml.plan.policy_files import (
    BUILT_IN,
    MAY_NAME_A_FILE,
    QUALITY_GATE,
    find_file,
    policy_problems,
    with_file_read,
)
from maatml.plan.table_evaluation import Destination, TableEvaluation, TableTask
from maatml.plan.tree import Node, Origin, dotted
from maatml.plan.validation import salvaged, validated

Options = dict[str, str | Sequence[str] | None]

_BEFORE_A_SECTION = re.compile(r"^(?=\w)", re.MULTILINE)


@dataclass(frozen=True)
class Draft:
    """An evaluation before it is checked, which is early enough to know where its receipt would go."""

    tree: Node
    folders: tuple[Path, ...]
    """Where the paths that it names may start."""
    overrides: tuple[str, ...]

    @classmethod
    def of_file(cls, file: Path, overrides: Sequence[str] = ()) -> "Draft":
        from maatml.plan.composition import compose

        parsed = [parse_override(override) for override in overrides]
        if parsed:
            _check_reach(compose(file).tree, parsed)
        return cls(compose(file, parsed).tree, (file.parent, Path()), tuple(overrides))

    @classmethod
    def of_remains(cls, file: Path, overrides: Sequence[str] = ()) -> "Draft":
        """The sections and overrides that still parse, which may say where an earlier receipt lies."""
        tree = Node({}, Origin(file.name))
        text = file.read_text("utf-8-sig", "replace")[:MAX_BYTES] if file.is_file() else ""
        for section in _BEFORE_A_SECTION.split(text):
            with suppress(Refusal):
                tree = tree.merged(parse_document(section, file.name))
        for override in overrides:
            with suppress(Refusal):
                parsed = parse_override(override)
                tree = tree if parsed.deletes else tree.merged(parsed.node().under(parsed.key))
        return cls(tree, (file.parent, Path()), tuple(overrides))

    @classmethod
    def of_options(cls, options: Options, overrides: Sequence[str] = ()) -> "Draft":
        """`options` are by dotted key. They are taken as text, where an override has a grammar."""
        origin = Origin("option")
        tree = Node({}, origin)
        for key, value in options.items():
            if value == "":
                # An unset variable must not drop a policy, or the groups that widen its intervals.
                raise Refusal(origin.problem(f"{key} is blank", "Give it a value, or leave the option out."))
            if value:
                items = value if isinstance(value, str) else [Node(item, origin) for item in value]
                tree = tree.merged(Node(items, origin).under(key.split(".")))
        parsed = [parse_override(override) for override in overrides]
        _check_reach(tree, parsed)
        for override in parsed:
            place = (QUALITY_GATE,) if override.name == "policy" else override.key
            if place != ("project",) and options.get(dotted(place)):
                message = f"{dotted(place)} is already given by an option or argument"
                raise Refusal(override.origin.problem(message, "Give it once."))
            tree = tree.without(*place) if override.deletes else tree.merged(override.node().under(place))
        return cls(tree, (Path(),), tuple(overrides))

    def destination(self) -> Destination | None:
        return salvaged(Destination, self.tree, [])

    def receipt_files(self) -> tuple[Path | None, Path | None]:
        return destination.files if (destination := self.destination()) else (None, None)

    def files_named(self) -> list[Path]:
        """Every file that the evaluation might read."""
        nodes = [self.tree.get("input", "path"), *map(self.tree.get, MAY_NAME_A_FILE)]
        names = [node.value for node in nodes if node and isinstance(node.value, str)]
        return [folder / name for name in names for folder in self.folders]

    def compile(self) -> tuple[TableEvaluation, Path]:
        """The evaluation, and its table."""
        tree = self.tree
        for key in MAY_NAME_A_FILE:
            tree = with_file_read(tree, key, self.folders)
        if (heading := tree.get(QUALITY_GATE)) and heading.value is None:
            raise Refusal(heading.origin.problem("the policy has no rule, and no rules is not a pass"))
        if (task := tree.get("task")) and task.value in get_args(TableTask):
            tree = task.under(("input", "task_type")).merged(tree)
        evaluation = validated(TableEvaluation, tree)
        table, policy = evaluation.input, evaluation.quality_gate
        if policy and (problems := [*policy_problems(policy, BUILT_IN, table.slice_columns, tree)]):
            raise Refusal(*problems)
        return evaluation, find_file(table.path, self.folders, tree.nearest(("input", "path")).origin)


def _check_reach(tree: Node, overrides: Sequence[Override]) -> None:
    """An override inside a section that names a file would take the whole file's place."""
    for override in overrides:
        section, *inside = override.key
        if inside and section in MAY_NAME_A_FILE and isinstance(tree.nearest([section]).value, str):
            message = f"{section} names a file, whose keys cannot be overridden"
            fix = f"Edit the file, or name another: {section}=PATH."
            raise Refusal(override.origin.problem(message, fix))
