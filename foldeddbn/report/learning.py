"""Sections on what training achieves."""

import base64
import math
from textwrap import fill

import numpy as np
from matplotlib.figure import Figure

from ..data.published import MNIST_FINAL_ERROR, TABLES
from .drawing import COLOURS, new_figure
from .latest import Latest, Outcome
from .section import Section
from .wording import MIB, NAMES, number

VARIANTS = {
    "unfolded": "Unfolded",
    "decoder": f"Folded, {NAMES['decoder']}",
    "exact": f"Folded, {NAMES['exact']}",
    "pca": "PCA",
}
IMAGES = {"mnist": "MNIST's test digits", "olivetti": "Rotated crops of the Olivetti test faces"}
COLLAPSED = 3  # times PCA's error


def _curves(network: str, runs: list[Outcome]) -> Figure:
    runs = runs[: len(COLOURS)]
    figure, axes = new_figure(2.6 + 0.2 * len(runs), TABLES[network].title)
    for colour, run in zip(COLOURS, runs, strict=False):
        label = fill(f"{run.system}, {run.params['precision']}", 44)
        axes.plot([run.value("before"), *run.notes["curve"]], color=colour, label=label)
    errors = list(TABLES[network].errors.values())
    crop = ", on another crop" if network == "olivetti" else ""
    axes.plot([0, 200], errors, "kD", label=f"The paper's start and end{crop}")
    axes.set(xlabel="Epoch of fine-tuning", ylabel="Training error", ylim=(0, None))
    axes.grid()
    figure.legend(loc="outside lower left")
    return figure


def _reconstructions(network: str, run: Outcome) -> Figure:
    title = f"{IMAGES[network]}, rebuilt from 30 codes: pre-trained (above) and fine-tuned"
    figure, axes = new_figure(1.15, title)
    pixels = np.frombuffer(base64.b64decode(run.notes["reconstructions"]), "u1")
    side = math.isqrt(len(pixels) // 20)
    mosaic = pixels.reshape(2, 10, side, side).transpose(0, 2, 1, 3).reshape(2 * side, -1)
    axes.imshow(mosaic, cmap="gray", vmin=0, vmax=255, interpolation="none")
    axes.set_axis_off()
    return figure


def replication(latest: Latest) -> Section:
    columns = {
        "Error before": "before",
        "Error after": "after",
        "Test error": "test",
        "Seconds": "seconds",
    }
    rows = []
    curves = {}
    pictures = {}
    for network in TABLES:
        runs = latest.measured("learning.Replicate", network=network)
        for run in runs:
            texts = {name: run.text(series) for name, series in columns.items()}
            seeds = (run.rows["before"].samples or ()) if "before" in run.rows else ()
            if len(seeds) > 1:
                texts["Error before"] = number(run.value("before"))
                texts["Error before"] += f"\nmedian of {', '.join(map(number, seeds))}"
            rows.append(run.row({"Setting": run.setting} | texts))
        if noted := [run for run in runs if "curve" in run.notes]:
            curves[f"learning-{network}"] = _curves(network, noted)
            pictures[f"reconstructions-{network}"] = _reconstructions(network, noted[0])
    text = (
        "The paper's recipe: ten epochs of pre-training for each layer, then 200 of fine-tuning by "
        "stochastic gradient descent (SGD) at a rate of 0.001. The faces are each turned by 1° to "
        "360°, cropped and reduced. MNIST is by Yann LeCun and Corinna Cortes, and the faces are "
        "from AT&T Laboratories Cambridge."
    )
    return Section("learning", "Learning, as in the paper", text, rows, curves | pictures)


def two_recipes(latest: Latest) -> Section:
    rows = []
    for race in latest.measured("rivals.Race"):
        as_in_paper = {"network": "mnist", "device": race.params["device"], "precision": "float64"}
        slow = latest.one("learning.Replicate", race.system, **as_in_paper)
        ratio = slow.value("seconds") / race.value("foldeddbn")
        if ratio > 0 and slow.commit == race.commit:
            reached = race.notes.get("errors", {}).get("foldeddbn")
            row = {"Device": NAMES[race.params["device"]]}
            row["Paper's recipe"] = f"{slow.text('seconds')}\nerror {slow.text('after')}"
            row["Short recipe"] = race.text("foldeddbn", interval=True)
            row["Short recipe"] += f"\nerror {number(float(np.median(reached)))}" if reached else ""
            rows.append(race.row(row | {"Ratio": f"{ratio:.0f}×"}))
    text = (
        f"Seconds from raw MNIST to about the paper's final error of {MNIST_FINAL_ERROR}. Both "
        "recipes run in foldeddbn, so this compares recipes and not libraries. The paper's is the "
        "one above, in float64 with batches of 1000. The short one pre-trains each layer for one "
        "epoch, then takes two of Adam at a rate of 0.01, with the exact gradient, batches of 75 "
        "and float32 or less. They were timed in separate runs."
    )
    return Section("recipes", "Two recipes to nearly the same error", text, rows)


def folding(latest: Latest) -> Section:
    rows = []
    for run in latest.measured("learning.Folding"):
        counts = run.notes.get("parameters")
        epochs = f", {run.notes['epochs']} epochs" if "epochs" in run.notes else ""
        for variant, name in VARIANTS.items():
            cost = {
                "Training": run.setting + epochs,
                "Seconds an epoch": run.text(f"{variant}_seconds", interval=True),
                "MiB": run.text(f"{variant}_bytes", unit=MIB),
            }
            row = {"Network": name} | (dict.fromkeys(cost, "") if variant == "pca" else cost)
            row["Parameters"] = counts[variant] if counts else ""
            row["Test error"] = run.text(f"{variant}_error")
            if run.value(f"{variant}_error") > COLLAPSED * run.value("pca_error"):
                row["Test error"] += "\ncollapsed"
            rows.append(run.row(row))
    text = (
        "MNIST in float32, beside principal component analysis (PCA) with 30 codes. All three "
        "networks start from one pre-training and take turns, epoch by epoch. SGD is the paper's "
        "recipe, cut short. MiB is what fine-tuning allocates. A run that ends above three times "
        "PCA's error has collapsed."
    )
    return Section("folding", "Folded against unfolded", text, rows)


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
    return Section("best", "The lowest test error", text, rows)
