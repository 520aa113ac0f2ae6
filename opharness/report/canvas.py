"""The look that all plots share, and their way from matplotlib into the page."""

import base64
import io
import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from opharness.results import WrongMap

INK, MUTED, RED, GREEN, AMBER = "#1c2433", "#667085", "#d1342f", "#1a8754", "#b7791f"
# Told apart with the common kinds of colour blindness, too.
COLOURS = ("#2563c9", "#e08a1e", "#13977f", "#b2508f", "#5ab4e5", "#7a6a53", "#6d4fc4", "#3d4657")

LINE_IN = 0.16  # the height of a line of text
_WIDTH_IN = 5.6
_STYLE: dict[Any, Any] = {
    "axes.edgecolor": "#cdd3dd",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.labelcolor": MUTED,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titley": 1.0,
    "font.size": 8,
    "grid.color": "#eceff4",
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
    "svg.fonttype": "none",  # the browser's fonts draw the text, so any script shows
    "svg.hashsalt": "opharness",
    "text.color": INK,
    "text.hinting": "none",
    "text.parse_math": False,
    "xtick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.color": MUTED,
    "ytick.major.size": 0,
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # a user's matplotlibrc may ask for LaTeX
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


def new_axes(caveat: str, below_in: float, height_in: float = 2.0, left_in: float = 0.75) -> Axes:
    """All has a fixed place, as matplotlib's own layout takes longer than the drawing."""
    total_in = 0.25 + height_in + below_in
    figure = Figure((_WIDTH_IN, total_in))
    figure.text(0.98, 1 - 0.05 / total_in, caveat, ha="right", va="top", size=7.5, color=AMBER)
    left = left_in / _WIDTH_IN
    axes = figure.add_axes((left, below_in / total_in, 0.97 - left, height_in / total_in))
    axes.xaxis.set_label_coords(0.5, -0.22 / height_in)
    axes.yaxis.set_label_coords(0, 0.5)
    return axes


def legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    # The labels are set afterwards, since matplotlib drops any that start with an underscore.
    drawn = axes.figure.legend(
        handles, ["-"] * len(labels), loc="lower left", ncols=2, borderaxespad=0.2, labelspacing=0.4
    )
    for text, label in zip(drawn.get_texts(), labels, strict=True):
        text.set_text(label)


def label_values(axes: Axes, text: Callable[[float], str], limits: tuple[float, float]) -> None:
    """A few round ticks. The scale is logarithmic where the values span more than a decade."""
    axis, (low, high) = axes.yaxis, limits
    if low > 0 and high > 10 * low:
        axes.set_yscale("log")
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        steps = (1, 2, 5) if high < 100 * low else (1, 3) if high < 1000 * low else (1,)
        ticks = [step * 10.0**power for power in powers for step in steps]
        axis.set_ticks([tick for tick in ticks if low / 1.5 <= tick <= high * 1.5])
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        if axes.get_autoscaley_on():
            axes.set_ylim(0, high * 1.08)
    axis.set_major_formatter(FuncFormatter(lambda value, _: text(value)))
    axis.set_minor_locator(NullLocator())


def as_svg(axes: Axes) -> Markup:
    """Safe to place in the page: matplotlib escapes all the text that it writes."""
    text = io.StringIO()
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    svg = text.getvalue()
    box = re.search(r'<svg [^>]*(viewBox="[^"]*")[^>]*>', svg)
    assert box is not None
    body = re.sub(r'<g id="\w+">', "<g>", svg[box.end() :])  # ids would repeat across plots
    return Markup(f"<svg {box[1]}>" + re.sub(r"\s*\n\s*", " ", body))


def map_image(wrong: WrongMap) -> str:
    """A data URI with one pixel a cell. Even one wrong element makes its cell plainly red."""
    shares = np.array(wrong.cells, dtype=float)[..., None]
    faint, full, right = np.array([[240, 90, 76], [150, 16, 22], [226, 232, 240]])
    pixels = np.where(shares > 0, faint + (full - faint) * shares.clip(0, 1), right)
    png = io.BytesIO()
    imsave(png, pixels.astype(np.uint8), format="png", metadata={"Software": None})  # type: ignore[dict-item]
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
