"""Reading the attribution table out of a Markdown file, as people type one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from maatml.data.batch import not_utf8
from maatml.data.sources import Source
from maatml.errors import refuse

_PREFIXES = {
    "licence": ("licen",),
    "commercial_use": ("commercial",),
    "sign_off": ("signoff", "signedoff"),
    "consent": ("consent",),
    "attribution": ("attribution",),
}
_REQUIRED = ("source", "licence", "commercial_use", "sign_off")
_RULE = re.compile(r":?-+:?")
_EMPHASIS = re.compile(r"(\*\*|__|\*|`)(.+?)\1")
_LINK = re.compile(r"\[([^]]+)\]\([^)]*\)")
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)|^ {0,3}```.*?(?:^ {0,3}```|\Z)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Entry:
    line: int
    source: str = ""
    licence: str = ""
    commercial_use: str = ""
    sign_off: str = ""
    consent: str = ""
    attribution: str = ""


def read_entries(table: Source, field: str) -> list[Entry]:
    """The rows of every table in the file that has the required columns."""
    entries: list[Entry] = []
    closest: tuple[int | None, dict[str, int]] = (None, {})
    positions: dict[str, int] = {}
    for line, cells, heads_a_table in _rows(table):
        found = _columns(cells, field)
        complete = found.keys() >= set(_REQUIRED)
        if heads_a_table or (complete and not positions):
            positions = found if complete else {}
            closest = max(closest, (line, found), key=lambda header: len(header[1].keys() & _REQUIRED))
        elif positions and any(cells):
            values = {name: cells[position] for name, position in positions.items() if position < len(cells)}
            values["source"] = _LINK.sub(r"\1", values.get("source", ""))
            entries.append(Entry(line, **values))
    if missing := [name.replace("_", "-") for name in _REQUIRED if name not in closest[1]]:
        fix = f"Start the table with: | {field} | licence | commercial-use | sign-off |"
        message = f"it has no table with a column for {' or '.join(missing)}"
        raise refuse(message, file=table.name, line=closest[0], fix=fix)
    return entries


def _rows(table: Source) -> Iterator[tuple[int, list[str], bool]]:
    try:
        text = table.path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise not_utf8(table.path) from None
    # A row that is commented out, or shown as an example, signs nothing.
    lines = _HIDDEN.sub(lambda hidden: "\n" * hidden[0].count("\n"), text).split("\n")
    rows = [(number, _cells(line)) for number, line in enumerate(lines, 1) if "|" in line]
    rules = [any(cells) and all(map(_RULE.fullmatch, filter(None, cells))) for _, cells in rows]
    for (number, cells), is_rule, above_rule in zip(rows, rules, [*rules[1:], False], strict=False):
        if not is_rule:
            yield number, cells, above_rule


def _cells(line: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", line.strip().removeprefix("|"))
    return [re.sub(r"\\([^\w\s])", r"\1", _EMPHASIS.sub(r"\2", cell)).strip() for cell in cells]


def _columns(cells: list[str], field: str) -> dict[str, int]:
    names = [_letters(cell) for cell in cells]
    found: dict[str, int] = {}
    for column, prefixes in {**_PREFIXES, "source": (_letters(field), "source")}.items():
        exact = [position for prefix in prefixes for position, name in enumerate(names) if name == prefix]
        begun = [position for position, name in enumerate(names) if name.startswith(prefixes)]
        if free := [
            position for position in exact + begun if column == "source" or position not in found.values()
        ]:
            found[column] = free[0]
    return found


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
