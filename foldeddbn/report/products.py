"""Figure 4 shows the rate of square matrix products."""

import math
from collections.abc import Iterator
from itertools import chain, compress, product
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator

from . import wording
from .drawing import COLUMN, MAX_SYSTEMS, PAGE, colours_of, new_figure, plain_log, rendered
from .latest import Latest, System
from .section import Field, Section, TableRow
from .templating import as_csv
from .wording import NAMES, Row, listed, sentence

MARKERS = {"cpu": "o", "gpu": "^"}
LINES = {"float32": "-", "float64": "--", "tf32": ":", "bfloat16": "-."}
DISTURBED = "disturbed by other work"
BAND = "spread within one run"
CSV_COLUMNS = (
    "machine", "setup", "commit", "device", "precision", "n", "gflops", "gflops_low", "gflops_high",
    "seconds", "unit", "hardware", "samples", "status", "disturbed", "noisy", "label",
)  # fmt: skip


def gflops(row: Row) -> Field:
    return wording.rate(row, 2 * row.n**3)


class Curve(NamedTuple):
    system: System
    device: str
    precision: str
    hardware: str
    rows: list[Row]  # They are in order of size.

    @property
    def kind(self) -> str:
        return f"{NAMES[self.device]}, {NAMES.get(self.precision, self.precision)}"

    @property
    def best(self) -> Row:
        return max(self.rows, key=lambda row: row.n**3 / row.value)


def curves(latest: Latest) -> Iterator[Curve]:
    for system, device, precision in product(latest.systems, MARKERS, LINES):
        if points := latest.measured("paper.Gemm", system, device=device, precision=precision):
            # If an axis has been added, the figure has its first value.
            others = points[0].params | {"n": 0}
            rows = [point.rows["seconds"] for point in points if point.params | {"n": 0} == others]
            rows.sort(key=lambda row: row.n)
            yield Curve(system, device, precision, points[0].hardware, rows)


def best_rates(own: list[Curve]) -> str:
    """State each curve's best rate, as in "409 GFLOPS in float32 and 172 in float64"."""
    rates = []
    for curve in own:
        digits = gflops(curve.best).text
        rate = f"{int(digits):,}" if float(digits) >= 10_000 else digits
        rates.append(f"{rate} in {NAMES.get(curve.precision, curve.precision)}")
    return listed(rates).replace(" in ", " GFLOPS in ", 1)


def _drawn(latest: Latest) -> dict[System, list[Curve]]:
    by_system: dict[System, list[Curve]] = {}
    for curve in curves(latest):
        by_system.setdefault(curve.system, []).append(curve)
    return dict(list(by_system.items())[:MAX_SYSTEMS])


def _style(curve: Curve, colour: str) -> dict[str, Any]:
    face = "white" if curve.precision == "float64" else colour
    marker, line = MARKERS[curve.device], LINES[curve.precision]
    return {"color": colour, "marker": marker, "ls": line, "mfc": face}


def _name(system: System, own: list[Curve], older: list[Curve]) -> str:
    """Write a system's entry in the legend. The `older` curves are not from the newest commit."""
    words = [system.name, *wording.remarks(row for curve in own for row in curve.rows)]
    if 0 < (most := system.facts.get("blas_threads") or 0) < system.facts.get("threads", 0):
        words.append(f"the library stops at {most} threads")
    name = ", ".join(word for word in words if word != "disturbed")
    kinds = [curve.kind.replace(", ", " in ") for curve in older if curve.system is system]
    if len(kinds) == len(own):
        return f"{name}, {wording.OLDER}"
    return f"{name} ({wording.OLDER} for the {listed(kinds)})" if kinds else name


def _draw(axes: Any, curve: Curve, colour: str) -> dict[str, Any]:
    """Draw a curve, and return the legend's entries for what was drawn besides its line."""
    n = np.array([row.n for row in curve.rows])
    rate, low, high = np.transpose([(f.data, *f.spread) for f in map(gflops, curve.rows)])
    axes.plot(n, rate, label=f"{curve.system.name}: {curve.kind}", **_style(curve, colour))
    axes.fill_between(n, low, np.minimum(high, 2 * rate), color=colour, alpha=0.15, lw=0)
    entries = {BAND: Patch(color="black", alpha=0.15, lw=0)} if np.isfinite(low).any() else {}
    if any(spoiled := [row.disturbed for row in curve.rows]):
        (entries[DISTURBED],) = axes.plot(n[spoiled], rate[spoiled], "kx", ms=8, label=DISTURBED)
    return entries


