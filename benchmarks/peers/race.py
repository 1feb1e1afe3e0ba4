"""The race times training from raw MNIST to the paper's final error, with one recipe for all."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from foldeddbn import Network, Recipe, finetune, pretrain
from foldeddbn.backends import PRECISIONS, open_backend
from foldeddbn.core.rbm import LINEAR_RATE, LOGISTIC_RATE, initial_network
from foldeddbn.data import paper
from foldeddbn.data.published import MNIST_FINAL_ERROR
from foldeddbn.errors import UnavailableError
from foldeddbn.measure import Measurement
from foldeddbn.measure.workloads import Workload
from foldeddbn.rows import Array

from .contests import seconds
from .peer import LIBRARIES, Peer, open_peer, peer_version

SEEDS = range(5)
HEAT_ROWS = 3000
HEAT_ROUNDS = 7
SIZES = paper.EXPERIMENTS["mnist"].sizes
RBM_BATCH = 100  # Each layer is pre-trained for one epoch in batches of this size.
RECIPE = Recipe(epochs=2, batch_size=75, learning_rate=0.01)


def ours(device: str, dtype: str, X: Array, seed: int) -> Network:
    net = pretrain(X, SIZES, 1, seed, device, dtype, batch_size=RBM_BATCH)
    return finetune(net, X, RECIPE, seed, device, dtype).network


class PeerTraining:
    """This trains with one peer, whose learners keep their compiled code from seed to seed."""

    def __init__(self, peer: Peer) -> None:
        self.peer = peer
        net = initial_network(SIZES, 0, "f")
        self.tuner = peer.tuner(net.weights + net.biases, RECIPE)
        self.rbms = [
            peer.rbm([w, net.biases[k], net.biases[-1 - k]], RBM_BATCH, 0.5, not net.logistic(k))
            for k, w in enumerate(net.weights)
        ]

    def __call__(self, X: Array, seed: int) -> Network:
        net = initial_network(SIZES, seed, "f")
        rng = np.random.default_rng(seed)
        data = below = self.peer.put(X)
        w, b = net.weights, net.biases
        for k, rbm in enumerate(self.rbms):
            order = rng.permutation(len(below)).reshape(-1, RBM_BATCH)
            rbm.reset([w[k], b[k], b[-1 - k]])
            rate = LOGISTIC_RATE if net.logistic(k) else LINEAR_RATE
            rbm.run(below, np.full(len(order), rate), order)
            w[k], b[k], b[-1 - k] = rbm.parameters()
            if net.logistic(k):
                below = self.peer.hidden(below, w[k], b[k])
        self.tuner.reset(w + b)
        for epoch in range(RECIPE.epochs):
            order = rng.permutation(len(X)).reshape(-1, RECIPE.batch_size)
            self.tuner.run(data, RECIPE.rates(epoch, len(order)), order)
        trained = self.tuner.parameters()
        return replace(net, weights=trained[: net.depth], biases=trained[net.depth :])


def _only_emulates_bfloat16() -> bool:
    """Say whether this is an x86 CPU on which a peer's bfloat16 would take minutes, and lose."""
    features = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
    return bool(features["AVX2"] and not features["AVX512F"])


def time_heat(laps: dict[str, Callable[[], object]]) -> dict[str, float]:
    """Return the median time of each lap.

    The laps take turns, or else a spell in which the machine is slow could put out the best peer.
    """
    rounds = [{label: seconds(lap) for label, lap in laps.items()} for _ in range(HEAT_ROUNDS)]
    return {label: float(np.median([times[label] for times in rounds])) for label in laps}


def race(device: str) -> Measurement:
    """Time foldeddbn and the fastest peer on each seed. No time includes compilation.

    A short trial run, the heat, first chooses the peer and each side's precision.
    """
    backend = open_backend(device)
    X = paper.load("mnist")
    trainings: dict[str, Callable[[Array, int], Network]] = {}
    laps: dict[str, Callable[[], object]] = {}
    failed = {}
    for name, precision in product(("foldeddbn", *LIBRARIES), ("float32", "bfloat16")):
        if precision == "bfloat16" and device == "cpu" and _only_emulates_bfloat16():
            continue
        if name == "foldeddbn" and precision not in PRECISIONS[device]:
            continue
        label = f"{name} {precision}"
        try:
            if name != "foldeddbn":
                trainings[label] = PeerTraining(open_peer(name, device, precision))
            else:
                Workload.of_paper("mnist").check(open_backend(device, precision), RECIPE)
                trainings[label] = partial(ours, device, precision)
            lap = partial(trainings[label], X[:HEAT_ROWS], 0)
            lap()  # The first run compiles.
            laps[label] = lap
        except UnavailableError:
            continue
        except Exception as error:  # For example, `torch.compile` needs a C++ compiler.
            failed[label] = f"{type(error).__name__}: {error}"[:300]
    heat = time_heat(laps)
    ranking = sorted(heat, key=heat.__getitem__)
    own = next(label for label in ranking if label.startswith("foldeddbn"))
    peer = next(label for label in ranking if not label.startswith("foldeddbn"))
    trainings[peer](X, 0)  # This compiles for the full shapes.
    result = Measurement({"foldeddbn": [], "peer": []}, facts=backend.describe())
    errors: dict[str, list[float]] = {"foldeddbn": [], "peer": []}
    for seed in SEEDS:
        for name, label in (("foldeddbn", own), ("peer", peer)):
            began = time.perf_counter()
            net = trainings[label](X, seed)
            result.series[name].append(time.perf_counter() - began)
            errors[name].append(net.error(X, device))
    for name, reached in errors.items():
        if np.median(reached) > MNIST_FINAL_ERROR:  # Most seeds must reach the paper's error.
            result.failed[name] = (
                f"The median error was {np.median(reached):.3f}, above the paper's."
            )
    result.notes = {"data": "real", "own": own, "peer": peer, "heat": heat}
    result.notes |= {"left_out": failed, "errors": errors, "batch_size": RECIPE.batch_size}
    result.notes["versions"] = {"peer": peer_version(peer.split()[0])}
    return result
