"""Setting one value in YAML text, and leaving every other byte as it is."""

import json
import re
from collections.abc import Sequence

from ruamel.yaml import nodes

from maatml.plan.documents import compose_yaml
from maatml.plan.tree import Key

# A note is a comment that names its source runs, or a bound as other tools write it.
_NOTE = r"[ \t]*# {label}[^#\r\n]*(?:, from \d{{8}}-|\b[wcpb]95 )[^#\r\n]*?(?=[ \t]*(?:#|$))"
_ALIAS = re.compile(r"\s*:\s*(\*[^\s,\]}]+)")
_ANCHOR = re.compile(r"(?:[&!]\S*\s+)*")

Entry = tuple[nodes.MappingNode, nodes.Node, nodes.Node]


def with_value(text: str, key: Key, value: str) -> str:
    """`text` with `value` at `key`, adding the mappings that lead there."""
    entries = _entries(text, key)
    if len(entries) == len(key):
        return _replaced(text, entries[-1], value)
    rest = key[len(entries) :]
    parent = entries[-1][2] if entries else compose_yaml(text, "")
    if isinstance(parent, nodes.MappingNode) and parent.flow_style:
        item = f"{_spelt(rest[0])}: {_flow(rest[1:], value)}"
        at = _end(text, parent.value[-1]) if parent.value else parent.end_mark.index - 1
        return text[:at] + (", " if parent.value else "") + item + text[at:]
    if isinstance(parent, nodes.MappingNode):
        indent = parent.value[0][0].start_mark.column
        return _with_lines(text, _end(text, parent.value[-1]), _block(rest, value, indent))
    mapping, name, _ = entries[-1]
    if mapping.flow_style:
        return _replaced(text, entries[-1], _flow(rest, value))
    block = _block(rest, value, name.start_mark.column + 2)
    return _with_lines(_replaced(text, entries[-1], ""), name.end_mark.index, block)


def with_note(text: str, key: Key, label: str, note: str) -> str:
    """`text` with a comment on the line of `key`, in place of an earlier note. Other comments stay."""
    entries = _entries(text, key)
    start = _end(text, entries[-1][1:])
    end = _line_end(text, start)
    # Gates in one flow mapping share a line, so each note there says whose it is.
    shares_line = any(mapping.flow_style for mapping, name, _ in entries if name.value == label)
    prefix = re.sub(r"[#\s]+", " ", label) + ": " if shares_line else ""
    kept = re.sub(_NOTE.format(label=re.escape(prefix)), "", text[start:end])
    return f"{text[:start]}{kept}  # {prefix}{note}{text[end:]}"


def _entries(text: str, key: Key) -> list[Entry]:
    """The mapping, key node and value node at each level of `key`, for as far as the text has them."""
    entries: list[Entry] = []
    node = compose_yaml(text, "")
    for part in key:
        pairs = node.value if isinstance(node, nodes.MappingNode) else []
        if not (pair := next((pair for pair in pairs if pair[0].value == part), None)):
            break
        assert isinstance(node, nodes.MappingNode)
        entries.append((node, pair[0], pair[1]))
        node = pair[1]
    return entries


def _span(text: str, name: nodes.Node, value: nodes.Node) -> tuple[int, int]:
    if alias := _ALIAS.match(text, name.end_mark.index):
        return alias.span(1)  # Its node's marks are those of the anchor.
    if isinstance(value, nodes.ScalarNode) and not (value.value or value.style):
        colon = text.index(":", name.end_mark.index) + 1
        return colon, colon
    anchor = _ANCHOR.match(text, value.start_mark.index)
    assert anchor is not None
    return anchor.end(), value.end_mark.index


def _end(text: str, pair: Sequence[nodes.Node]) -> int:
    """Where an entry's last value ends. A block's own mark runs on past comments and blank lines."""
    name, value = pair
    is_block = isinstance(value, nodes.CollectionNode) and not value.flow_style
    if is_block and not _ALIAS.match(text, name.end_mark.index):
        last = value.value[-1]
        return _end(text, last if isinstance(value, nodes.MappingNode) else (name, last))
    return len(text[: _span(text, name, value)[1]].rstrip())


def _replaced(text: str, entry: Entry, value: str) -> str:
    start, end = _span(text, *entry[1:])
    before = text[:start] + " " * (start == end)
    return (before + value if value else before.rstrip(" ")) + text[end:]


def _line_end(text: str, index: int) -> int:
    return index + len(re.split(r"[\r\n]", text[index:], maxsplit=1)[0])


def _with_lines(text: str, after: int, lines: Sequence[str]) -> str:
    newline, at = "\r\n" if "\r\n" in text else "\n", _line_end(text, after)
    return text[:at] + "".join(newline + line for line in lines) + text[at:]


def _block(key: Key, value: str, indent: int) -> list[str]:
    start = f"{' ' * indent}{_spelt(key[0])}:"
    if key[1:] in ((), ("min",), ("max",)):
        return [f"{start} {_flow(key[1:], value)}"]
    return [start, *_block(key[1:], value, indent + 2)]


def _flow(key: Key, value: str) -> str:
    return f"{{{_spelt(key[0])}: {_flow(key[1:], value)}}}" if key else value


def _spelt(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*", name) else json.dumps(name, ensure_ascii=False)
