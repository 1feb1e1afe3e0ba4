"""Sections on the paper's timings: Figure 4, the phases, and what ran them."""

import math
from collections.abc import Iterator
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..data.paper import EXPERIMENTS
from ..network import operations
from . import tables
from .cells import (
    NETWORKS,
    NOT_MEASURED,
    PAPER,
    PHASES,
    Cell,
    Latest,
    has_value,
    number,
    provenance,
    written,
)
from .drawing import BLUE, GREEN, MOST_MACHINES, ORANGE, RED, new_figure, plain_log
from .section import Section

CURVES = {  # precision: (label, marker, line)
    "float32": ("single", "o", "-"),
    "float64": ("double", "s", "--"),
    "tf32": ("TF32", "^", ":"),
    "bfloat16": ("bfloat16", "v", "-."),
}


def figure4(latest: Latest) -> Figure:
    machines = [m for m in latest.machines if latest.measured("paper.Gemm", m)][:MOST_MACHINES]
    columns = 1 if len(machines) < 2 else 2
    rows = max(1, math.ceil(len(machines) / columns))
    figure, panels = new_figure(3.8 if rows == 1 else 6.2, rows, columns)
    for axes, machine in zip(panels, machines or [""], strict=False):
        used = []
        for device, colour in (("cpu", BLUE), ("gpu", RED)):
            for precision, (label, marker, line) in CURVES.items():
                cells = latest.measured("paper.Gemm", machine, device=device, precision=precision)
                points = sorted((cell.rows["seconds"] for cell in cells), key=lambda row: row.n)
                name = f"{device.upper()}, {label}"
                if points:
                    n, seconds, low, high = np.array(
                        [(r.n, r.value, r.low, r.high) for r in points]
                    ).T
                    work = 2 * n**3 / 1e9
                    axes.plot(
                        n,
                        work / seconds,
                        marker + line,
                        color=colour,
                        label=name,
                        mfc="white" if label == "double" else colour,
                    )
                    axes.fill_between(
                        n,
                        work / high,
                        work / np.maximum(low, seconds / 2),
                        color=colour,
                        alpha=0.15,
                        lw=0,
                    )
                    used += cells
                elif label in ("single", "double"):
                    axes.plot([], [], " ", label=f"{name}: {NOT_MEASURED}")
        hardware = " and ".join(dict.fromkeys(cell.hardware for cell in used))
        source = provenance(cell.rows["seconds"] for cell in used)
        axes.set_title(
            fill(f"{machine}: {hardware} ({source})" if used else NOT_MEASURED, 90 // columns)
        )
        axes.set(xlabel="n, for an n × n product", ylabel="GFLOPS")
        plain_log(axes, "x", 2)
        axes.set_xlim(52, 20_000)
        axes.set_xticks([2**k for k in range(6, 15, columns)])
        if any(cell.params["device"] == "gpu" for cell in used):
            plain_log(axes, "y")
        else:
            axes.set_ylim(bottom=0)
        axes.grid()
        axes.legend(loc="lower right", ncols=3 - columns)
    for axes in panels[max(1, len(machines)) :]:
        axes.remove()
    return figure


def gemm(latest: Latest) -> Section:
    rows = []
    for machine in latest.machines:
        for device in ("cpu", "gpu"):
            for precision in CURVES:
                if cells := latest.measured(
                    "paper.Gemm", machine, device=device, precision=precision
                ):
                    best = min(
                        cells, key=lambda cell: cell.value("seconds") / cell.params["n"] ** 3
                    )
                    n = best.params["n"]
                    rate = number(2 * n**3 / best.value("seconds") / 1e9)
                    seconds = written(best.rows["seconds"], interval=True)
                    rows.append([machine, best.hardware, precision, rate, n, seconds, best.source])
    text = (
        "The BLAS library's rate on square products, with 99% intervals shaded. The paper gives no "
        f"points, so it has no curve. The figure shows the {MOST_MACHINES} newest machines at most."
    )
    columns = ["Machine", "Hardware", "Precision", "Best GFLOPS", "at n", "Seconds", "Run"]
    return Section("Figure 4: matrix products", text, columns, rows, {"figure4": figure4(latest)})


def paper_tables(latest: Latest) -> Iterator[Section]:
    for network in NETWORKS:
        table = tables.for_reading(tables.lines(latest, network, latest.machines, intervals=True))
        yield Section.of(tables.title(network), tables.LEGEND, table)


def own_networks(latest: Latest) -> dict[str, Section]:
    """By file name."""
    sections = {}
    for benchmark in (name for name in latest.benchmarks if name.startswith("custom.")):
        rows, cells = [], latest.measured(benchmark)
        for machine in dict.fromkeys(cell.machine for cell in latest.cells(benchmark)):
            for precision in ("float64", "float32"):
                pair = (
                    latest.one(benchmark, machine, device=d, precision=precision)
                    for d in ("cpu", "gpu")
                )
                table = tables.for_reading(
                    list(tables.machine_lines(next(pair), next(pair), False))
                )
                rows += [[row[0], precision, *row[1:]] for row in table.values.tolist()]
        notes, name = cells[0].notes if cells else None, benchmark.removeprefix("custom.")
        title = f"Your network: {'-'.join(map(str, notes['sizes'])) if notes else name}"
        text = "Seconds an epoch with the paper's update"
        text += (
            f", for {notes['rows']:,} rows in batches of {notes['batch_size']}." if notes else "."
        )
        sections[name] = Section(title, text, ["Source", "Precision", *table.columns[1:]], rows)
    return sections


def _phase_chart(latest: Latest) -> Figure:
    figure, panels = new_figure(2 * (1.2 + 0.3 * min(len(latest.machines), MOST_MACHINES)) + 0.6, 2)
    for axes, (network, facts) in zip(panels, NETWORKS.items(), strict=True):
        found = tables.lines(latest, network, latest.machines[:MOST_MACHINES])
        bars = [x for x in found if x.platform != "Speedup" and not math.isnan(sum(x.values))]
        labels = [
            f"{x.source[:28]} {x.platform}" + " (estimate)" * (x.status == "estimate") for x in bars
        ]
        seconds, places = np.array([x.values[:3] for x in bars]), np.arange(len(bars))
        for i, (name, colour) in enumerate(
            zip(PHASES.values(), (BLUE, ORANGE, GREEN), strict=False)
        ):
            drawn = axes.barh(
                places, seconds[:, i], left=seconds[:, :i].sum(axis=1), color=colour, label=name
            )
        axes.bar_label(drawn, [f"{number(x.values[3], 3)} s" for x in bars], padding=3)
        axes.set(yticks=places, yticklabels=labels, title=facts["title"])
        axes.set_xlim(0, 1.15 * seconds.sum(axis=1).max())
        axes.invert_yaxis()
    panels[-1].set_xlabel("Seconds an epoch, float64")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


def _rate(cell: Cell, series: str) -> str:
    row = cell.rows.get(series)
    if row is None or not has_value(row) or math.isnan(row.gflops):
        return written(row)
    return number(row.gflops, 3) + (
        "" if math.isnan(row.ceiling_share) else f" ({row.ceiling_share:.0%})"
    )


def phases(latest: Latest) -> Section:
    rows = []
    for network, facts in NETWORKS.items():
        experiment = EXPERIMENTS[network]
        work = [
            count * experiment.rows / 1e9
            for count in operations(experiment.sizes, "decoder").values()
        ]
        for device in ("CPU", "GPU"):
            rates = (number(w / t, 3) for w, t in zip(work, facts[device], strict=True))
            setting = f"{network}, {device.lower()}, float64, decoder"
            rows.append(["paper", setting, *rates, number(facts[device][3]), "", "published"])
    for cell in latest.measured("paper.Epoch"):
        ceiling = number(cell.notes["ceiling"] / 1e9, 3) if "ceiling" in cell.notes else ""
        rates = (_rate(cell, phase) for phase in PHASES)
        seconds = written(cell.rows.get("overall"), interval=True)
        rows.append(
            [cell.machine, ", ".join(cell.params.values()), *rates, seconds, ceiling, cell.source]
        )
    text = (
        "GFLOPS in each phase and, in brackets, as a share of the ceiling: the library's rate on a "
        "2048 × 2048 product, timed between the same epochs. A share can pass 100% where small "
        "tiles spare the library's repacking. Graph launches appear here beside plain ones."
    )
    columns = ["Machine", "Setting", *PHASES.values(), "Seconds", "Ceiling", "Run"]
    return Section("Where the time goes", text, columns, rows, {"phases": _phase_chart(latest)})


def other_work(latest: Latest) -> Section:
    rows = []
    for benchmark, label in (
        ("Rbm", "RBM epoch"),
        ("Encode", "Encoding"),
        ("Memory", "Peak memory"),
    ):
        for cell in latest.measured(f"paper.{benchmark}"):
            ((series, row),) = cell.rows.items()
            if benchmark == "Memory":
                value, remark = (
                    f"{row.value / 2**20:,.0f} MiB",
                    f"{row.value / cell.notes['needed']:.2f}× data, weights and buffers",
                )
            else:
                value, remark = written(row, interval=True), f"{_rate(cell, series)} GFLOPS"
                remark += f", {cell.notes.get('rows', math.nan) / row.value:,.0f} rows a second"
            rows.append(
                [cell.machine, label, ", ".join(cell.params.values()), value, remark, cell.source]
            )
    text = "The 784 × 1000 RBM and the encoder on MNIST, in seconds, and the memory of fine-tuning."
    return Section(
        "Pre-training, encoding and memory",
        text,
        ["Machine", "Work", "Setting", "Value", "", "Run"],
        rows,
    )


def _named(cells: list[Cell]) -> str:
    if len(cells) == 1:
        return f"{cells[0].benchmark}: {', '.join(map(str, cells[0].params.values()))}"
    return f"{len(cells)} cells of {', '.join(sorted({cell.benchmark for cell in cells}))}"


def machines(latest: Latest) -> Iterator[Section]:
    described, remarks = [], []
    for machine in latest.machines:
        cells = [cell for name in latest.benchmarks for cell in latest.cells(name, machine)]
        facts: dict[str, Any] = {}
        for cell in sorted(
            (c for c in cells if c.measured), key=lambda c: c.benchmark == "paper.Epoch"
        ):
            facts |= cell.notes.get("facts", {})
        listed = ", ".join(
            f"{k.replace('_', ' ')} {v}" for k, v in facts.items() if v and k not in ("cpu", "gpu")
        )
        described.append([machine, facts.get("cpu", ""), facts.get("gpu", "none"), listed])
        found: dict[tuple[str, str], dict[tuple[str, str], Cell]] = {}
        for cell in cells:
            said = [("warning", text) for text in cell.notes.get("warnings", ())]
            said += [
                (r.status, r.reason if isinstance(r.reason, str) else "No reason was recorded.")
                for r in cell.rows.values()
                if r.status == "failed" or isinstance(r.reason, str)
            ]
            for kind, text in said:
                found.setdefault((kind, text), {})[cell.benchmark, repr(cell.params)] = cell
        remarks += [
            [machine, kind, _named(list(group.values())), text]
            for (kind, text), group in sorted(found.items())
        ]
    text = f"As recorded with the results. The paper used a {PAPER['cpu']} and a {PAPER['gpu']}."
    yield Section("Machines", text, ["Machine", "CPU", "GPU", "Loaded at run time"], described)
    if remarks:
        text = "Why a cell has no value, and what may have spoiled one that has."
        yield Section(
            "Skips, failures and warnings",
            text,
            ["Machine", "Kind", "Benchmarks", "Reason"],
            remarks,
        )
