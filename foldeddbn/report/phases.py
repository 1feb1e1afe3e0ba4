"""Sections on where an epoch's time goes, and on the rest of the default run."""

import math
from textwrap import fill

import numpy as np
from matplotlib.figure import Figure

from ..core.network import operations
from ..data.paper import EXPERIMENTS
from ..data.published import HARDWARE, TABLES
from . import tables
from .drawing import BLUE, GREEN, MAX_MACHINES, ORANGE, new_figure
from .latest import Latest, Outcome
from .section import Section
from .wording import MIB, PHASES, number

OTHER_WORK = {  # benchmark: what it times, and in which series
    "paper.Rbm": ("RBM epoch", "overall"),
    "paper.DefaultRecipe": ("100 steps of Adam", "overall"),
    "paper.Encode": ("Encoding", "seconds"),
    "paper.Memory": ("Peak memory", "bytes"),
}


def _chart(latest: Latest) -> Figure:
    systems = latest.systems[:MAX_MACHINES]
    figure, panels = new_figure(3 + 0.6 * len(systems), 2)
    for axes, (network, table) in zip(panels, TABLES.items(), strict=True):
        lines = tables.lines(latest, network, systems)
        bars = [x for x in lines if x.platform != "Speedup" and not math.isnan(sum(x.values))]
        labels = [
            fill(f"{x.source} {x.platform}", 36) + " (estimate)" * (x.status == "estimate")
            for x in bars
        ]
        seconds = np.array([x.values[:3] for x in bars])
        places = np.arange(len(bars))
        for i, (name, colour) in enumerate({"FP": BLUE, "BP": ORANGE, "WU": GREEN}.items()):
            left = seconds[:, :i].sum(axis=1)
            drawn = axes.barh(places, seconds[:, i], left=left, color=colour, label=name)
        axes.bar_label(drawn, [f"{number(x.values[3], 3)} s" for x in bars], padding=3)
        axes.set(yticks=places, yticklabels=labels, title=table.title)
        axes.set_xlim(0, 1.15 * seconds.sum(axis=1).max())
        axes.invert_yaxis()
    panels[-1].set_xlabel("Seconds an epoch, float64")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


def _rate(outcome: Outcome, series: str) -> str:
    row = outcome.rows.get(series)
    if row is None or math.isnan(row.gflops):
        return outcome.text(series)
    share = "" if math.isnan(row.ceiling_share) else f" ({row.ceiling_share:.0%})"
    return number(row.gflops, 3) + share


def phases(latest: Latest) -> Section:
    rows = []
    for network, table in TABLES.items():
        experiment = EXPERIMENTS[network]
        counts = operations(experiment.sizes, "decoder")
        for device in HARDWARE:
            row = {"Machine": "paper", "Setting": f"{network}, {device.lower()}, float64, decoder"}
            for phase, seconds in zip(PHASES, table.rows[device], strict=True):
                row[PHASES[phase]] = number(counts[phase] * experiment.rows / seconds / 1e9, 3)
            rows.append(row | {"Seconds": number(seconds), "Ceiling": "", "Run": "published"})
    for epoch in latest.measured("paper.Epoch"):
        row = {"Setting": epoch.setting} | {PHASES[phase]: _rate(epoch, phase) for phase in PHASES}
        row["Seconds"] = epoch.text("overall", interval=True)
        row["Ceiling"] = number(epoch.notes["ceiling"] / 1e9, 3) if "ceiling" in epoch.notes else ""
        rows.append(epoch.row(row))
    text = (
        "GFLOPS in each phase and, in brackets, as a share of the ceiling: the library's rate on a "
        "2048 × 2048 product, timed between the same epochs. A share can pass 100% where small "
        "tiles spare the library's repacking. Graph launches appear here beside plain ones."
    )
    return Section("Where the time goes", text, rows, {"phases": _chart(latest)})


def other_work(latest: Latest) -> Section:
    rows = []
    for benchmark, (work, series) in OTHER_WORK.items():
        for outcome in latest.measured(benchmark):
            value = outcome.value(series)
            shown = f"{value / MIB:,.0f} MiB" if series == "bytes" else outcome.text(series, True)
            remark = ""
            if "needed" in outcome.notes:
                remark = f"{value / outcome.notes['needed']:.2f}× data, weights and buffers"
            elif "rows" in outcome.notes and value > 0:
                pace = outcome.notes["rows"] / value
                remark = f"{_rate(outcome, series)} GFLOPS, {pace:,.0f} rows a second"
            fields = {"Work": work, "Setting": outcome.setting, "Value": shown, "Remark": remark}
            rows.append(outcome.row(fields))
    text = (
        "Seconds on MNIST for the 784 × 1000 RBM, for the default recipe in float32 and for the "
        "encoder, and the memory of fine-tuning."
    )
    return Section("Pre-training, Adam, encoding and memory", text, rows)
