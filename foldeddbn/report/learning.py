"""These sections show the errors that training reaches."""

import base64
import math
from dataclasses import replace
from textwrap import fill

import numpy as np
from matplotlib.figure import Figure

from ..core.rbm import Pretraining
from ..data import paper
from ..data.published import MNIST_FINAL_ERROR, TABLES
from ..errors import UserError
from . import wording
from .drawing import COLOURS, new_figure
from .latest import Latest, Outcome
from .section import Field, Section, TableRow
from .wording import IN_A_SENTENCE, MIB, NAMES, duration, listed, number, plain, sentence

VARIANTS = {
    "unfolded": "Unfolded",
    "decoder": f"Folded, {NAMES['decoder']}",
    "exact": f"Folded, {NAMES['exact']}",
    "pca": "PCA",
}
IMAGES = {"mnist": "MNIST's test digits", "olivetti": "Rotated crops of the Olivetti test faces"}
COLLAPSED = 3  # A run has collapsed if its error is over this many times PCA's.
MNIST = paper.EXPERIMENTS["mnist"]
PAPERS_RECIPE = paper.recipe(MNIST.batch_size)  # The faces differ only in the batch size.


def error_of(run: Outcome, series: str) -> float:
    """Return the first seed's error, because only its network goes on to be fine-tuned."""
    seeds = run.rows[series].samples if run.value(series) > 0 else None
    return float(seeds[0]) if seeds else run.value(series)


def _curves(latest: Latest, network: str, runs: list[Outcome]) -> Figure:
    runs = runs[: len(COLOURS)]
    figure, axes = new_figure(2.6 + 0.2 * len(runs), TABLES[network].title)
    names = (
        f"{run.system.name}, {NAMES[run.params['device']]}, {run.params['precision']}"
        for run in runs
    )
    labels = latest.marked(names, (run.commit for run in runs))
    for colour, run, label in zip(COLOURS, runs, labels, strict=False):
        curve = [error_of(run, "before"), *run.notes["curve"]]
        axes.plot(curve, color=colour, label=fill(label, 44))
    errors = list(TABLES[network].errors.values())
    crop = ", on another crop" if network == "olivetti" else ""
    axes.plot([0, PAPERS_RECIPE.epochs], errors, "kD", label=f"The paper's start and end{crop}")
    axes.set(xlabel="Epoch of fine-tuning", ylabel="Training error", ylim=(0, None))
    axes.grid()
    figure.legend(loc="outside lower left")
    return figure


def _reconstructions(network: str, run: Outcome) -> Figure | None:
    """Draw images above their reconstructions, if the data set is at hand.

    A result holds only the reconstructions, and not the originals.
    """
    try:
        originals = paper.examples(paper.load(network, "test"))
    except UserError:
        return None
    originals = originals if originals.dtype == "u1" else 255 * originals
    rebuilt = np.frombuffer(base64.b64decode(run.notes.get("reconstructions", "")), "u1")
    if rebuilt.size != 2 * originals.size:
        return None
    side = math.isqrt(originals.shape[1])
    images = np.concatenate([originals.ravel(), rebuilt]).reshape(3, -1, side, side)
    images = np.pad(images, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=255)
    codes = paper.EXPERIMENTS[network].sizes[-1]
    figure, axes = new_figure(1.2, f"{IMAGES[network]}, rebuilt from {codes} codes")
    axes.imshow(np.vstack([np.hstack(list(row)) for row in images]), "gray", vmin=0, vmax=255)
    axes.set_yticks(
        (side + 2) * np.array([0.5, 1.5, 2.5]), ["Original", "Pre-trained", "Fine-tuned"]
    )
    axes.set(xticks=[], frame_on=False)
    axes.tick_params(length=0)
    return figure


def replication(latest: Latest) -> Section:
    runs = [run for name in TABLES for run in latest.measured("learning.Replicate", network=name)]
    rows = []
    for run in runs:
        before = plain(error_of(run, "before"))
        if run.value("before") > 0 and (others := (run.rows["before"].samples or [])[1:]):
            before = replace(before, note=f"other seeds: {listed(map(number, others))}")
        row: TableRow = {"Setting": run.setting, "Error before": before}
        row |= {"Error after": run.shown("after"), "Test error": run.shown("test")}
        rows.append(run.row(row | {"Time (s)": run.shown("seconds")}))
    text = (
        f"The paper's recipe is {Pretraining.epochs} epochs of pre-training for each layer, and "
        f"then {PAPERS_RECIPE.epochs} epochs of fine-tuning by stochastic gradient descent (SGD) "
        f"at a learning rate of {PAPERS_RECIPE.learning_rate}. The faces are each turned by 1° to "
        "360°, cropped and reduced. MNIST is by Yann LeCun and Corinna Cortes, and the faces are "
        "from AT&T Laboratories Cambridge."
    )
    section = Section("learning", "Learning, as in the paper", "", text, rows)
    for run in runs[:1]:
        network = run.params["network"]
        ours = [error_of(run, moment) for moment in ("before", "after")]
        section.lead = (
            "On {}, the error on {} falls from {:.2f} to {:.2f}, and in the paper from {:.2f} to "
            "{:.2f}."
        ).format(
            run.system.in_a_sentence,
            IN_A_SENTENCE[network],
            *ours,
            *TABLES[network].errors.values(),
        )
    for network in TABLES:
        if noted := [r for r in runs if r.params["network"] == network and "curve" in r.notes]:
            section.figures[f"learning-{network}"] = _curves(latest, network, noted)
            if picture := _reconstructions(network, noted[0]):
                section.figures[f"reconstructions-{network}"] = picture
    return section


