"""Sections on the rivals, and the chart of ratios that heads the README."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from matplotlib.figure import Figure

from .cells import NETWORKS, Cell, Latest, has_value, provenance, written
from .drawing import BLUE, RED, new_figure, plain_log
from .section import Section

NAMES = {
    "foldeddbn": "foldeddbn",
    "numpy": "NumPy",
    "torch": "PyTorch",
    "torch_compile": "torch.compile",
    "jax": "JAX",
    "sklearn": "scikit-learn",
}
CONTESTS = {
    "rivals.EpochContest": "epoch",
    "rivals.RbmContest": "RBM epoch",
    "rivals.GemmContest": "product",
}


class Ratio(NamedTuple):
    work: str
    rival: str
    value: float  # the rival's time over ours
    target: float
    remark: str
    source: str


def _work(cell: Cell) -> str:
    p = cell.params
    subject = (
        NETWORKS[p["network"]]["title"] if "network" in p else f"n = {p['n']}" if "n" in p else ""
    )
    return f"{subject} {CONTESTS[cell.benchmark]}, {p['device'].upper()} {p['precision']}".strip()


def _target(cell: Cell) -> float:
    if cell.params["device"] == "cpu":
        return 2 if "network" in cell.params else 1.5
    return 0.97 if "n" in cell.params else 1.3 if cell.params.get("network") == "mnist" else 2


def _ratios(latest: Latest, machine: str) -> Iterator[Ratio]:
    for cell in (cell for contest in CONTESTS for cell in latest.measured(contest, machine)):
        own = cell.value("foldeddbn")
        peers = [
            name for name in NAMES if name not in ("foldeddbn", "sklearn") and cell.value(name) > 0
        ]
        if own > 0 and peers:
            best, share = (
                min(peers, key=cell.value),
                f"{cell.rows['foldeddbn'].ceiling_share:.0%} of the GEMM rate",
            )
            yield Ratio(
                _work(cell), NAMES[best], cell.value(best) / own, _target(cell), share, cell.source
            )
        if (ratio := cell.value("sklearn") / own) > 0:
            yield Ratio(_work(cell), NAMES["sklearn"], ratio, 2.5, "", cell.source)
    for cell in latest.measured("rivals.Race", machine):
        own, device = cell.value("foldeddbn"), cell.params["device"]
        work = f"MNIST to error 5.0891, {device.upper()} {cell.notes['own'].split()[1]}"
        if (ratio := cell.value("peer") / own) > 0:
            name, precision = cell.notes["peer"].split()
            yield Ratio(work, f"{NAMES[name]}, {precision}", ratio, 2, "", cell.source)
        slow = latest.one(
            "learning.Replicate", machine, network="mnist", device=device, precision="float64"
        )
        if (ratio := slow.value("seconds") / own) > 0:
            source = provenance([slow.rows["seconds"], cell.rows["foldeddbn"]])
            yield Ratio(work, "the paper's recipe", ratio, 50, "from two runs", source)


def _chart(machine: str, ratios: list[Ratio]) -> Figure:
    figure, (axes,) = new_figure(1.0 + 0.36 * len(ratios))
    places, values = range(len(ratios)), [ratio.value for ratio in ratios]
    colours = [BLUE if value >= 1 else RED for value in values]
    axes.barh(places, [value - 1 for value in values], 0.6, left=1, color=colours)
    axes.plot(
        [ratio.target for ratio in ratios],
        places,
        "|",
        color="black",
        markersize=14,
        label="target",
    )
    labels = [f"{ratio.value:.2f}×\n{ratio.remark}".strip() for ratio in ratios]
    values_side = axes.secondary_yaxis("right")
    values_side.set_yticks(places, labels, fontsize=8)
    values_side.tick_params(length=0)
    values_side.spines["right"].set_visible(False)
    plain_log(axes, "x", 2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlim(min(0.7, 0.85 * min(values)), 1.3 * max(4, *values, *(r.target for r in ratios)))
    axes.grid(axis="x")
    axes.set_yticks(
        places, [f"{ratio.work}\nagainst {ratio.rival}" for ratio in ratios], fontsize=8
    )
    axes.set(
        xlabel="The rival's time over ours (below 1 is a loss; a black mark is the target)",
        title=machine,
    )
    axes.invert_yaxis()
    return figure


def peers(latest: Latest) -> Iterator[Section]:
    ratios = {m: found for m in latest.machines if (found := list(_ratios(latest, m)))}
    rows = [
        [r.work, r.rival, f"{r.value:.2f}×", f"{r.target:g}×", r.remark, machine, r.source]
        for machine, found in ratios.items()
        for r in found
    ]
    figures = {"peers": _chart(*next(iter(ratios.items())))} if ratios else {}
    text = (
        "Against the fastest peer in each contest, as ratios of medians in one run. A CPU epoch "
        "also meets its target at 90% of the GEMM rate. The chart shows the newest machine."
    )
    columns = ["Work", "Rival", "Ratio", "Target", "", "Machine", "Run"]
    yield Section("Beside the peers", text, columns, rows, figures)
    times = []
    for cell in (cell for contest in CONTESTS for cell in latest.measured(contest)):
        set_up = cell.notes.get("set_up", {})
        seconds = [
            written(cell.rows.get(name), True)
            + f"\n+{set_up.get(name, math.nan):.1f} set-up" * has_value(cell.rows.get(name))
            for name in NAMES
        ]
        times.append([_work(cell), f"{cell.notes.get('rows', 0):,}", *seconds, cell.machine])
    for cell in latest.measured("rivals.Race"):
        runners = {"foldeddbn": "foldeddbn", cell.notes["peer"].split()[0]: "peer"}
        seconds = [
            written(cell.rows.get(runners[name]), True) if name in runners else "" for name in NAMES
        ]
        times.append(
            [
                f"MNIST to error 5.0891, {cell.params['device'].upper()}",
                "60,000",
                *seconds,
                cell.machine,
            ]
        )
    if times:
        text = (
            "Seconds for the rows stated. Set-up is compilation and checking, once, and less "
            "with a warm cache. scikit-learn uses persistent chains, so only its time compares."
        )
        yield Section("The peers' times", text, ["Work", "Rows", *NAMES.values(), "Machine"], times)