def chart(latest: Latest, column: bool = False) -> Figure:
    """Draw all the curves on one pair of axes, with a colour for each system."""
    drawn = _drawn(latest)
    colours = colours_of(list(drawn))
    every_curve = list(chain(*drawn.values()))
    older = list(compress(every_curve, latest.older(curve.best.commit for curve in every_curve)))
    width = 50 if column else 100
    names = [fill(_name(system, own, older), width) for system, own in drawn.items()]
    height = (2.9 if column else 3.4) + 0.17 * sum(name.count("\n") + 1 for name in names)
    figure, axes = new_figure(height, width=COLUMN if column else PAGE)
    kinds = {}
    marks: dict[str, Any] = {}
    for curve in every_curve:
        marks |= _draw(axes, curve, colours[curve.system])
        key_colour = "black" if len(drawn) > 1 else colours[curve.system]
        kinds[curve.kind] = Line2D([], [], **_style(curve, key_colour))
    axes.set(xlabel="Matrix size n", ylabel="GFLOPS")
    plain_log(axes, "x", 2)
    sizes = [row.n for curve in every_curve for row in curve.rows] or [64]
    axes.set_xlim(min(sizes) / 1.25, max(sizes) * 1.25)
    powers = range(math.ceil(math.log2(min(sizes))), int(math.log2(max(sizes))) + 1)
    axes.set_xticks([2**k for k in powers[:: 2 if column and len(powers) > 7 else 1]] or sizes)
    if any(curve.device == "gpu" for curve in every_curve):
        plain_log(axes, "y")
        if np.ptp(np.log10(axes.get_ylim())) < 3:
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    else:
        axes.set_ylim(bottom=0)
    axes.grid()
    entries = kinds | marks
    if entries:
        ncols = 2 if column else 4 if len(entries) < 5 else 3
        figure.legend(entries.values(), entries, loc="outside upper center", ncols=ncols)
        swatches = [Line2D([], [], color=colours[system], lw=5) for system in drawn]
        figure.legend(swatches, names, loc="outside lower left", handlelength=1)
    return figure


def _points(latest: Latest) -> pd.DataFrame:
    points = []
    for curve in chain(*_drawn(latest).values()):
        for row in curve.rows:
            rate = gflops(row)
            points.append((
                row.machine, row.setup, row.commit, curve.device, curve.precision, int(row.n),
                rate.data, *rate.spread, row.value, "GFLOPS", curve.hardware, row.sample_count,
                row.status, row.disturbed, row.noisy, curve.system.name,
            ))  # fmt: skip
    return pd.DataFrame(points, columns=CSV_COLUMNS)


def _against(curve: Curve, first: Curve) -> Field:
    """Return the curve's speed over that of `first`, at the largest size that both have."""
    theirs = {row.n: row for row in first.rows}
    shared = [row for row in curve.rows if row.n in theirs]
    if curve is first or not shared:
        return Field("")
    speed = theirs[shared[-1].n].value / shared[-1].value
    return Field(f"{speed:.2f}×", speed, f"at n = {shared[-1].n:.0f}")


def _result(system: System, own: list[Curve]) -> str:
    clauses = [
        f"{system.device(device)} reaches {best_rates(on_device)}"
        for device in MARKERS
        if (on_device := [curve for curve in own if curve.device == device])
    ]
    return " ".join(map(sentence, clauses))


def products(latest: Latest) -> Section:
    name, title = "figure4", "Figure 4: matrix products"
    drawn = _drawn(latest)
    if not drawn:
        return Section(name, title, "", "", [])
    rows = []
    first: dict[str, Curve] = {}
    for curve in curves(latest):
        row: TableRow = {"Curve": curve.kind, "Best (GFLOPS)": gflops(curve.best)}
        row["At n"] = wording.whole(curve.best.n)
        row["Ratio"] = _against(curve, first.setdefault(curve.kind, curve))
        row["Samples"] = wording.whole(curve.best.sample_count)
        rows.append(curve.system.row(row, curve.rows))
    text = (
        "This is the matrix library's rate on one product of two n × n matrices, in billions of "
        "floating-point operations a second. The paper's points are not known, so it has no curve."
    )
    if len(rows) > len(first):
        text += " The ratio is the speed over that of the first row of the same kind, at one size."
    if len({curve.system for curve in curves(latest)}) > MAX_SYSTEMS:
        text += f" The figure shows the first {MAX_SYSTEMS} machines and setups."
    files = {"figure4.csv": as_csv(_points(latest))}
    for stem, figure in (("figure4", chart(latest)), ("figure4-column", chart(latest, True))):
        files |= {f"{stem}.{kind}": rendered(figure, kind, 300) for kind in ("svg", "pdf", "png")}
    cells = [point.params for point in latest.measured("paper.Gemm")]
    sweep = wording.site_link("paper.Gemm.track_seconds", cells, x_axis="n", y_axis_scale="log")
    lead = _result(*next(iter(drawn.items())))
    return Section(name, title, lead, text, rows, {}, files, {"The sweep against n": sweep})
