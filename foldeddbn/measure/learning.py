"""What training achieves: the paper's runs, folded against unfolded, and the best test error."""

import base64
import hashlib
import os
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..backends import open_backend
from ..data import paper
from ..data.warps import with_warped_copies
from ..finetuning import FineTuner, finetune
from ..inputs import Array
from ..loop import Run
from ..network import Network
from ..rbm import Pretraining, pretrain
from ..recipes import Recipe
from ..training import Job, Report
from . import CHECKPOINTS, Measurement
from .checks import check_backend, check_step
from .epochs import Workload
from .sampling import timed

MNIST = paper.EXPERIMENTS["mnist"]
FOLDING = {"sgd": paper.recipe(MNIST.batch_size, epochs=20), "adam": Recipe(epochs=10)}
# Chosen with the last 10,000 training rows held out, never on the test set.
BEST_COPIES, BEST_WARP = 20, 0.04
ON_WARPED = Recipe(5, 250, learning_rate=1e-2, weight_decay=0.01)
ON_ORIGINALS = Recipe(5, 250, learning_rate=1.5e-3, loss="squared")


def _checked(name: str, device: str, precision: str) -> Workload:
    """The real data, since stand-ins give no error figure, once the engine has passed on it."""
    backend, experiment = open_backend(device, precision), paper.EXPERIMENTS[name]
    work = Workload(experiment.sizes, experiment.batch_size, paper.load(name), "real")
    check_backend(backend)
    check_step(work.tuner(backend, "exact"))
    return work


def checkpoint_path(name: str, device: str, precision: str) -> Path:
    """Named after the engine's source, so that no run continues another commit's arithmetic."""
    package = Path(__file__).parents[1]
    files = [
        *package.glob("*.py"),
        *package.glob("backends/*.[pc][yu]"),
        *package.glob("data/*.py"),
    ]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()
    folder = Path(os.environ.get(CHECKPOINTS, "."))
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{name}-{device}-{precision}-{digest[:12]}.checkpoint"


def replicate(
    name: str,
    device: str,
    precision: str,
    report: Report = lambda *_: None,
) -> Measurement:
    """The paper's pre-training and 200 epochs, continued from a checkpoint if there is one."""
    work, backend = _checked(name, device, precision), open_backend(device, precision)
    net, rows = work.start(backend)
    path = checkpoint_path(name, device, precision)
    job = Job(backend, net, rows, Pretraining(), paper.recipe(work.batch_size), checkpoint=path)
    run, test = job.train(report), paper.load(name, "test")
    series = {
        "before": [job.best.error(rows, device)],
        "after": [run.network.error(rows, device)],
        "test": [run.network.error(test, device)],
        "seconds": [sum(job.history.seconds.values())],
    }
    shown = test[np.random.default_rng(0).choice(len(test), 10, replace=False)]
    pictures = np.array([net.decode(net.encode(shown)) for net in (job.best, run.network)])
    notes = {
        "data": "real",
        "curve": [round(error, 4) for error in run.errors],
        "reconstructions": base64.b64encode(
            (255 * pictures).round().astype("u1").tobytes()
        ).decode(),
    }
    return Measurement(series, notes, backend.describe())


def pca_error(train: Array, test: Array, components: int) -> float:
    mean = train.mean(axis=0)
    centred = train - mean
    axes = np.linalg.eigh(centred.T @ centred)[1][:, -components:]
    residual = (test - mean) - (test - mean) @ axes @ axes.T
    return float((residual**2).sum(axis=1).mean())


def folding(optimizer: str) -> Measurement:
    """Three networks from one pre-training, taking turns an epoch at a time. MNIST, float32."""
    work, test = _checked("mnist", "cpu", "float32"), paper.load("mnist", "test")
    net, recipe = pretrain(work.X, work.sizes), FOLDING[optimizer]
    tuners, series = {}, {"pca_error": [pca_error(work.X / 255, test / 255, work.sizes[-1])]}
    for update in ("unfolded", "decoder", "exact"):
        start = Run(net.unfold() if update == "unfolded" else net)
        settings = replace(recipe, gradient="decoder" if update == "decoder" else "exact")
        tracemalloc.start()
        tuners[update] = FineTuner(open_backend(), start, net.rows(work.X), settings, 0)
        series |= {f"{update}_bytes": [tracemalloc.get_traced_memory()[0]], f"{update}_seconds": []}
        tracemalloc.stop()
    for _ in range(recipe.epochs):
        for update, tuner in tuners.items():
            series[f"{update}_seconds"].append(timed(tuner.backend, tuner.epoch))
    parameters = {"pca": work.sizes[0] * (work.sizes[-1] + 1)}
    for update, tuner in tuners.items():
        trained = tuner.snapshot().network
        series[f"{update}_error"] = [trained.error(test)]
        parameters[update] = sum(p.size for p in trained.weights + trained.biases)
    notes = {"data": "real", "epochs": recipe.epochs, "parameters": parameters}
    return Measurement(series, notes, tuner.backend.describe())


def train_best(X: Array, device: str = "cpu") -> Network:
    """The lowest held-out error that we know for MNIST's folded network in under ten minutes."""
    net, warped = (
        pretrain(X, MNIST.sizes, device=device),
        with_warped_copies(X, BEST_COPIES, BEST_WARP),
    )
    net = finetune(net, warped, ON_WARPED, device=device).network
    return finetune(net, X, ON_ORIGINALS, device=device).network


def best_error(device: str) -> Measurement:
    work = _checked("mnist", device, "float32")
    began = time.perf_counter()
    net = train_best(work.X, device)
    series = {"seconds": [time.perf_counter() - began]}
    series["error"] = [net.error(paper.load("mnist", "test"), device)]
    return Measurement(series, {"data": "real"}, open_backend(device).describe())
