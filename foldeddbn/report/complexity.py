"""These sections show how the cost grows with the shape, the threads, the rows and the ranks."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..data.paper import EXPERIMENTS
from . import wording
from .cost_model import CostModel
from .drawing import BLUE, GREY, new_figure, plain_log
from .latest import Latest, Outcome
from .section import Field, Section, TableRow
from .wording import MIB, NAMES, PHASES, counted, launched, percentage, sentence

LEAST_SHAPES = 10


def _timed(latest: Latest, *where: Any, **params: Any) -> list[Outcome]:
    """Return the outcomes that have both an overall time and the notes that explain it."""
    return [
        e for e in latest.all(*where, **params) if e.value("overall") > 0 and "flops" in e.notes
    ]


def _shapes_chart(model: CostModel) -> Figure:
    figure, axes = new_figure(2.9, model.sweep[0].system.name)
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


def _models(latest: Latest) -> Iterator[CostModel]:
    for system, device in product(latest.systems, ("cpu", "gpu")):
        sweep = _timed(latest, "complexity.Shape", system, device=device)
        if len(sweep) >= LEAST_SHAPES:
            alike = {"launch": launched(sweep[0].rows["overall"]), "precision": "float32"}
            epochs = _timed(latest, "paper.Epoch", system, device=device, **alike)
            yield CostModel(sweep, [epoch for epoch in epochs if epoch.commit == sweep[0].commit])


def cost_models(latest: Latest) -> Section:
    text = (
        "The model predicts an epoch's seconds as (a × operations + b × weights × steps + c × "
        "units × rows + d × steps) ÷ the GEMM rate, which is the matrix library's rate in float32 "
        "during that epoch's run. It is fitted on half of a sweep over width and batch size, and "
        "tested on the other half and on the paper's two networks. A gap is how far a prediction "
        "lies from the measurement."
    )
    section = Section("cost-model", "A cost model", "", text, [])
    for model in _models(latest):
        first = model.sweep[0]
        gaps = [abs(model.predict(epoch) / epoch.value("overall") - 1) for epoch in model.unseen]
        row: TableRow = {"Device": NAMES[first.params["device"]]}
        row |= {
            name: wording.plain(cost, 3) for name, cost in zip("abcd", model.costs, strict=True)
        }
        row["Unseen shapes"] = wording.whole(len(gaps))
        row["Median gap"] = percentage(float(np.median(gaps)), ".1%")
        section.rows.append(first.row(row | {"Worst gap": percentage(max(gaps), ".1%")}))
        if not section.lead:
            section.figures = {"shapes": _shapes_chart(model), "cost-model": _model_chart(model)}
            section.lead = (
                f"On {first.system.in_a_sentence}, four costs predict an epoch of an unseen shape "
                f"with a median gap of {np.median(gaps):.1%}."
            )
    return section


def _ends(runs: list[Outcome], axis: str) -> tuple[Outcome, Outcome]:
    """Return the first system's runs with the least and the greatest value on this axis."""
    own = sorted((r for r in runs if r.system is runs[0].system), key=lambda r: r.params[axis])
    return own[0], own[-1]


def threads(latest: Latest) -> Section:
    runs = latest.measured("complexity.Threads")
    rows = []
    for run in runs:
        times = {f"{name} (s)": run.shown(phase) for phase, name in PHASES.items()}
        rows.append(run.row({"Threads": wording.whole(run.params["threads"]), **times}))
    lead = ""
    if runs:
        least, most = _ends(runs, "threads")
        lead = sentence(
            f"on {most.system.in_a_sentence}, the speed with "
            f"{counted(most.params['threads'], 'thread')} is "
            f"{least.value('overall') / most.value('overall'):.2f} times that with "
            f"{least.params['threads']}"
        )
    text = "The work is fine-tuning MNIST's network in float32 with the exact gradient."
    if runs and "rows" in runs[0].notes:
        text += " A time is for {rows:,} rows in batches of {batch_size}.".format(**runs[0].notes)
    return Section("threads", "Threads", lead, text, rows)


def streaming(latest: Latest) -> Section:
    runs = latest.measured("complexity.Streaming")
    rows = []
    for run in runs:
        row: TableRow = {"Rows": wording.whole(run.notes.get("rows"))}
        row |= {"Time (s)": run.shown("seconds"), "Memory (MiB)": run.shown("bytes", per=MIB)}
        rows.append(run.row(row))
    lead = ""
    if runs:
        least, most = _ends(runs, "copies")
        time, memory = (most.value(name) / least.value(name) for name in ("seconds", "bytes"))
        lead = sentence(
            f"on {most.system.in_a_sentence}, {most.params['copies'] // least.params['copies']} "
            f"times the rows take {time:.1f} times as long, and {memory:.2f} times the memory"
        )
    text = (
        "The work is an epoch of each RBM, an epoch of fine-tuning and encoding, from a "
        "memory-mapped file. The memory is the whole process's peak, without the file's pages."
    )
    return Section("streaming", "Data larger than memory", lead, text, rows)


def _speedup(job: Outcome) -> float:
    """Return the job's rows a second, divided by those of one rank in the same job."""
    batches = job.params["ranks"] if job.params["mode"] == "weak" else 1
    return float(batches * job.notes["one_rank"] / job.value("overall"))


def ranks(latest: Latest) -> Section:
    jobs = _timed(latest, "complexity.Scaling")
    rows = []
    for job in jobs:
        row: TableRow = {"Batch": NAMES[job.params["mode"]], "Device": NAMES[job.params["device"]]}
        row["Ranks"] = wording.whole(job.params["ranks"])
        row["Hosts"] = wording.whole(job.notes["hosts"])
        for name in ("FP", "BP", "WU", "Communication", "Overall"):
            row[f"{name} (s)"] = job.shown(name.lower())
        rows.append(job.row(row | {"Speedup": Field(f"{_speedup(job):.2f}×", _speedup(job))}))
    lead = ""
    if jobs:
        _, most = _ends(jobs, "ranks")
        lead = sentence(
            f"on {most.system.in_a_sentence}, the speed with "
            f"{counted(most.params['ranks'], 'rank')} and {NAMES[most.params['mode']]} is "
            f"{_speedup(most):.2f} times that of one"
        )
    text = (
        "Single-threaded processes, called ranks, share a fixed number of float32 steps on MNIST. "
        f"A batch has {EXPERIMENTS['mnist'].batch_size} rows. The speedup is the rows trained in a "
        "second, over those of one rank in the same job."
    )
    return Section("ranks", "Several processes", lead, text, rows)