def two_recipes(latest: Latest) -> Section:
    rows = []
    lead = ""
    for found in latest.measured("rivals.Race"):
        as_in_paper = {"network": "mnist", "device": found.params["device"], "precision": "float64"}
        queries = ("learning.Replicate", as_in_paper), ("rivals.Race", found.params)
        slow, race = latest.pair(found.system, *queries)
        if slow.value("seconds") > 0 and race.value("foldeddbn") > 0:
            reached = race.notes.get("errors", {}).get("foldeddbn", [math.nan])
            row: TableRow = {"Device": NAMES[race.params["device"]]}
            row |= {"Paper's recipe (s)": slow.shown("seconds"), "Its error": slow.shown("after")}
            row["Short recipe (s)"] = race.shown("foldeddbn")
            rows.append(race.row(row | {"Error reached": plain(float(np.median(reached)))}))
            lead = lead or sentence(
                f"on {race.system.in_a_sentence}, a short recipe reaches the paper's error in "
                f"{duration(race.value('foldeddbn'))}, where the paper's recipe takes "
                f"{duration(slow.value('seconds'))}"
            )
    text = (
        f"These are the times from raw MNIST to about the paper's final error of "
        f"{MNIST_FINAL_ERROR}. Both recipes run in foldeddbn, so this compares recipes and not "
        f"libraries. The paper's recipe runs in float64 with batches of {MNIST.batch_size}. The "
        "short recipe, which benchmarks/peers/race.py defines, pre-trains briefly and then "
        "fine-tunes with Adam and the exact gradient, in small batches and in float32 or bfloat16. "
        "The two were timed in separate runs."
    )
    return Section("recipes", "Two recipes to nearly the same error", lead, text, rows)


def folding(latest: Latest) -> Section:
    rows = []
    lead = ""
    runs = latest.measured("learning.Folding")
    for run in runs:
        epochs = f", {run.notes['epochs']} epochs" if "epochs" in run.notes else ""
        for variant, name in VARIANTS.items():
            row: TableRow = {"Network": name}
            row["Training"] = "" if variant == "pca" else run.setting + epochs
            row["Epoch (s)"] = run.shown(f"{variant}_seconds")
            row["Memory (MiB)"] = run.shown(f"{variant}_bytes", per=MIB)
            row["Parameters"] = wording.whole(run.notes.get("parameters", {}).get(variant))
            error = run.shown(f"{variant}_error")
            collapsed = run.value(f"{variant}_error") > COLLAPSED * run.value("pca_error")
            row["Test error"] = Field(error.text, error.data, "collapsed") if collapsed else error
            rows.append(run.row(row))
        if run.system is runs[0].system:
            folded = min(run.value("decoder_error"), run.value("exact_error"))
            lead = (
                f"With {run.setting} on {run.system.in_a_sentence}, the better folded network has "
                f"a test error of {folded:.2f}, and the unfolded one, with twice the weights, "
                f"{run.value('unfolded_error'):.2f}."
            )
    text = (
        "The networks are trained on MNIST in float32, and shown beside principal component "
        f"analysis (PCA) with {MNIST.sizes[-1]} codes. All three start from one pre-training and "
        "take turns, epoch by epoch. The rows with SGD follow the paper's recipe for fewer epochs. "
        "The memory is what fine-tuning allocates. A run is marked as collapsed if its error ends "
        f"above {COLLAPSED} times PCA's."
    )
    return Section("folding", "Folded against unfolded", lead, text, rows)


def best(latest: Latest) -> Section:
    rows = []
    lead = ""
    for run in latest.measured("learning.Best"):
        # Version 1 of the benchmark noted no precision, and always ran in float32.
        precision = run.notes.get("precision", "float32" if run.notes else "an unknown precision")
        row: TableRow = {"Device": run.setting, "Precision": precision}
        row |= {"Test error": run.shown("error"), "Time (s)": run.shown("seconds")}
        rows.append(run.row(row))
        lead = lead or (
            f"On {run.system.in_a_sentence}, our best recipe reaches a test error of "
            f"{run.value('error'):.2f} on MNIST, after training in {precision}."
        )
    text = (
        f"The folded {'-'.join(map(str, MNIST.sizes))} network is trained with Adam on MNIST's "
        "training images and slightly warped copies of them. Hinton and Salakhutdinov report 3.00 "
        "with twice the weights and no warped copies."
    )
    return Section("best", "The lowest test error", lead, text, rows)
