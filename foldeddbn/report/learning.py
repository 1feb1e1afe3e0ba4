"""Sections on what training achieves."""

import base64
import math
from textwrap import fill

import numpy as np
from matplotlib.figure import Figure

from ..data.published import TABLES
from .drawing import BLUE, MAX_MACHINES, RED, new_figure
from .latest import Latest, Outcome
from .section import Section
from .wording import MIB

VARIANTS = {
    "unfolded": "Unfolded",
    "decoder": "Folded, paper's update",
    "exact": "Folded, exact gradient",
    "pca": "PCA, 30 components",
}


def _curves(by_network: dict[str, list[Outcome]]) -> Figure:
    figure, panels = new_figure(3.0, 1, len(by_network))
    for axes, (network, runs) in zip(panels, by_network.items(), strict=True):
        for i, run in enumerate(runs[:MAX_MACHINES]):
            label = f"{fill(run.system, 30)}, {run.params['precision']}"
            curve = [run.value("before"), *run.notes["curve"]]
            axes.plot(curve, color=BLUE if i == 0 else None, label=label)
        errors = list(TABLES[network].errors.values())
        crop = " (another crop)" if network == "olivetti" else ""
        axes.plot([0, 200], errors, "D", color=RED, label=f"paper's start and end{crop}")
        axes.set(title=TABLES[network].title, xlabel="Epoch", ylabel="Training error")
        axes.set_ylim(0, 1.25 * max(errors[0], *axes.get_ylim()))
        axes.grid()
        axes.legend(loc="upper right")
    return figure


def _reconstructions(by_network: dict[str, list[Outcome]]) -> Figure:
    figure, panels = new_figure(1.45 * len(by_network), len(by_network))
    for axes, (network, runs) in zip(panels, by_network.items(), strict=True):
        pixels = np.frombuffer(base64.b64decode(runs[0].notes["reconstructions"]), "u1")
        side = math.isqrt(len(pixels) // 20)
        mosaic = pixels.reshape(2, 10, side, side).transpose(0, 2, 1, 3).reshape(2 * side, -1)
        axes.imshow(mosaic, cmap="gray", vmin=0, vmax=255, interpolation="none")
        axes.set_xticks([])
        axes.set_yticks([side / 2, 1.5 * side], ["pre-trained", "fine-tuned"])
        axes.set_title(f"{TABLES[network].title}: ten test images rebuilt from 30 codes")
    return figure


def replication(latest: Latest) -> Section:
    columns = {"Before": "before", "After": "after", "Test error": "test", "Seconds": "seconds"}
    rows = []
    by_network: dict[str, list[Outcome]] = {}
    for network in TABLES:
        for run in latest.measured("learning.Replicate", network=network):
            texts = {name: run.text(series) for name, series in columns.items()}
            rows.append(run.row({"Setting": run.setting} | texts))
            if "curve" in run.notes:
                by_network.setdefault(network, []).append(run)
    figures = {}
    if by_network:
        figures = {"learning": _curves(by_network), "reconstructions": _reconstructions(by_network)}
    text = (
        "The paper's pre-training and 200 epochs. The error is the squared difference summed over "
        "pixels and averaged over images. MNIST is by Yann LeCun and Corinna Cortes, and the faces "
        "are from AT&T Laboratories Cambridge."
    )
    return Section("Learning, as in the paper", text, rows, figures)


def folding(latest: Latest) -> Section:
    rows = []
    for run in latest.measured("learning.Folding"):
        counts = run.notes.get("parameters")
        for variant, name in VARIANTS.items():
            cost = {
                "Training": f"{run.params['optimizer']}, {run.notes.get('epochs', '?')} epochs",
                "Seconds an epoch": run.text(f"{variant}_seconds", interval=True),
                "MiB": run.text(f"{variant}_bytes", unit=MIB),
            }
            row = {"Network": name} | (dict.fromkeys(cost, "") if variant == "pca" else cost)
            row["Parameters"] = f"{counts[variant]:,}" if counts else ""
            rows.append(run.row(row | {"Test error": run.text(f"{variant}_error")}))
    text = (
        "MNIST in float32. All three start from one pre-training and take turns, epoch by epoch. "
        "sgd is the paper's recipe, cut short, and adam is the default recipe. Memory is what "
        "fine-tuning allocates."
    )
    return Section("Folded against unfolded", text, rows)


def best(latest: Latest) -> Section:
    rows = []
    for run in latest.measured("learning.Best"):
        texts = {"Test error": run.text("error"), "Seconds": run.text("seconds")}
        rows.append(run.row({"Hardware": run.hardware} | texts))
    text = (
        "The folded 784-1000-500-250-30 network, trained with Adam on MNIST's training images and "
        "slightly warped copies of them. Hinton and Salakhutdinov report 3.00 with twice the "
        "weights and no warped copies."
    )
    return Section("The lowest test error", text, rows)
