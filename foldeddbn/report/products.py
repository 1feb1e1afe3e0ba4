"""Figure 4: the rate of square matrix products."""

import re
from collections.abc import Iterator
from itertools import product
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .drawing import COLOURS, COLUMN, MAX_SYSTEMS, PAGE, new_figure, plain_log, rendered
from .latest import Latest, Outcome
from .section import Section
from .templating import as_csv
from .wording import (
    NAMES,
    NOT_MEASURED,
    Row,
    flags,
    interval,
    number,
    provenance,
    sample_count,
    site_link,
)

MARKERS = {"cpu": "o", "gpu": "^"}
LINES = {"float32": "-", "float64": "--", "tf32": ":", "bfloat16": "-."}
DISTURBED = "disturbed by other work"
CSV_COLUMNS = (
    "machine", "setup", "commit", "device", "precision", "n", "gflops", "gflops_low", "gflops_high",
    "seconds", "unit", "hardware", "samples", "status", "disturbed",
)  # fmt: skip


class Curve(NamedTuple):
    system: str
    device: str
    precision: str
    hardware: str
    rows: list[Row]  # by size

    @property
    def kind(self) -> str:
        return f"{NAMES[self.device]}, {NAMES.get(self.precision, self.precision)}"


def _gflops(row: Row) -> tuple[float, float, float]:
    """The median and its interval."""
    work = 2 * row.n**3 / 1e9
    return work / row.value, work / row.high, work / row.low if row.low > 0 else np.inf


def _curves(latest: Latest) -> Iterator[Curve]:
    for system in latest.systems:
        by_kind: dict[tuple[str, str], list[Outcome]] = {}
        for point in latest.measured("paper.Gemm", system):
            by_kind.setdefault((point.params["device"], point.params["precision"]), []).append(
                point
            )
        for kind in product(MARKERS, LINES):
            if points := by_kind.get(kind):
                rows = sorted((point.rows["seconds"] for point in points), key=lambda row: row.n)
                yield Curve(system, *kind, points[0].hardware, rows)


def _drawn(latest: Latest) -> dict[str, list[Curve]]:
    by_system: dict[str, list[Curve]] = {}
    for curve in _curves(latest):
        by_system.setdefault(curve.system, []).append(curve)
    return dict(list(by_system.items())[:MAX_SYSTEMS])


def _style(curve: Curve, colour: str) -> dict[str, Any]:
    face = "white" if curve.precision == "float64" else colour
    return {
        "color": colour,
        "marker": MARKERS[curve.device],
        "ls": LINES[curve.precision],
        "mfc": face,
    }


def _name(system: str, curves: list[Curve], column: bool) -> str:
    """In a column's size, for a paper, without the hashes."""
    rows = [row for curve in curves for row in curve.rows]
    if not column:
        return fill(f"{system} ({provenance(rows)})", 95)
    remarks = [flag for flag in flags(rows) if flag != "disturbed"]
    return fill(", ".join([re.sub(r"(?<=t)-[0-9a-f]{6}$", "", system), *remarks]), 46)


