"""Figure 4: the rate of square matrix products."""

import math
from itertools import product
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .drawing import BLUE, MAX_MACHINES, RED, new_figure, plain_log
from .latest import Latest, Outcome
from .section import Section
from .wording import NOT_MEASURED, number, provenance

COLOURS = {"cpu": BLUE, "gpu": RED}
DISTURBED = "disturbed by other work"
CURVES = {  # precision: (label, marker and line)
    "float32": ("single", "o-"),
    "float64": ("double", "s--"),
    "tf32": ("TF32", "^:"),
    "bfloat16": ("bfloat16", "v-."),
}


def _gflops(outcome: Outcome) -> float:
    return float(2 * outcome.params["n"] ** 3 / outcome.value("seconds") / 1e9)


def _curve(axes: Any, outcomes: list[Outcome], device: str, precision: str) -> None:
    label, style = CURVES[precision]
    name = f"{device.upper()}, {label}"
    colour = COLOURS[device]
    if outcomes:
        rows = [outcome.rows["seconds"] for outcome in outcomes]
        n, seconds, low, high = np.array(sorted((r.n, r.value, r.low, r.high) for r in rows)).T
        work = 2 * n**3 / 1e9
        face = "white" if precision == "float64" else colour
        axes.plot(n, work / seconds, style, color=colour, label=name, mfc=face)
        if spoiled := [outcome for outcome in outcomes if outcome.rows["seconds"].disturbed]:
            points = ([outcome.params["n"] for outcome in spoiled], list(map(_gflops, spoiled)))
            listed = DISTURBED in axes.get_legend_handles_labels()[1]
            axes.plot(*points, "kx", markersize=9, label=None if listed else DISTURBED)
        fastest = np.maximum(low, seconds / 2)
        axes.fill_between(n, work / high, work / fastest, color=colour, alpha=0.15, lw=0)
    elif label in ("single", "double"):
        axes.plot([], [], " ", label=f"{name}: {NOT_MEASURED}")


def figure4(latest: Latest) -> Figure:
    systems = [m for m in latest.systems if latest.measured("paper.Gemm", m)][:MAX_MACHINES]
    columns = 1 if len(systems) < 2 else 2
    rows = max(1, math.ceil(len(systems) / columns))
    figure, panels = new_figure(3.8 if rows == 1 else 6.2, rows, columns)
    for axes, system in zip(panels, systems or [""], strict=False):
        for device, precision in product(COLOURS, CURVES):
            points = latest.measured("paper.Gemm", system, device=device, precision=precision)
            _curve(axes, points, device, precision)
        used = latest.measured("paper.Gemm", system)
        hardware = " and ".join(dict.fromkeys(outcome.hardware for outcome in used))
        source = provenance(outcome.rows["seconds"] for outcome in used)
        title = f"{system}: {hardware} ({source})" if used else NOT_MEASURED
        axes.set_title(fill(title, 90 // columns))
        axes.set(xlabel="n, for an n × n product", ylabel="GFLOPS")
        plain_log(axes, "x", 2)
        axes.set_xlim(52, 20_000)
        axes.set_xticks([2**k for k in range(6, 15, columns)])
        if latest.measured("paper.Gemm", system, device="gpu"):
            plain_log(axes, "y")
        else:
            axes.set_ylim(bottom=0)
        axes.grid()
        axes.legend(loc="lower right", ncols=3 - columns)
    for axes in panels[max(1, len(systems)) :]:
        axes.remove()
    return figure


def products(latest: Latest) -> Section:
    rows = []
    for system, device, precision in product(latest.systems, COLOURS, CURVES):
        if points := latest.measured("paper.Gemm", system, device=device, precision=precision):
            best = max(points, key=_gflops)
            fields = {"Hardware": best.hardware, "Precision": precision}
            fields |= {"Best GFLOPS": number(_gflops(best)), "at n": best.params["n"]}
            rows.append(best.row(fields | {"Seconds": best.text("seconds", interval=True)}))
    text = (
        "The BLAS library's rate on square products, with 99% intervals shaded. The paper gives no "
        f"points, so it has no curve. The figure shows the {MAX_MACHINES} newest setups at most."
    )
    return Section("Figure 4: matrix products", text, rows, {"figure4": figure4(latest)})
