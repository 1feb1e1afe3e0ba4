"""Give every figure the same style, and the same bytes each time it is saved.

A chart is as wide as a journal's column, which is also legible on a phone.
"""

import io
import zlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from textwrap import fill
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from .latest import System
from .section import Field

# These are Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#666666"
COLOURS = (BLUE, RED, GREEN, "#A87400", "#B0568A", "#332288")  # None is too pale to stand alone.
VERDICT_COLOURS = {"faster": BLUE, "slower": RED}
MAX_SYSTEMS = len(COLOURS)  # A figure shows this many at most, and a table shows them all.
COLUMN, PAGE = 3.48, 6.4  # These widths are in inches.
LETTERS = 52  # This many letters fit across a column.
STYLE = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e3e3",
    "lines.markersize": 3.5,
    "lines.linewidth": 1.2,
    "text.parse_math": False,  # A machine's name may hold a dollar sign.
    "svg.hashsalt": "foldeddbn",
    "pdf.fonttype": 42,
}
UNDATED: dict[str, Any] = {"png": None, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def styled() -> AbstractContextManager[None]:
    return matplotlib.style.context(["default", STYLE])


def colours_of(systems: Sequence[System]) -> dict[System, str]:
    """Colour each system by its machine's name. If two want one colour, the older keeps it."""
    by_age = sorted(systems, key=lambda system: (system.first_measured, system.setup))
    wanted = {system: zlib.crc32(system.machine.encode()) % len(COLOURS) for system in by_age}
    colours: dict[System, str] = {}
    for step in range(len(COLOURS)):
        for system, place in wanted.items():
            colour = COLOURS[(place + step) % len(COLOURS)]
            if system not in colours and colour not in colours.values():
                colours[system] = colour
    return colours


def new_figure(height: float, title: str = "", width: float = COLUMN) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width, height), layout="constrained")
    if title:
        figure.suptitle(fill(title, LETTERS), fontsize=8.5)
    return figure, figure.subplots()


def plain_log(axes: Any, which: str, base: int = 10) -> None:
    """Make an axis logarithmic, with plain numbers as its labels."""
    getattr(axes, f"set_{which}scale")("log", base=base)
    axis = getattr(axes, f"{which}axis")
    form = ",.10g" if which == "y" else ".10g"  # Only the vertical axis has room for commas.
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:{form}}"))
    axis.set_minor_formatter(NullFormatter())


def label_bars(axes: Any, labels: Sequence[str]) -> None:
    """Write labels above the horizontal bars at 0, 1, ..., where a narrow chart has room."""
    for place, label in enumerate(labels):
        where = {"transform": axes.get_yaxis_transform(), "va": "bottom", "in_layout": False}
        axes.text(0.01, place - 0.17, fill(label, LETTERS), **where)
    axes.set(yticks=[], ylim=(len(labels) - 0.7, -0.85))
    axes.spines["left"].set_visible(False)


def rendered(figure: Figure, kind: str, dpi: int = 250) -> bytes:
    if layout := figure.get_layout_engine():  # This is slow, so it is done once for all formats.
        layout.execute(figure)
        figure.set_layout_engine(None)
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=dpi, metadata=UNDATED[kind])
    return buffer.getvalue()


def ratio_chart(
    labels: Sequence[str], ratios: Sequence[Field], verdicts: Sequence[str], title: str, axis: str
) -> Figure:
    """Draw a bar for each ratio, with its spread as a line and a tick at 1.

    A bar that is neither faster nor slower is grey, and its verdict is written beside it.
    """
    pitch = 0.42 if max(map(len, labels)) <= LETTERS else 0.54  # A bar gets this many inches.
    figure, axes = new_figure(0.75 + pitch * len(labels), title)
    values = [float(ratio.data or 0) for ratio in ratios]
    highs = [
        min(3 * value, ratio.spread[1]) if ratio.spread[1] > 0 else value
        for value, ratio in zip(values, ratios, strict=True)
    ]
    colours = [VERDICT_COLOURS.get(verdict, GREY) for verdict in verdicts]
    texts = [
        ratio.text if verdict in VERDICT_COLOURS else f"{ratio.text}, {verdict}"
        for ratio, verdict in zip(ratios, verdicts, strict=True)
    ]
    limit = max(1.5, *highs) * 1.05 / (1 - max(map(len, texts)) / LETTERS)  # The texts need room.
    axes.barh(range(len(values)), values, 0.28, color=colours)
    for place, ratio in enumerate(ratios):
        axes.plot([ratio.spread[0], highs[place]], [place, place], color="black", linewidth=1)
        axes.plot([1, 1], [place - 0.16, place + 0.22], color="black", linewidth=0.6)
        axes.text(limit, place, texts[place], ha="right", va="center")
    label_bars(axes, labels)
    axes.set(xlim=(0, limit), xlabel=axis)
    return figure
