"""These sections show where an epoch's time goes, and the rest of the default run."""

import math

import numpy as np
from matplotlib.figure import Figure

from ..core.network import operations
from ..data.paper import EXPERIMENTS
from ..data.published import HARDWARE, TABLES
from . import tables, wording
from .drawing import BLUE, GREEN, MAX_SYSTEMS, ORANGE, label_bars, new_figure
from .latest import Latest, Outcome
from .section import Field, Section, TableRow
from .wording import IN_A_SENTENCE, MIB, NAMES, PHASES, duration, listed, plain, sentence

OTHER_WORK = {  # Each benchmark has a phrase for its work, and the series that times it.
    "paper.Rbm": ("an epoch of pre-training", "overall"),
    "paper.DefaultRecipe": ("a hundred steps of Adam", "overall"),
    "paper.Encode": ("encoding", "seconds"),
}


def _bars(latest: Latest, network: str) -> list[tables.Line]:
    return [
        line
        for line in tables.lines(latest, network)
        if line.platform != "Speedup"
        and not math.isnan(sum(line.values))
        and line.system in (None, *latest.systems[:MAX_SYSTEMS])
    ]


def _chart(network: str, bars: list[tables.Line]) -> Figure:
    labels = [", ".join([line.source, line.platform, *line.remarks]) for line in bars]
    figure, axes = new_figure(0.9 + 0.5 * len(bars), TABLES[network].title)
    seconds = np.array([line.values[:3] for line in bars])
    for i, (name, colour) in enumerate({"FP": BLUE, "BP": ORANGE, "WU": GREEN}.items()):
        left = seconds[:, :i].sum(axis=1)
        drawn = axes.barh(range(len(bars)), seconds[:, i], 0.3, left, color=colour, label=name)
    axes.bar_label(drawn, [duration(line.overall) for line in bars], padding=3)
    label_bars(axes, labels)
    axes.set(xlim=(0, 1.22 * seconds.sum(axis=1).max()), xlabel="Seconds an epoch, float64")
    figure.legend(loc="outside lower center", ncols=3, handlelength=1)
    return figure


def _rate(outcome: Outcome, series: str) -> Field:
    row = outcome.rows.get(series)
    return plain(math.nan if row is None else row.gflops, 3)


def _paper_rates(network: str, device: str) -> TableRow:
    """Compute the paper's rates, as our counts of the operations divided by its times."""
    experiment = EXPERIMENTS[network]
    counts = operations(experiment.sizes, "decoder")
    setting = f"{TABLES[network].title}, {device}, float64, {NAMES['decoder']}"
    row: TableRow = {"Machine": Field("The paper", "paper"), "Setting": setting}
    for phase, seconds in zip(PHASES, TABLES[network].rows[device], strict=True):
        row[f"{PHASES[phase]} (GFLOPS)"] = plain(counts[phase] * experiment.rows / seconds / 1e9, 3)
    return row | {"Epoch (s)": plain(seconds)}


def phases(latest: Latest) -> Section:
    epochs = latest.measured("paper.Epoch")
    networks = [network for network in TABLES if latest.measured("paper.Epoch", network=network)]
    rows = [_paper_rates(network, device) for network in networks for device in HARDWARE]
    for epoch in epochs:
        row: TableRow = {"Setting": epoch.setting}
        row |= {f"{name} (GFLOPS)": _rate(epoch, phase) for phase, name in PHASES.items()}
        row["Epoch (s)"] = epoch.shown("overall")
        row["Share of peak"] = wording.share(epoch.rows.get("overall"))
        for name, note in (("Peak", "peak"), ("GEMM", "ceiling")):
            row[f"{name} (GFLOPS)"] = plain(epoch.notes.get(note, math.nan) / 1e9, 3)
        rows.append(epoch.row(row))
    text = (
        "The peak is the rate of a loop of bare multiply-adds, and the GEMM rate is that of the "
        "matrix library on a large square product. Both were timed between the epochs of the same "
        "row. The paper's rates are our counts of the operations, divided by its times. The "
        "paper's update has only the decoder's part of the gradient, and the "
        "exact gradient adds the encoder's. An unfolded network shares no weights."
    )
    if any(epoch.params.get("launch") == "fused" for epoch in epochs):
        text += f" {wording.SKIPPING}"
    section = Section("phases", "Where the time goes", "", text, rows if epochs else [])
    section.lead = (
        f"The table has the rate of each phase in {wording.counted(len(epochs), 'setting')}."
    )
    for network in reversed(TABLES):
        bars = _bars(latest, network)
        for line in [line for line in bars if line.system][:1]:
            assert line.system
            section.figures = {f"phases-{network}": _chart(network, bars)} | section.figures
            fp, bp, wu = np.divide(line.values[:3], sum(line.values[:3]))
            section.lead = sentence(
                f"on {IN_A_SENTENCE[network]}, {line.system.device(line.platform.lower())} spends "
                f"{fp:.0%} of an epoch in FP, {bp:.0%} in BP and {wu:.0%} in WU"
            )
    return section


def other_work(latest: Latest) -> Section:
    rows = []
    best: dict[str, Outcome] = {}
    for benchmark, (work, series) in OTHER_WORK.items():
        for outcome in latest.measured(benchmark):
            row: TableRow = {"Work": work[0].upper() + work[1:]}
            row |= {"Setting": outcome.setting, "Rows": wording.whole(outcome.notes.get("rows"))}
            row |= {"Time (s)": outcome.shown(series), "Rate (GFLOPS)": _rate(outcome, series)}
            row["Share of peak"] = wording.share(outcome.rows.get(series))
            rows.append(outcome.row(row))
            if outcome.system is next(iter(best.values()), outcome).system:
                best[benchmark] = min(
                    best.get(benchmark, outcome), outcome, key=lambda o: o.value(series)
                )
    times = [
        f"{duration(outcome.value(OTHER_WORK[benchmark][1]))} for {OTHER_WORK[benchmark][0]}"
        for benchmark, outcome in best.items()
    ]
    lead = ""
    for outcome in list(best.values())[:1]:
        lead = sentence(f"at best, {outcome.system.in_a_sentence} takes {listed(times)}")
    inputs, hidden, *_, codes = EXPERIMENTS["mnist"].sizes
    text = (
        f"All of these run on MNIST. Pre-training fits the first layer alone, as a {inputs} × "
        f"{hidden} restricted Boltzmann machine (RBM). Adam is foldeddbn's default optimizer, and "
        f"runs here in float32. Encoding turns each image into its {codes} codes."
    )
    return Section("other-work", "Pre-training, Adam and encoding", lead, text, rows)


def memory(latest: Latest) -> Section:
    runs = latest.measured("paper.Memory")
    rows = []
    for run in runs:
        row: TableRow = {"Setting": run.setting, "Memory (MiB)": run.shown("bytes", per=MIB)}
        if needed := run.notes.get("needed"):
            row["Ratio"] = Field(f"{run.value('bytes') / needed:.2f}×", run.value("bytes") / needed)
        rows.append(run.row(row))
    lead = ""
    if own := [run.value("bytes") / MIB for run in runs if run.system is runs[0].system]:
        held = wording.between(own, ".0f")
        lead = sentence(f"on {runs[0].system.in_a_sentence}, fine-tuning holds {held} MiB")
    text = "The ratio is the peak memory over what the data, the weights and the buffers need."
    return Section("memory", "Memory", lead, text, rows)
