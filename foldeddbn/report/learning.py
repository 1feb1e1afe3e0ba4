"""Sections on what training achieves."""

import base64
import math

import numpy as np
from matplotlib.figure import Figure

from .cells import NETWORKS, Cell, Latest, written
from .drawing import BLUE, MOST_MACHINES, RED, new_figure
from .section import Section


def _curves(runs: dict[str, list[Cell]]) -> Figure:
    figure, panels = new_figure(3.0, 1, len(runs))
    for axes, (network, cells) in zip(panels, runs.items(), strict=True):
        for i, cell in enumerate(cells[:MOST_MACHINES]):
            label = f"{cell.machine[:24]}, {cell.params['precision']}"
            axes.plot(
                [cell.value("before"), *cell.notes["curve"]],
                color=BLUE if i == 0 else None,
                label=label,
            )
        errors = list(NETWORKS[network]["errors"].values())
        crop = " (another crop)" * (network == "olivetti")
        axes.plot([0, 200], errors, "D", color=RED, label=f"paper's start and end{crop}")
        axes.set(title=NETWORKS[network]["title"], xlabel="Epoch", ylabel="Training error")
        axes.set_ylim(0, 1.25 * max(errors[0], *axes.get_ylim()))
        axes.grid()
        axes.legend(loc="upper right")
    return figure


def _reconstructions(runs: dict[str, list[Cell]]) -> Figure:
    figure, panels = new_figure(1.45 * len(runs), len(runs))
    for axes, (network, cells) in zip(panels, runs.items(), strict=True):
        pixels = np.frombuffer(base64.b64decode(cells[0].notes["reconstructions"]), "u1")
        side = math.isqrt(len(pixels) // 20)
        mosaic = pixels.reshape(2, 10, side, side).transpose(0, 2, 1, 3).reshape(2 * side, -1)
        axes.imshow(mosaic, cmap="gray", vmin=0, vmax=255, interpolation="none")
        axes.set(
            xticks=[], yticks=[side / 2, 1.5 * side], yticklabels=["pre-trained", "fine-tuned"]
        )
        axes.set_title(f"{NETWORKS[network]['title']}: ten test images rebuilt from 30 codes")
    return figure


def replication(latest: Latest) -> Section:
    cells = latest.measured("learning.Replicate")
    series = ("before", "after", "test", "seconds")
    rows = [
        [
            c.machine,
            ", ".join(c.params.values()),
            *(written(c.rows.get(s)) for s in series),
            c.source,
        ]
        for c in cells
    ]
    runs = {
        n: found
        for n in NETWORKS
        if (found := [c for c in cells if c.params["network"] == n and "curve" in c.notes])
    }
    figures = {"learning": _curves(runs), "reconstructions": _reconstructions(runs)} if runs else {}
    text = (
        "The paper's pre-training and 200 epochs. The error is the squared difference summed over "
        "pixels and averaged over images. MNIST is by Yann LeCun and Corinna Cortes, and the faces "
        "are from AT&T Laboratories Cambridge."
    )
    columns = ["Machine", "Setting", "Before", "After", "Test error", "Seconds", "Run"]
    return Section("Learning, as in the paper", text, columns, rows, figures)


def folding(latest: Latest) -> Section:
    names = {
        "unfolded": "Unfolded",
        "decoder": "Folded, paper's update",
        "exact": "Folded, exact gradient",
        "pca": "PCA, 30 components",
    }
    rows = []
    for cell in latest.measured("learning.Folding"):
        training = f"{cell.params['optimizer']}, {cell.notes['epochs']} epochs"
        for update, name in names.items():
            seconds = written(cell.rows.get(f"{update}_seconds"), interval=True)
            memory = written(cell.rows.get(f"{update}_bytes"), scale=2**-20)
            cost = ["", "", ""] if update == "pca" else [training, seconds, memory]
            error = written(cell.rows.get(f"{update}_error"))
            rows.append(
                [
                    name,
                    *cost,
                    f"{cell.notes['parameters'][update]:,}",
                    error,
                    cell.machine,
                    cell.source,
                ]
            )
    text = (
        "MNIST in float32. All three start from one pre-training and take turns, epoch by epoch. "
        "sgd is the paper's recipe, cut short, and adam is the default recipe. Memory is what "
        "fine-tuning allocates."
    )
    columns = [
        "Network",
        "Training",
        "Seconds an epoch",
        "MiB",
        "Parameters",
        "Test error",
        "Machine",
        "Run",
    ]
    return Section("Folded against unfolded", text, columns, rows)


def best(latest: Latest) -> Section:
    cells = latest.measured("learning.Best")
    rows = [
        [
            c.machine,
            c.hardware,
            written(c.rows.get("error")),
            written(c.rows.get("seconds")),
            c.source,
        ]
        for c in cells
    ]
    text = (
        "The folded 784-1000-500-250-30 network, trained with Adam on MNIST's training images and "
        "slightly warped copies of them. Hinton and Salakhutdinov report 3.00 with twice the "
        "weights and no warped copies."
    )
    return Section(
        "The lowest test error", text, ["Machine", "Hardware", "Test error", "Seconds", "Run"], rows
    )
