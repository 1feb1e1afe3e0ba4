"""One look for every figure, and the same bytes each time it is saved.

A chart is as wide as a journal's column, which is also legible on a phone.
"""

import io
from collections.abc import Sequence
from contextlib import AbstractContextManager
from textwrap import fill
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#666666"
COLOURS = (BLUE, RED, GREEN, ORANGE, "#CC79A7", "#56B4E9")
MAX_SYSTEMS = len(COLOURS)  # in one figure. Tables have them all.
COLUMN, PAGE = 3.48, 6.4  # inches
LETTERS = 52  # that fit across a column
STYLE = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e3e3",
    "lines.markersize": 3.5,
    "lines.linewidth": 1.2,
    "text.parse_math": False,  # a machine's name may hold a dollar sign
    "svg.hashsalt": "foldeddbn",
    "pdf.fonttype": 42,
}
UNDATED: dict[str, Any] = {"png": None, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def styled() -> AbstractContextManager[None]:
    return matplotlib.style.context(["default", STYLE])


def new_figure(height: float, title: str = "", width: float = COLUMN) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width, height), layout="constrained")
    if title:
        figure.suptitle(fill(title, LETTERS), fontsize=8.5)
    return figure, figure.subplots()


def plain_log(axes: Any, which: str, base: int = 10) -> None:
    """A logarithmic axis whose labels are plain numbers."""
    getattr(axes, f"set_{which}scale")("log", base=base)
    axis = getattr(axes, f"{which}axis")
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def label_bars(axes: Any, labels: Sequence[str]) -> None:
    """Above horizontal bars at 0, 1, ..., where a narrow chart has space for them."""
    for place, label in enumerate(labels):
        where = {"transform": axes.get_yaxis_transform(), "va": "bottom", "in_layout": False}
        axes.text(0.01, place - 0.17, fill(label, LETTERS), **where)
    axes.set(yticks=[], ylim=(len(labels) - 0.7, -0.85))
    axes.spines["left"].set_visible(False)


def rendered(figure: Figure, kind: str, dpi: int = 250) -> bytes:
    if layout := figure.get_layout_engine():  # once for all kinds, as it is the slow part
        layout.execute(figure)
        figure.set_layout_engine(None)
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=dpi, metadata=UNDATED[kind])
    return buffer.getvalue()
