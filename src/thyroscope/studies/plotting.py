"""What every figure shares: its style, and its form as an SVG inside a data URI."""

import base64
import functools
import io
import warnings
from collections.abc import Callable
from typing import Any, Concatenate

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "thyroscope",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def plot[**Arguments](
    width: float = 4.6, height: float = 3.3
) -> Callable[[Callable[Concatenate[Axes, Arguments], None]], Callable[Arguments, str]]:
    def wrap(draw: Callable[Concatenate[Axes, Arguments], None]) -> Callable[Arguments, str]:
        @functools.wraps(draw)
        def render(*arguments: Arguments.args, **options: Arguments.kwargs) -> str:
            # The browser draws the text, so a glyph that matplotlib's own font lacks does no harm.
            with mpl.rc_context(_STYLE), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph")
                figure, svg = Figure((width, height), layout="constrained"), io.BytesIO()
                draw(figure.subplots(), *arguments, **options)
                figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
            return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()

        return render

    return wrap
