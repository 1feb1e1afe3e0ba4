"""Sections on how cost grows: with shape, threads, rows and ranks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ..data.paper import EXPERIMENTS
from .cells import PHASES, Cell, Latest, number, written
from .cost_model import CostModel, split
from .drawing import BLUE, GREEN, GREY, ORANGE, new_figure, plain_log
from .section import Section

LINKS = {"10 Gb/s, 30 µs": (10e9, 30e-6, ORANGE), "100 Gb/s, 2 µs": (100e9, 2e-6, GREEN)}
NODES = 2 ** np.arange(7)
LEAST_SHAPES = 10


class Fit(NamedTuple):
    model: CostModel
    fitted: list[Cell]
    unseen: list[Cell]


def _fits(latest: Latest) -> dict[tuple[str, str], Fit]:
    fits = {}
    for machine in latest.machines:
        for device in ("cpu", "gpu"):
            shapes = [
                c
                for c in latest.measured("complexity.Shape", machine, device=device)
                if c.value("overall") > 0
            ]
            if len(shapes) >= LEAST_SHAPES:
                fitted, unseen = split(shapes)
                whole = latest.measured(
                    "paper.Epoch", machine, device=device, precision="float32", launch="plain"
                )
                unseen += [cell for cell in whole if cell.value("overall") > 0]
                fits[machine, device] = Fit(CostModel.fit(fitted), fitted, unseen)
    return fits


def _model_chart(fit: Fit) -> Figure:
    figure, (sweep, scatter) = new_figure(3.1, 1, 2)
    shapes = [cell for cell in fit.fitted + fit.unseen if "width" in cell.params]
    for width in sorted({cell.params["width"] for cell in shapes}):
        points = [
            (c.params["batch_size"], 100 * c.rows["overall"].ceiling_share)
            for c in shapes
            if c.params["width"] == width
        ]
        sweep.plot(*zip(*sorted(points), strict=True), "o-", label=f"width {width}")
    sweep.set(xlabel="Batch size", ylabel="Share of the GEMM ceiling, %", title=shapes[0].machine)
    sweep.set_ylim(bottom=0)
    for cells, label, colour in (
        (fit.fitted, "used to fit", GREY),
        (fit.unseen, "not used to fit", BLUE),
    ):
        measured = [cell.value("overall") for cell in cells]
        scatter.plot(measured, list(map(fit.model.predict, cells)), "o", color=colour, label=label)
    limits = scatter.dataLim.intervalx
    scatter.plot(limits, limits, color="black", linewidth=0.6)
    scatter.set(xlabel="Measured seconds", ylabel="Predicted seconds", title="The cost model")
    for axes, which in ((sweep, "x"), (scatter, "x"), (scatter, "y")):
        plain_log(axes, which)
    sweep.set_xticks(sorted({cell.params["batch_size"] for cell in shapes}))
    for axes in (sweep, scatter):
        axes.grid()
        axes.legend(loc="lower right")
    return figure


def _speedup(cell: Cell) -> float:
    """In rows a second, over one rank in the same job."""
    rows = cell.params["ranks"] if cell.params["mode"] == "weak" else 1
    return float(rows * cell.notes["one_rank"] / cell.value("overall"))


def _scaling_chart(cells: list[Cell], fit: Fit | None) -> Figure:
    (figure, panels), mnist = new_figure(3.2, 1, 2), EXPERIMENTS["mnist"]
    for axes, mode in zip(panels, ("strong", "weak"), strict=True):
        axes.plot(NODES, NODES, color=GREY, linewidth=0.6, label="ideal")
        for label, (bits, latency, colour) in LINKS.items() if fit else ():
            assert fit
            batches = mnist.batch_size / (NODES if mode == "strong" else np.ones(len(NODES)))
            steps = [
                fit.model.step(mnist.sizes, b, int(n), bits, latency)
                for b, n in zip(batches, NODES, strict=True)
            ]
            rates = batches * NODES / steps
            axes.plot(NODES, rates / rates[0], "--", color=colour, label=f"prediction: {label}")
        points = sorted((c.params["ranks"], _speedup(c)) for c in cells if c.params["mode"] == mode)
        axes.plot(
            [p[0] for p in points], [p[1] for p in points], "o-", color=BLUE, label="measured"
        )
        axes.set(xlabel="Ranks (measured) or nodes (predicted)", ylabel="Speedup in rows a second")
        axes.set_title(f"{mode.capitalize()} scaling, {cells[0].machine[:24]}")
        plain_log(axes, "x", 2)
        plain_log(axes, "y", 2)
        axes.grid()
        axes.legend(loc="upper left")
    return figure


def complexity(latest: Latest) -> Iterator[Section]:
    fits, rows = _fits(latest), []
    for (machine, device), fit in fits.items():
        misses = [abs(fit.model.predict(cell) / cell.value("overall") - 1) for cell in fit.unseen]
        costs = "; ".join(number(cost, 3) for cost in fit.model.costs)
        rows.append(
            [
                machine,
                device,
                costs,
                len(misses),
                f"{np.median(misses):.1%}",
                f"{max(misses):.1%}",
                fit.fitted[0].source,
            ]
        )
    text = (
        "Seconds = (a × operations + b × weights × steps + c × units × rows + d × steps) ÷ the "
        "GEMM rate taken beside that shape, in float32. It is fitted on half of a sweep over width "
        "and batch size, and tested on the other half and on the paper's two networks."
    )
    columns = [
        "Machine",
        "Device",
        "a; b; c; d",
        "Unseen shapes",
        "Median miss",
        "Worst miss",
        "Run",
    ]
    figures = {"cost_model": _model_chart(next(iter(fits.values())))} if fits else {}
    yield Section("Complexity: a cost model", text, columns, rows, figures)

    rows = [
        [c.machine, c.params["threads"], *(written(c.rows.get(p), True) for p in PHASES), c.source]
        for c in latest.measured("complexity.Threads")
    ]
    text = "Seconds for two float32 steps of MNIST's network with the exact gradient."
    yield Section("Threads", text, ["Machine", "Threads", *PHASES.values(), "Run"], rows)

    rows = [
        [
            c.machine,
            f"{c.notes['rows']:,}",
            written(c.rows.get("seconds")),
            written(c.rows.get("bytes"), scale=2**-20),
            c.source,
        ]
        for c in latest.measured("complexity.Streaming")
    ]
    text = (
        "An epoch of each RBM, an epoch of fine-tuning and encoding, from a memory-mapped file. "
        "Memory is the whole process's peak, without the file's pages."
    )
    yield Section(
        "Data larger than memory", text, ["Machine", "Rows", "Seconds", "MiB", "Run"], rows
    )

    cells = [cell for cell in latest.measured("complexity.Scaling") if cell.value("overall") > 0]
    series = ("fp", "bp", "wu", "communication", "overall")
    rows = [
        [
            c.machine,
            ", ".join(map(str, c.params.values())),
            c.notes["hosts"],
            *(written(c.rows.get(s)) for s in series),
            f"{_speedup(c):.2f}×",
            c.source,
        ]
        for c in cells
    ]
    figures = {}
    if cells:
        first = (cells[0].machine, cells[0].params["device"])
        shown = [cell for cell in cells if (cell.machine, cell.params["device"]) == first]
        figures["scaling"] = _scaling_chart(shown, fits.get(first))
    text = (
        "Seconds for ten float32 steps on MNIST with single-threaded ranks, and the speedup over "
        "one rank in the same job. Strong scaling shares a batch of 1000; weak scaling gives each "
        "rank 1000. The dashed lines are a prediction, not a measurement: the cost model for whole "
        "nodes like this machine, plus a ring reduction that overlaps nothing."
    )
    columns = [
        "Machine",
        "Mode, ranks, device",
        "Hosts",
        "FP",
        "BP",
        "WU",
        "Communication",
        "Overall",
        "Speedup",
        "Run",
    ]
    yield Section("Several ranks", text, columns, rows, figures)
