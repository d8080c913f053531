"""What a view is made of, whichever format it is written in. Every string in a block is plain text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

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
    level: Literal[1, 2] = 1


@dataclass(frozen=True)
class Code:
    """Lines to be shown exactly: a command, or a diff."""

    text: str


@dataclass(frozen=True)
class Link:
    text: str
    target: str
    """A relative path to a local file, with `/` between its parts. It is never read as a URL."""

    @property
    def url(self) -> str:
        return "./" + quote(self.target)


@dataclass(frozen=True)
class Whisker:
    """A value and its interval, which a page draws against any limits, on an axis that covers `axis`."""

    value: float | None
    interval: Interval | None
    limits: Sequence[float] = ()
    axis: Sequence[float] = ()
    tone: Tone = "plain"

    @property
    def text(self) -> str:
        return span(self.interval)


Cell = str | Text | Link | Whisker


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[tuple[float, float]]
    style: Literal["line", "dashes", "dots"] = "line"


@dataclass(frozen=True)
class Chart:
    """Only a page shows one, so what a reader needs of it must stand in a table too."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]


@dataclass(frozen=True)
class Banner:
    """The answer that a document leads with."""

    text: str
    tone: Tone
    details: Sequence[str] = ()


Block = Text | Heading | Code | Table | Chart | Banner
View = Iterable[Block]

ABSENT = "-"


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell.text


def number(value: float | None) -> str:
    if value is None:
        return "undefined"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def span(interval: Interval | None) -> str:
    return f"{number(interval.lower)} to {number(interval.upper)}" if interval else ABSENT


def setting(value: object) -> str:
    """A value of the plan as an override would spell it, but for a hash, which is cut short."""
    return value[:12] if isinstance(value, str) and re.fullmatch(r"[0-9a-f]{64}", value) else spell(value)


def moment(timestamp: str) -> str:
    """A record's time, to the second."""
    return f"{timestamp[:10]} {timestamp[11:19]} UTC"


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def visible(text: str) -> str:
    """The text with its control characters spelt out, so that none can steer a terminal."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
