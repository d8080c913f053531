"""Drafting derived values into a folder's configuration, and proving that nothing else changes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from maatml.errors import Refusal, refuse
from maatml.plan.compiled import MODEL_FILE, Compiled
from maatml.plan.compiler import compile_plan
from maatml.plan.documents import parse_document, read_text
from maatml.plan.splicing import with_note, with_value
from maatml.plan.tree import Key, differing_keys, dotted


@dataclass(frozen=True)
class Edit:
    key: Key
    """As in the plan: a gate's ends in `min` or `max`."""
    value: float | str
    note: str | None = None

    @property
    def text(self) -> str:
        # Without an exponent, and with a hash in quotes, a YAML 1.1 reader sees the same value.
        return json.dumps(self.value) if isinstance(self.value, str) else f"{Decimal(repr(self.value)):f}"

    @property
    def is_gate(self) -> bool:
        return self.key[1] == "gates"


def drafted(compiled: Compiled, edits: Sequence[Edit]) -> dict[Path, str]:
    """The new text of each file that changes. That is model.yml, unless a group's file overrules it."""
    drafts: dict[Path, str] = {}
    for edit in edits:
        for path, key in _places(compiled, edit):
            draft = drafts | {path: _spliced(drafts.get(path) or read_text(path), key, edit)}
            if after := _compiled_if_exact(compiled, draft, edit):
                drafts, compiled = draft, after
                break
        else:
            message = f"{dotted(edit.key)} cannot be rewritten without changing something else"
            fix = f"It may share a YAML anchor. Set it to {edit.text} by hand."
            raise refuse(message, file=compiled.folder / MODEL_FILE, fix=fix)
    return {path: text for path, text in drafts.items() if text != read_text(path)}


def _places(compiled: Compiled, edit: Edit) -> list[tuple[Path, Key]]:
    key = edit.key
    gate = compiled.tree.get(*key[:-1])
    if edit.is_gate and key[-1] == "min" and not (gate and gate.children):
        key = key[:-1]  # A bare number stays one.
    places = [(compiled.folder / MODEL_FILE, key)]
    origin = compiled.origin(edit.key)
    if origin.file.startswith("conf/"):
        group = parse_document(read_text(compiled.folder / origin.file), origin.file)
        suffixes = (key[start:] for start in range(len(key)))
        places += [(compiled.folder / origin.file, suffix) for suffix in suffixes if group.get(*suffix)]
    return places


def _spliced(text: str, key: Key, edit: Edit) -> str:
    text = with_value(text, key, edit.text)
    return with_note(text, key, edit.key[2 if edit.is_gate else 1], edit.note) if edit.note else text


def _compiled_if_exact(before: Compiled, drafts: dict[Path, str], edit: Edit) -> Compiled | None:
    try:
        after = compile_plan(before.folder, drafts=drafts)
    except Refusal:
        return None
    changed = set(differing_keys(before.leaves, after.leaves))
    if edit.is_gate and edit.key not in before.leaves:
        changed.discard((*edit.key[:-1], "tier"))  # A new gate brings its default tier.
    return after if changed <= {edit.key} and after.leaves.get(edit.key) == edit.value else None
