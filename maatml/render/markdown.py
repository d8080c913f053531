"""Writing a view as Markdown."""

import re

from maatml.render.blocks import (
    Banner,
    Block,
    Cell,
    Chart,
    Code,
    Heading,
    Link,
    Table,
    Text,
    View,
    text_of,
    visible,
)

# An underscore inside a word is no emphasis, and metric names are full of them.
_SYNTAX = re.compile(r"[\\`*\[\]|~$@]|(?<![^\W_])_|_(?![^\W_])|^[#+=]|^-(?=[- ])|(?<=\w):(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", "\n": " ", "\t": " "})
_BULLET = "- "


def as_markdown(view: View, title: str | None = None) -> str:
    parts = [f"# {_escaped(title)}"] if title else []
    parts += [_written(block) for block in view if not isinstance(block, Chart)]
    return "\n\n".join(parts) + "\n"


def _written(block: Block) -> str:
    match block:
        case Heading():
            return f"{'#' * (block.level + 1)} {_escaped(block.text)}"
        case Code():
            return "\n".join(["<!-- -->", "", *(f"    {line}" for line in visible(block.text).splitlines())])
        case Banner():
            details = "\n".join(_BULLET + _escaped(detail) for detail in block.details)
            return f"**{_escaped(block.text)}**\n\n{details}".rstrip()
        case Table():
            rows = [
                map(_escaped, block.columns),
                ["---"] * len(block.columns),
                *(map(_cell, it) for it in block.rows),
            ]
            return "\n".join(f"| {' | '.join(row)} |" for row in rows)
        case Text() if block.text.startswith(_BULLET):
            return _BULLET + _escaped(block.text.removeprefix(_BULLET))
    assert isinstance(block, Text)
    return _cell(block)


def _cell(cell: Cell) -> str:
    text = _escaped(text_of(cell))
    if isinstance(cell, Link):
        return f"[{text}]({cell.url})"
    return f"**{text}**" if text and isinstance(cell, Text) and cell.tone == "fail" else text


def _escaped(text: str) -> str:
    escaped = _SYNTAX.sub(r"\\\g<0>", visible(text).translate(_ENTITIES).strip())
    return "\\" + escaped if escaped.startswith(">") else escaped
