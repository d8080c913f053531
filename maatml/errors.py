"""Refusals: what is wrong, where it is, and how to fix it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path


@dataclass(frozen=True)
class Problem:
    """One fault in the user's input. `source` is a line of configuration, never a data row."""

    message: str
    file: str | Path | None = None
    line: int | None = None
    fix: str | None = None
    source: str | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        lines = [f"{place}: {self.message}" if place else self.message]
        if self.source:
            lines.append(f"    | {self.source}")
        if self.fix:
            lines.append(f"    {self.fix}")
        return "\n".join(lines)


class Refusal(Exception):
    """The input cannot be used as it is. Nothing has been changed."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def refuse(
    message: str, *, file: str | Path | None = None, line: int | None = None, fix: str | None = None
) -> Refusal:
    """A Refusal of a single problem, ready to raise."""
    return Refusal(Problem(message, file, line, fix))


def listing(items: Iterable[object], limit: int = 8) -> str:
    """The first few items, and how many more there are."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def suggest(word: str, options: Iterable[str]) -> str:
    """The fix for a name that is not among `options`."""
    known = {option.casefold(): option for option in options}
    if close := get_close_matches(word.casefold(), known, n=1, cutoff=0.7):
        return f"Did you mean '{known[close[0]]}'?"
    return f"Choose from: {listing(sorted(known.values()), 24)}." if known else "There are none."


def require_extra(extra: str, modules: Sequence[str], purpose: str) -> None:
    """Refuse, naming what to install, unless the top-level `modules` of an extra are present."""
    if missing := [name for name in modules if find_spec(name) is None]:
        raise refuse(
            f"{purpose} needs {' and '.join(missing)}",
            fix=f"Install maatml's '{extra}' extra: pip install \".[{extra}]\" in its checkout.",
        )
