"""Writing a view as one self-contained HTML page, which runs no script and fetches nothing."""

from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from maatml.render.blocks import Chart, View, Whisker, visible

_TEMPLATE = Path(__file__).with_name("page.html")
_MARGIN = 0.06


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float

    def at(self, value: float) -> str:
        """The value's place, in percent of the width."""
        share = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return f"{100 * (_MARGIN + (1 - 2 * _MARGIN) * share):.1f}%"


def as_page(title: str, view: View) -> str:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.filters |= {"kind": lambda value: type(value).__name__, "axis": _axis, "image": _image}
    template = environment.from_string(_TEMPLATE.read_text(encoding="utf-8"))
    return template.render(title=title, blocks=list(view))


def _axis(whisker: Whisker) -> _Axis:
    ends = (whisker.interval.lower, whisker.interval.upper) if whisker.interval else ()
    marks = [*ends, *whisker.limits, *whisker.axis, whisker.value or 0.0]
    return _Axis(min(marks), max(marks))


def _image(chart: Chart) -> str:
    from maatml.render.charts import as_data_url

    return as_data_url(chart)
