"""Sections on where an epoch's time goes, and on the rest of the default run."""

import math

import numpy as np
from matplotlib.figure import Figure

from ..core.network import operations
from ..data.paper import EXPERIMENTS
from ..data.published import HARDWARE, TABLES
from . import tables
from .drawing import BLUE, GREEN, MAX_SYSTEMS, ORANGE, label_bars, new_figure
from .latest import Latest, Outcome
from .section import Section
from .wording import MIB, NAMES, PHASES, number, share

OTHER_WORK = {  # benchmark: what it times, and in which series
    "paper.Rbm": ("An epoch of pre-training", "overall"),
    "paper.DefaultRecipe": ("100 steps of Adam", "overall"),
    "paper.Encode": ("Encoding", "seconds"),
}


def _chart(latest: Latest, network: str) -> Figure:
    lines = tables.lines(latest, network, latest.systems[:MAX_SYSTEMS])
    bars = [x for x in lines if x.platform != "Speedup" and not math.isnan(sum(x.values))]
    labels = [", ".join([x.source, x.platform, *x.flags]) for x in bars]
    figure, axes = new_figure(0.9 + 0.5 * len(bars), TABLES[network].title)
    seconds = np.array([x.values[:3] for x in bars])
    for i, (name, colour) in enumerate({"FP": BLUE, "BP": ORANGE, "WU": GREEN}.items()):
        left = seconds[:, :i].sum(axis=1)
        drawn = axes.barh(range(len(bars)), seconds[:, i], 0.3, left, color=colour, label=name)
    axes.bar_label(drawn, [f"{number(x.values[3], 3)} s" for x in bars], padding=3)
    label_bars(axes, labels)
    axes.set(xlim=(0, 1.22 * seconds.sum(axis=1).max()), xlabel="Seconds an epoch, float64")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _rate(outcome: Outcome, series: str) -> str:
    row = outcome.rows.get(series)
    if row is None or math.isnan(row.gflops):
        return "" if outcome.value(series) > 0 else outcome.text(series)
    return f"{number(row.gflops, 3)}\n{share(row)}".strip()


def phases(latest: Latest) -> Section:
    rows = []
    for network, table in TABLES.items():
        experiment = EXPERIMENTS[network]
        counts = operations(experiment.sizes, "decoder")
        for device in HARDWARE:
            setting = f"{table.title}, {device}, float64, {NAMES['decoder']}"
            row = {"Machine": "paper", "Setting": setting}
            for phase, seconds in zip(PHASES, table.rows[device], strict=True):
                row[PHASES[phase]] = number(counts[phase] * experiment.rows / seconds / 1e9, 3)
            row |= {"GEMM rate": "", "Peak": "", "Seconds": number(seconds)}
            rows.append(row | {"Commit": "our GFLOPS from its times"})
    for epoch in latest.measured("paper.Epoch"):
        row = {"Setting": epoch.setting} | {PHASES[phase]: _rate(epoch, phase) for phase in PHASES}
        for name, note in (("GEMM rate", "ceiling"), ("Peak", "peak")):
            row[name] = number(epoch.notes[note] / 1e9, 3) if note in epoch.notes else ""
        rows.append(epoch.row(row | {"Seconds": epoch.text("overall", interval=True)}))
    text = (
        "GFLOPS in each phase and, beneath, its share of the peak: the rate of a loop of bare "
        "multiply-adds, timed between the same epochs. Where that was not measured, the share is "
        "of the GEMM rate, the matrix library's on a 2048 × 2048 product, which is no ceiling. "
        "The exact gradient adds the encoder's "
        "side to the one-sided update, and an unfolded network shares no weights. On a GPU, a "
        "graph replays a whole step, where plain launches make each call from Python."
    )
    figures = {f"phases-{network}": _chart(latest, network) for network in TABLES}
    return Section("phases", "Where the time goes", text, rows, figures)


def other_work(latest: Latest) -> Section:
    rows = []
    for benchmark, (work, series) in OTHER_WORK.items():
        for outcome in latest.measured(benchmark):
            row = {"Work": work, "Setting": outcome.setting, "Rows": outcome.notes.get("rows", "")}
            row |= {
                "Seconds": outcome.text(series, interval=True),
                "GFLOPS": _rate(outcome, series),
            }
            rows.append(outcome.row(row))
    text = (
        "All on MNIST. Pre-training fits the first layer alone, as a 784 × 1000 restricted "
        "Boltzmann machine (RBM). Adam is foldeddbn's default optimizer, here in "
        "float32. Encoding turns each image into its 30 codes. Beneath the GFLOPS is their share "
        "of the peak or the GEMM rate."
    )
    return Section("other-work", "Pre-training, Adam and encoding", text, rows)


def memory(latest: Latest) -> Section:
    rows = []
    for outcome in latest.measured("paper.Memory"):
        needed = outcome.notes.get("needed")
        row = {"Setting": outcome.setting, "MiB": outcome.text("bytes", unit=MIB)}
        row["Over need"] = f"{outcome.value('bytes') / needed:.2f}×" if needed else ""
        rows.append(outcome.row(row))
    text = "The peak memory of fine-tuning, and its ratio to what data, weights and buffers need."
    return Section("memory", "Memory", text, rows)