def chart(latest: Latest, column: bool = False) -> Figure:
    """One pair of axes for all. With several systems the colour tells them apart."""
    drawn = _drawn(latest)
    names = [_name(system, curves, column) for system, curves in drawn.items()]
    name_lines = sum(name.count("\n") + 1 for name in names)
    figure, axes = new_figure(
        (2.9 if column else 3.7) + 0.17 * name_lines, width=COLUMN if column else PAGE
    )
    kinds = {}
    for system_colour, curves in zip(COLOURS, drawn.values(), strict=False):
        for curve in curves:
            colour = system_colour if len(drawn) > 1 else COLOURS[curve.device == "gpu"]
            n = np.array([row.n for row in curve.rows])
            rate, low, high = np.transpose(list(map(_gflops, curve.rows)))
            axes.plot(n, rate, label=f"{curve.system}: {curve.kind}", **_style(curve, colour))
            axes.fill_between(n, low, np.minimum(high, 2 * rate), color=colour, alpha=0.15, lw=0)
            kinds[curve.kind] = Line2D(
                [], [], **_style(curve, "black" if len(drawn) > 1 else colour)
            )
            if any(spoiled := [row.disturbed for row in curve.rows]):
                (kinds[DISTURBED],) = axes.plot(
                    n[spoiled], rate[spoiled], "kx", ms=8, label=DISTURBED
                )
    for device in MARKERS:
        if not any(kind.startswith(NAMES[device]) for kind in kinds):
            kinds[f"{NAMES[device]}: {NOT_MEASURED}"] = Line2D([], [], ls="")
    axes.set(xlabel="n, for an n × n product", ylabel="GFLOPS")
    plain_log(axes, "x", 2)
    axes.set_xlim(52, 20_000)
    axes.set_xticks([2**k for k in range(6, 15, 2 if column else 1)])
    if any(curve.device == "gpu" for curves in drawn.values() for curve in curves):
        plain_log(axes, "y")
    else:
        axes.set_ylim(bottom=0)
    axes.grid()
    labels = sorted(kinds, key=lambda label: label == DISTURBED)
    handles = [kinds[label] for label in labels]
    figure.legend(
        handles, labels, loc="outside upper center", ncols=2 if column else 4, handlelength=3
    )
    if len(drawn) > 1:
        swatches = [Line2D([], [], color=colour, lw=5) for colour in COLOURS[: len(drawn)]]
        figure.legend(swatches, names, loc="outside lower left", handlelength=1)
    elif names:
        figure.supxlabel(names[0], fontsize=8)
    return figure


def _points(latest: Latest) -> pd.DataFrame:
    rows = [
        (
            row.machine,
            row.setup,
            row.commit,
            curve.device,
            curve.precision,
            int(row.n),
            *_gflops(row),
        )
        + (row.value, "GFLOPS", curve.hardware, row.sample_count, row.status, row.disturbed)
        for curves in _drawn(latest).values()
        for curve in curves
        for row in curve.rows
    ]
    return pd.DataFrame(rows, columns=CSV_COLUMNS)


def products(latest: Latest) -> Section:
    rows = []
    first: dict[str, float] = {}
    for curve in _curves(latest):
        best = max(curve.rows, key=_gflops)
        rate, low, high = _gflops(best)
        row = {"Machine": curve.system, "Hardware": curve.hardware, "Curve": curve.kind}
        row |= {"Best GFLOPS": number(rate) + "*" * best.noisy + interval(low, high)}
        row |= {
            "At n": f"{best.n:.0f}",
            "Ratio": f"{rate / first.setdefault(curve.kind, rate):.2f}×",
        }
        rows.append(row | {"Samples": sample_count(best), "Commit": provenance(curve.rows)})
    text = (
        "The matrix library's rate on one product of two n × n matrices, in billions of "
        "floating-point operations a second (GFLOPS). float32 and float64 are the paper's single "
        "and double precision. The paper gives no points, so it has no curve. Ratio is the best "
        "rate over that of the table's first row of the same kind."
    )
    if len({row["Machine"] for row in rows}) > MAX_SYSTEMS:
        text += f" The figure shows the first {MAX_SYSTEMS} machines and setups."
    files = {"figure4.csv": as_csv(_points(latest))}
    for name, figure in (("figure4", chart(latest)), ("figure4-column", chart(latest, True))):
        files |= {f"{name}.{kind}": rendered(figure, kind, 300) for kind in ("svg", "pdf", "png")}
    on_site = {}
    if cells := [point.params for point in latest.measured("paper.Gemm")]:
        sweep = site_link("paper.Gemm.track_seconds", cells, x_axis="n", y_axis_scale="log")
        on_site["The sweep against n"] = sweep
    return Section("figure4", "Figure 4: matrix products", text, rows, {}, files, on_site)
