"""Drawing a chart as an image that is the same, byte for byte, each time."""

import io
import warnings
from base64 import b64encode

from matplotlib import rc_context, style
from matplotlib.figure import Figure

from maatml.render.blocks import Chart, visible

_LOOK = {
    "svg.hashsalt": "maatml",
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e6e8eb",
    "legend.frameon": False,
}
_STROKES = {"line": "-", "dashes": "--", "dots": "o"}


def as_data_url(chart: Chart) -> str:
    image = io.BytesIO()
    with style.context("default"), rc_context(_LOOK), warnings.catch_warnings():  # type: ignore[arg-type]
        # The browser draws the text, so it matters not which letters matplotlib's own font lacks.
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(7.5, 3))
        axes = figure.add_axes((0.12, 0.17, 0.6, 0.78))
        lines = [
            axes.plot(*zip(*it.points, strict=True), _STROKES[it.style])[0]
            for it in chart.series
            if it.points
        ]
        names = [visible(series.name) for series in chart.series if series.points]
        axes.legend(lines, names, loc="upper left", bbox_to_anchor=(1.01, 1))
        axes.set(xlabel=visible(chart.x_label), ylabel=visible(chart.y_label))
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + b64encode(image.getvalue()).decode()
