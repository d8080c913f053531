"""Command-line overrides, in Hydra's grammar, with each value kept as the text that was typed."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

from maatml.errors import Refusal
from maatml.plan.documents import MAX_VALUES
from maatml.plan.tree import Key, Node, Origin

_QUOTED = r"'(?:\\.|[^'\\])*'|\"(?:\\.|[^\"\\])*\""
_SWEEP_FUNCTION = re.compile(r"range\(.*\)")
_SLICE_GATE = re.compile(r"(?P<section>.*?)\.(?P<gate>slice:.*?)(?:\.(?P<field>min|max|tier|metric))?")
_ASSIGNMENT = re.compile(
    r"(?P<sign>~|\+{0,2})(?P<name>[^=]*?\.slice:[^=]*=[^=]*|[^=]+)(?:=(?P<value>.*))?", re.S
)


@dataclass(frozen=True)
class Override:
    text: str
    sign: str
    """Empty, `+`, `++` or `~`. Adding and setting are the same here: the schema refuses unknown keys."""
    name: str
    value: str | None

    @property
    def origin(self) -> Origin:
        return Origin("override", None, self.text)

    @property
    def deletes(self) -> bool:
        return self.sign == "~"

    @property
    def key(self) -> Key:
        if gate := _SLICE_GATE.fullmatch(self.name):
            return (*gate["section"].split("."), *filter(None, (gate["gate"], gate["field"])))
        return tuple(self.name.split("."))

    def node(self) -> Node:
        """The single value that this override sets."""
        values = self.values()
        if len(values) > 1:
            as_list, as_text = f"{self.name}=[{self.value}]", f"{self.name}={spell(self.value)}"
            fix = f'Add --multirun to sweep them. For a list, write "{as_list}"; for text, "{as_text}".'
            raise Refusal(self.origin.problem(f"{self.name} is given {len(values)} values", fix))
        return _node(values[0], self.origin)

    def values(self) -> list[Any]:
        """Each value that a sweep over this override takes: text, None, or lists and mappings of them."""
        value = re.sub(r"^choice\((.*)\)$", r"\1", (self.value or "").strip())
        if re.fullmatch(r"[\w.+/-]*", value):
            return [_unquoted(value)]
        return self._parsed(value)

    def _parsed(self, value: str) -> list[Any]:
        from hydra.core.override_parser.overrides_parser import OverridesParser
        from hydra.errors import HydraException

        # Hydra would read 0123 as a number and refuse Zürich, so it sees stand-ins and parses the shape.
        shape, atoms = (value, {}) if _SWEEP_FUNCTION.fullmatch(value) else _with_stand_ins(value)
        try:
            parsed = OverridesParser.create().parse_override(f"key={shape}")
        except HydraException:
            fix = "Check its brackets and commas. Quote a value that is plain text."
            raise Refusal(self.origin.problem(f"the value of {self.name} cannot be read", fix)) from None
        if not parsed.is_sweep_override():
            return [_restored(parsed.value(), atoms)]
        return [_restored(item, atoms) for item in islice(parsed.sweep_iterator(), MAX_VALUES)]


def parse_override(text: str) -> Override:
    match = _ASSIGNMENT.fullmatch(text)
    if not match or (match["value"] is None and match["sign"] != "~"):
        origin = Origin("override", None, text)
        raise Refusal(origin.problem("not an override", "Write key=value, +key=value or ~key."))
    return Override(text, match["sign"], match["name"].strip(), match["value"])


def spell(value: Any) -> str:
    """A value as an override would write it. `Override.values` reads it back unchanged."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{spell(name)}:{spell(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(spell, value)) + "]"
    if value is None:
        return "null"
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if re.fullmatch(r"[\w.+/-]+", text) and text != "null":
        return text
    return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"


def as_overrides(**settings: object) -> list[str]:
    """Options such as `--seed`, as the overrides that they stand for."""
    keys = {"seed": "training.seed", "device": "trainer.device"}
    return [f"{keys[name]}={spell(value)}" for name, value in settings.items() if value is not None]


def _with_stand_ins(value: str) -> tuple[str, dict[str, str | None]]:
    """The value's punctuation with a name in place of each scalar, and the scalars by name."""
    punctuation = "[]{}," if value[0] in "[{" else ","
    shape, atoms, brackets = "", dict[str, str | None](), ""
    while value := value.lstrip():
        at_key = brackets.endswith("{") and shape.endswith(("{", ","))
        ends = re.escape(punctuation + ":" * at_key)
        if atom := re.match(rf"(?:{_QUOTED})(?=\s*(?:[{ends}]|$))|(?:\\.|[^{ends}])+", value, re.S):
            shape += (name := f"atom{len(atoms)}") + ":" * at_key
            atoms[name] = _unquoted(atom[0].strip())
            value = value[atom.end() :].lstrip().removeprefix(":" * at_key)
        else:
            mark, value = value[0], value[1:]
            shape += mark
            brackets = brackets + mark if mark in "[{" else brackets[:-1] if mark in "]}" else brackets
    return shape, atoms


def _unquoted(atom: str) -> str | None:
    if re.fullmatch(_QUOTED, atom, re.S):
        return re.sub(r"\\(['\"\\])", r"\1", atom[1:-1])
    return None if atom == "null" else re.sub(r"\\([,\[\]{}:= ])", r"\1", atom)


def _restored(shape: Any, atoms: dict[str, str | None]) -> Any:
    if isinstance(shape, dict):
        return {str(atoms[name]): _restored(item, atoms) for name, item in shape.items()}
    if isinstance(shape, list):
        return [_restored(item, atoms) for item in shape]
    # What `range` yields has no stand-in.
    return f"{shape:.12g}" if isinstance(shape, float) else atoms.get(shape, str(shape))


def _node(value: Any, origin: Origin) -> Node:
    if isinstance(value, dict):
        return Node({name: _node(item, origin) for name, item in value.items()}, origin)
    return Node([_node(item, origin) for item in value] if isinstance(value, list) else value, origin)
