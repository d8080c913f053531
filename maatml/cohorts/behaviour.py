"""What every reader makes of a run's tool calls and labels, whatever the format."""

import re
from collections.abc import Sequence
from functools import lru_cache
from unicodedata import normalize

from maatml.cells import as_text
from maatml.cohorts.tools import class_of
from maatml.errors import listing, refuse
from maatml.plan.cohort import CohortSettings
from maatml.records.cohorts import ToolClass

Identifier = str | int | float | None

PROSE = "(text)"
"""Stands for a value that should have been a name or a code, and might be payload."""

_CODE = re.compile(r"[\w.:/@=+-]{1,128}")
_TOOL_NAME = re.compile(r"[\w.:/@-]{1,128}( [\w.:/@-]{1,24}){0,4}")


class Excluded(Exception):
    """A well-formed entry that is no finished run. Its argument is the reason."""


class Malformed(Exception):
    """An entry that cannot be read. Its argument is the cause, which quotes nothing."""


@lru_cache(maxsize=4096)
def code(text: str) -> str:
    return text if _CODE.fullmatch(text) else PROSE


def folded(word: str) -> str:
    """One spelling for a role or a tag, whatever its letter case and padding."""
    return normalize("NFKC", word).strip().casefold()


def identifiers(*values: Identifier) -> tuple[str, ...]:
    return tuple(filter(None, map(as_text, values)))


class Toolbox:
    """Classes the tools that runs call, and remembers them."""

    def __init__(self, settings: CohortSettings) -> None:
        if both := set(settings.read_tools) & set(settings.write_tools):
            raise refuse(f"these tools are in both read_tools and write_tools: {listing(sorted(both))}")
        self._overrides: dict[str, ToolClass] = dict.fromkeys(settings.read_tools, "read")
        self._overrides |= dict.fromkeys(settings.write_tools, "write")
        self._known: dict[frozenset[str], tuple[tuple[str, ...], str]] = {}
        self.classes: dict[str, ToolClass] = {}

    def use(self, calls: Sequence[str]) -> tuple[tuple[str, ...], str]:
        """The distinct tools among a run's calls, and its mode."""
        if (known := self._known.get(names := frozenset(calls))) is None:
            tools = tuple(sorted({self._register(name) for name in names}))
            classes = {self.classes[tool] for tool in tools}
            mode = next((it for it in ("write", "unknown") if it in classes), "read-only")
            known = self._known[names] = tools, mode if tools else "no-tools"
        return known

    def _register(self, name: str) -> str:
        # A model can write anything where a tool's name belongs.
        name = normalize("NFC", name).strip()
        tool = name if _TOOL_NAME.fullmatch(name) else PROSE
        if tool not in self.classes:
            self.classes[tool] = self._overrides.get(tool) or class_of(tool)
        return tool


def recovery_of(calls: Sequence[str], failed: Sequence[bool | None]) -> str:
    """`failed` is None for a call with no known result. Recovered means that every error was made good."""
    if True not in failed:
        return "unknown" if None in failed else "clean"
    last = {tool: result for tool, result in zip(calls, failed, strict=True) if result is not None}
    return "unrecovered" if any(last.values()) else "recovered"
