"""Sections on how cost grows: with shape, threads, rows and ranks."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..data.paper import EXPERIMENTS
from .cost_model import CostModel
from .drawing import BLUE, GREEN, GREY, ORANGE, new_figure, plain_log
from .latest import Latest, Outcome
from .section import Section
from .wording import MIB, NAMES, PHASES, launched, number

LINKS = {"10 Gb/s, 30 µs": (10e9, 30e-6, ORANGE), "100 Gb/s, 2 µs": (100e9, 2e-6, GREEN)}
NODES = [2**i for i in range(7)]
LEAST_SHAPES = 10
Models = dict[tuple[str, str], CostModel]  # by system and device


def _timed(latest: Latest, *where: Any, **params: Any) -> list[Outcome]:
    """Those with a time, and the notes that it takes to read it."""
    return [
        e for e in latest.all(*where, **params) if e.value("overall") > 0 and "flops" in e.notes
    ]


def _shapes_chart(model: CostModel) -> Figure:
    figure, axes = new_figure(2.9, model.sweep[0].system)
    peaked = "peak" in model.sweep[0].notes
    column, whole = ("peak_share", "peak") if peaked else ("ceiling_share", "GEMM rate")
    for width in sorted({shape.params["width"] for shape in model.sweep}):
        rows = [shape.rows["overall"] for shape in model.sweep if shape.params["width"] == width]
        batches, shares = np.array(sorted((row.batch_size, getattr(row, column)) for row in rows)).T
        axes.plot(batches, 100 * shares, "o-", label=f"first layer of {width}")
    axes.set(xlabel="Batch size", ylabel=f"Share of the {whole}, %", ylim=(0, None))
    plain_log(axes, "x")
    axes.set_xticks(sorted({shape.params["batch_size"] for shape in model.sweep}))
    axes.grid()
    axes.legend(loc="lower right")
    return figure


def _model_chart(model: CostModel) -> Figure:
    figure, axes = new_figure(2.9, "The cost model")
    kinds = {"used to fit": (model.fitted, GREY), "not used to fit": (model.unseen, BLUE)}
    for label, (epochs, colour) in kinds.items():
        measured = [epoch.value("overall") for epoch in epochs]
        axes.plot(measured, list(map(model.predict, epochs)), "o", color=colour, label=label)
    limits = axes.dataLim.intervalx
    axes.plot(limits, limits, color="black", linewidth=0.6)
    axes.set(xlabel="Measured seconds", ylabel="Predicted seconds")
    plain_log(axes, "x")
    plain_log(axes, "y")
    axes.grid()
    axes.legend(loc="lower right")
    return figure


def _cost_models(models: Models) -> Section:
    rows = []
    for (_, device), model in models.items():
        gaps = [abs(model.predict(epoch) / epoch.value("overall") - 1) for epoch in model.unseen]
        row = {
            "Device": NAMES[device],
            "a; b; c; d": "; ".join(number(cost, 3) for cost in model.costs),
        }
        row |= {"Unseen shapes": str(len(gaps)), "Median gap": f"{np.median(gaps):.1%}"}
        rows.append(model.fitted[0].row(row | {"Worst gap": f"{max(gaps):.1%}"}))
    text = (
        "Seconds = (a × operations + b × weights × steps + c × units × rows + d × steps) ÷ the "
        "GEMM rate taken beside that shape, in float32. It is fitted on half of a sweep over width "
        "and batch size, and tested on the other half and on the paper's two networks. "
        "Gap is how far a prediction lies from the measurement."
    )
    figures = {}
    for model in list(models.values())[:1]:
        figures = {"shapes": _shapes_chart(model), "cost-model": _model_chart(model)}
    return Section("cost-model", "A cost model", text, rows, figures)


def _speedup(job: Outcome) -> float:
    """In rows a second, over one rank in the same job."""
    batches = job.params["ranks"] if job.params["mode"] == "weak" else 1
    return float(batches * job.notes["one_rank"] / job.value("overall"))


def _ranks_chart(jobs: list[Outcome], mode: str, model: CostModel | None) -> Figure:
    figure, axes = new_figure(3.0, f"{jobs[0].system}, {NAMES[mode]}")
    mnist = EXPERIMENTS["mnist"]
    axes.plot(NODES, NODES, color=GREY, linewidth=0.6, label="ideal")
    for label, (bits, latency, colour) in LINKS.items():
        if model:
            rates = []
            for nodes in NODES:
                batch = mnist.batch_size / (nodes if mode == "strong" else 1)
                rates.append(batch * nodes / model.step(mnist.sizes, batch, nodes, bits, latency))
            predicted = np.divide(rates, rates[0])
            axes.plot(NODES, predicted, "--", color=colour, label=f"predicted: {label}")
    points = {job.params["ranks"]: _speedup(job) for job in jobs if job.params["mode"] == mode}
    axes.plot(list(points), list(points.values()), "o-", color=BLUE, label="measured")
    axes.set(xlabel="Ranks (measured) or nodes (predicted)", ylabel="Speedup in rows a second")
    plain_log(axes, "x", 2)
    plain_log(axes, "y", 2)
    axes.grid()
    axes.legend(loc="upper left")
    return figure


def _ranks(latest: Latest, models: Models) -> Section:
    jobs = _timed(latest, "complexity.Scaling")
    rows = []
    for job in jobs:
        row = {"Batch": NAMES[job.params["mode"]], "Device": NAMES[job.params["device"]]}
        row |= {"Ranks": job.params["ranks"], "Hosts": job.notes["hosts"]}
        for name in ("FP", "BP", "WU", "Communication", "Overall"):
            row[name] = job.text(name.lower())
        rows.append(job.row(row | {"Speedup": f"{_speedup(job):.2f}×"}))
    figures = {}
    if jobs:
        system = jobs[0].system
        device = jobs[0].params["device"]
        shown = _timed(latest, "complexity.Scaling", system, device=device)
        for mode in ("strong", "weak"):
            figures[f"ranks-{mode}"] = _ranks_chart(shown, mode, models.get((system, device)))
    text = (
        "Seconds for ten float32 steps on MNIST, shared among single-threaded processes (ranks), "
        "and the speedup over one rank in the same job. A batch is 1000 rows. The dashed lines are "
        "a prediction, not a measurement: the cost model for whole nodes like this machine on two "
        "kinds of network, with no overlap of sums and arithmetic."
    )
    return Section("ranks", "Several processes", text, rows, figures)


def complexity(latest: Latest) -> Iterator[Section]:
    models = {}
    for system, device in product(latest.systems, ("cpu", "gpu")):
        sweep = _timed(latest, "complexity.Shape", system, device=device)
        alike = {"device": device, "precision": "float32"}
        if len(sweep) >= LEAST_SHAPES:
            launch = launched(sweep[0].rows["overall"]) or sweep[0].notes.get("mode", "plain")
            epochs = _timed(latest, "paper.Epoch", system, launch=launch, **alike)
            models[system, device] = CostModel(
                sweep, [e for e in epochs if e.commit == sweep[0].commit]
            )
    yield _cost_models(models)

    rows = []
    for run in latest.measured("complexity.Threads"):
        times = {name: run.text(phase, interval=True) for phase, name in PHASES.items()}
        rows.append(run.row({"Threads": run.setting} | times))
    text = "Seconds for two float32 steps of MNIST's network with the exact gradient."
    yield Section("threads", "Threads", text, rows)

    rows = []
    for run in latest.measured("complexity.Streaming"):
        costs = {"Seconds": run.text("seconds"), "MiB": run.text("bytes", unit=MIB)}
        rows.append(run.row({"Rows": run.notes.get("rows", "")} | costs))
    text = (
        "An epoch of each RBM, an epoch of fine-tuning and encoding, from a memory-mapped file. "
        "Memory is the whole process's peak, without the file's pages."
    )
    yield Section("streaming", "Data larger than memory", text, rows)
    yield _ranks(latest, models)
