"""One look for every figure, and the same bytes each time it is saved."""

import io
from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#666666"
MAX_MACHINES = 4  # in one figure. Tables have them all.
STYLE = {
    "font.size": 9,
    "axes.titlesize": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e3e3",
    "lines.markersize": 4,
    "text.parse_math": False,  # a machine's name may hold a dollar sign
    "svg.hashsalt": "foldeddbn",
    "pdf.fonttype": 42,
}
UNDATED: dict[str, Any] = {"png": None, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def styled() -> AbstractContextManager[None]:
    return matplotlib.style.context(["default", STYLE])


def new_figure(height: float, rows: int = 1, columns: int = 1) -> tuple[Figure, list[Any]]:
    figure = Figure(figsize=(6.4, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def plain_log(axes: Any, which: str, base: int = 10) -> None:
    """A logarithmic axis whose labels are plain numbers."""
    getattr(axes, f"set_{which}scale")("log", base=base)
    axis = getattr(axes, f"{which}axis")
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axis.set_minor_formatter(NullFormatter())


def rendered(figure: Figure, kind: str, dpi: int = 150) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=dpi, metadata=UNDATED[kind])
    figure.set_layout_engine("none")  # the layout is settled, and is the slow part
    return buffer.getvalue()
