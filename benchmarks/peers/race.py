"""From raw MNIST to the paper's final training error, with one recipe for all."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from foldeddbn import Network, Recipe, finetune, pretrain
from foldeddbn.backends import PRECISIONS, open_backend
from foldeddbn.data import paper
from foldeddbn.errors import UnavailableError
from foldeddbn.inputs import Array
from foldeddbn.measure import Measurement, checks
from foldeddbn.measure.epochs import Workload
from foldeddbn.rbm import LINEAR_RATE, LOGISTIC_RATE, initial_network

from .contests import seconds
from .peer import LIBRARIES, Peer, open_peer

GOAL, SEEDS, HEAT_ROWS = 5.0891, range(5), 3000
SIZES = paper.EXPERIMENTS["mnist"].sizes
RBM_BATCH = 100  # for one epoch of each layer
RECIPE = Recipe(epochs=2, batch_size=75, learning_rate=0.01)


def ours(device: str, dtype: str, X: Array, seed: int) -> Network:
    launch = "graph" if device == "gpu" else "plain"
    net = pretrain(X, SIZES, 1, seed, device, dtype, batch_size=RBM_BATCH, launch=launch)
    return finetune(net, X, RECIPE, seed, device, dtype, launch).network


class Runner:
    """A peer with its learners, which keep their compiled code from one seed to the next."""

    def __init__(self, peer: Peer) -> None:
        net, self.peer = initial_network(SIZES, 0, "f"), peer
        self.tuner = peer.tuner(net.weights + net.biases, RECIPE)
        self.rbms = [
            peer.rbm([w, net.biases[k], net.biases[-1 - k]], RBM_BATCH, 0.5, not net.logistic(k))
            for k, w in enumerate(net.weights)
        ]

    def __call__(self, X: Array, seed: int) -> Network:
        net, rng, data = (
            initial_network(SIZES, seed, "f"),
            np.random.default_rng(seed),
            self.peer.put(X),
        )
        w, b, below = net.weights, net.biases, data
        for k, rbm in enumerate(self.rbms):
            order = rng.permutation(len(below)).reshape(-1, RBM_BATCH)
            rbm.reset([w[k], b[k], b[-1 - k]])
            rbm.run(
                below, np.full(len(order), LOGISTIC_RATE if net.logistic(k) else LINEAR_RATE), order
            )
            w[k], b[k], b[-1 - k] = rbm.parameters()
            if net.logistic(k):
                below = self.peer.hidden(below, w[k], b[k])
        self.tuner.reset(w + b)
        for epoch in range(RECIPE.epochs):
            order = rng.permutation(len(X)).reshape(-1, RECIPE.batch_size)
            self.tuner.run(data, RECIPE.rates(epoch, len(order)), order)
        trained = self.tuner.parameters()
        return replace(net, weights=trained[: net.depth], biases=trained[net.depth :])


def race(device: str) -> Measurement:
    """A short heat picks our precision, and the peer's. Compilation is outside every time."""
    backend, X = open_backend(device), paper.load("mnist")
    runners: dict[str, Callable[[Array, int], Network]] = {}
    heat, failed = {}, {}
    for name, precision in product(("foldeddbn", *LIBRARIES), ("float32", "bfloat16")):
        entrant = f"{name} {precision}"
        if name == "foldeddbn" and precision not in PRECISIONS[device]:
            continue
        try:
            with suppress(UnavailableError):
                if name == "foldeddbn":
                    engine = open_backend(device, precision)
                    checks.check_backend(engine)
                    checks.check_step(Workload.of_paper("mnist").tuner(engine, "exact"))
                    runners[entrant] = partial(ours, device, precision)
                else:
                    runners[entrant] = Runner(open_peer(name, device, precision))
                lap = partial(runners[entrant], X[:HEAT_ROWS], 0)
                heat[entrant] = min(seconds(lap) for _ in range(3))  # the first one compiles
        except Exception as error:  # such as `torch.compile` without a C++ compiler
            failed[entrant] = f"{type(error).__name__}: {error}"[:300]
    ranking = sorted(heat, key=heat.__getitem__)
    own, best = (
        next(e for e in ranking if e.startswith("foldeddbn") == side) for side in (True, False)
    )
    finalists = {"foldeddbn": runners[own], "peer": runners[best]}
    runners[best](X, 0)  # compiles for the full shapes
    result = Measurement({name: [] for name in finalists}, facts=backend.describe())
    errors: dict[str, list[float]] = {name: [] for name in finalists}
    for seed in SEEDS:
        for name, train in finalists.items():
            began = time.perf_counter()
            net = train(X, seed)
            result.series[name].append(time.perf_counter() - began)
            errors[name].append(net.error(X, device))
    for name, reached in errors.items():
        if np.median(reached) > GOAL:  # most seeds must arrive for the median time to count
            result.failed[name] = f"The median error was {np.median(reached):.3f}."
    result.notes = {
        "data": "real",
        "own": own,
        "peer": best,
        "heat": heat,
        "left_out": failed,
        "errors": errors,
    }
    return result
