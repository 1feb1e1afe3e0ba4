"""Measures what other recipes achieve on MNIST: folded against unfolded, and at their best."""

import time
import tracemalloc
from dataclasses import replace

from ..backends import open_backend
from ..core.finetuning import FineTuner, finetune
from ..core.rbm import pretrain
from ..core.recipes import Recipe
from ..core.trainer import Run
from ..data import paper
from ..data.warps import with_warped_copies
from ..errors import UnavailableError
from ..training.pca import PCA
from . import Measurement
from .sampling import timed
from .step_checks import check_step
from .workloads import Workload

# These settings were chosen with the last 10,000 training rows held out, never on the test set.
BEST_COPIES, BEST_WARP, BEST_SHIFT = 50, 0.05, 0.5
ON_WARPED = Recipe(3, 250, learning_rate=1e-2, weight_decay=0.025)
ON_ORIGINALS = Recipe(3, 250, learning_rate=1.5e-3, loss="squared")


def folding(optimizer: str) -> Measurement:
    """Fine-tune three networks from one pre-training in float32. They take turns by the epoch."""
    work = Workload.of_paper("mnist", real_only=True)
    work.check(open_backend())
    test = paper.load("mnist", "test")
    net = pretrain(work.X, work.sizes)
    recipe = paper.recipe(work.batch_size, epochs=20) if optimizer == "sgd" else Recipe(epochs=10)
    pca = PCA.of(net.rows(work.X), work.sizes[-1], open_backend())
    series = {"pca_error": [pca.error(net.rows(test))]}
    tuners = {}
    for update in ("unfolded", "decoder", "exact"):
        start = Run(net.unfold() if update == "unfolded" else net)
        settings = replace(recipe, gradient="decoder" if update == "decoder" else "exact")
        check_step(work.tuner(open_backend(), update, recipe))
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


def best_error(device: str) -> Measurement:
    """Train MNIST's folded network with the best recipe that we know, in bfloat16 if possible."""
    try:
        backend = open_backend(device, "bfloat16")
    except UnavailableError:
        backend = open_backend(device, "float32")
    precision = backend.precision
    work = Workload.of_paper("mnist", real_only=True)
    work.check(backend, ON_WARPED, ON_ORIGINALS)
    began = time.perf_counter()
    net = pretrain(work.X, work.sizes, device=device, dtype=precision)
    warped = with_warped_copies(work.X, BEST_COPIES, BEST_WARP, BEST_SHIFT)
    net = finetune(net, warped, ON_WARPED, device=device, dtype=precision).network
    net = finetune(net, work.X, ON_ORIGINALS, device=device, dtype=precision).network
    series = {"seconds": [time.perf_counter() - began]}
    series["error"] = [net.error(paper.load("mnist", "test"), device)]
    return Measurement(series, {"data": "real", "precision": precision}, backend.describe())
