"""What a view is made of, whichever format it is written in. Every string in a block is plain text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from maatml.plan.overrides import spell
from maatml.records.measurements import Interval

Tone = Literal["plain", "quiet", "pass", "fail", "investigate"]

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Text:
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Code:
    """Lines to be shown exactly: a command, or a diff."""

    text: str


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str | Text]]


Block = Text | Heading | Code | Table
View = Iterable[Block]

ABSENT = "-"


def number(value: float | None) -> str:
    if value is None:
        return "undefined"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def span(interval: Interval | None) -> str:
    return f"{number(interval.lower)} to {number(interval.upper)}" if interval else ABSENT


def setting(value: object) -> str:
    """A value of the plan as an override would spell it, but for a hash, which is cut short."""
    return value[:12] if isinstance(value, str) and re.fullmatch(r"[0-9a-f]{64}", value) else spell(value)


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def visible(text: str) -> str:
    """The text with its control characters spelt out, so that none can steer a terminal."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
