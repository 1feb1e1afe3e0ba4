"""Greedy pre-training by contrastive divergence, with Hinton and Salakhutdinov's settings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import psutil
from numpy.typing import ArrayLike, DTypeLike

from .backends import Backend, open_backend
from .backends.base import Action
from .errors import UserError, require_count, require_memory
from .finetuning import training_numbers
from .inputs import Array, Rows, Scaling
from .loop import Run, Trainer
from .network import Network
from .optimizers import Momentum

LOGISTIC_RATE, LINEAR_RATE, DECAY = 0.1, 0.001, 0.0002


@dataclass(frozen=True)
class Pretraining:
    epochs: int = 10  # for each layer
    batch_size: int = 100
    cd_steps: int = 1
    slow_epochs: int = 5  # with momentum 0.5, before 0.9

    def __post_init__(self) -> None:
        require_count("epochs", self.epochs, 0)
        require_count("batch_size", self.batch_size)
        require_count("cd_steps", self.cd_steps)


def initial_network(sizes: Sequence[int], seed: int, dtype: DTypeLike) -> Network:
    if len(sizes) < 2:
        raise UserError(f"The sizes need an input and at least one layer, not {tuple(sizes)}.")
    for size in sizes:
        require_count("A layer's size", size)
    require_count("seed", seed, 0)
    require_memory("This network", training_numbers(sizes, 0, 4) * np.dtype(dtype).itemsize)
    rng = np.random.default_rng(seed)
    weights = [rng.normal(0, 0.1, shape).astype(dtype) for shape in pairwise(sizes)]
    return Network(weights, [np.zeros(n) for n in (*sizes[1:], *sizes[-2::-1])])


class RBM(Trainer):
    """Layer `k` of a network. Its rows enter at layer `entry` and pass up the frozen layers."""

    def __init__(
        self, backend: Backend, start: Run, rows: Rows, settings: Pretraining, seed: int,
        k: int = 0, entry: int = 0,
    ) -> None:  # fmt: skip
        super().__init__(backend, start, rows, settings.batch_size, True, seed)
        net, self.settings, self.k = start.network, settings, k
        self.stage = f"Pre-training of layer {k + 1}"
        backend.require(self.stage, training_numbers(net.sizes[: k + 2], self.most, 5))
        self.below = [
            (backend.upload(net.weights[i], copy=False), backend.upload(net.biases[i], copy=False))
            for i in range(entry, k)
        ]
        self.inputs = [backend.zeros(self.most, n) for n in net.sizes[entry:k]]
        own = (net.weights[k], net.biases[k], net.biases[-1 - k])
        self.parameters = [backend.upload(p) for p in own]
        self.optimizer = Momentum(
            backend, self.parameters, start.moments, 1 / self.batch, (DECAY, 0, 0)
        )
        self.hidden_logistic, self.visible_logistic = net.logistic(k), k > 0 or not net.gaussian
        # Positive statistics lie above negative ones, so that their difference is one product.
        self.visible, self.hidden = (backend.zeros(2 * self.most, n) for n in own[0].shape)
        self.residual, self.state = (backend.zeros(self.most, n) for n in own[0].shape)

    @property
    def epochs_done(self) -> int:
        return len(self.errors) - self.k * self.settings.epochs

    def phases(self, share: slice) -> Sequence[Action]:
        backend, m, steps = self.backend, share.stop - share.start, self.settings.cd_steps
        w, hidden_bias, visible_bias = self.parameters
        v, h = self.visible[: 2 * m], self.hidden[: 2 * m]
        v0, v1, h0, h1 = v[:m], v[m:], h[:m], h[m:]
        a, state, residual = [x[:m] for x in self.inputs] + [v0], self.state[:m], self.residual[:m]
        factors = [(v, h), (self.ones[: 2 * m], h), (self.ones[:m], residual)]

        def step() -> None:
            self.feed.gather(a[0])
            for (weights, bias), (x, y) in zip(self.below, pairwise(a), strict=True):
                backend.layer(x, weights, bias, y, logistic=True)
            backend.layer(v0, w, hidden_bias, h0, self.hidden_logistic)
            for i in range(steps):
                first, sign = i * self.batch + share.start, -1 if i == steps - 1 else 1
                backend.sample(h1 if i else h0, state, self.hidden_logistic, self.feed.now, first)
                backend.layer(state, w.T, visible_bias, v1, self.visible_logistic)
                backend.layer(v1, w, hidden_bias, h1, self.hidden_logistic, sign)
            backend.residual(v0, v1, residual, slope=False)
            self.optimizer.step(factors, self.feed.now)

        return [step]

    def schedule(self, sizes: Array) -> tuple[float, float]:
        rate = LOGISTIC_RATE if self.hidden_logistic and self.visible_logistic else LINEAR_RATE
        return rate, 0.5 if self.epochs_done < self.settings.slow_epochs else 0.9

    def assemble(self, parameters: list[Array]) -> Network:
        net, k = self.start.network, self.k
        weights, biases = list(net.weights), list(net.biases)
        weights[k], biases[k], biases[-1 - k] = parameters[0], parameters[1][0], parameters[2][0]
        return replace(net, weights=weights, biases=biases)


def _worth_holding(rows: Rows, width: int, settings: Pretraining, backend: Backend) -> bool:
    """Whether to keep a layer's activations for all rows, or compute them for each batch."""
    fits = len(rows) * width * backend.dtype.itemsize < psutil.virtual_memory().available / 4
    streamed = isinstance(rows.values, np.memmap) or backend.team.size > 1
    return fits and not streamed and settings.epochs > 1


def pretraining_epochs(
    backend: Backend, run: Run, rows: Rows, settings: Pretraining, seed: int
) -> Iterator[RBM]:
    """Continue `run` through all layers, pausing after each epoch for the caller to `snapshot`."""
    entry = 0
    for k, width in enumerate(run.network.sizes[:-1]):
        if k > 0 and _worth_holding(rows, width, settings, backend):
            held = run.network.apply(rows, range(entry, k), backend)
            rows, entry = Rows.of(held, None), k
        done = len(run.errors) - k * settings.epochs
        if done < settings.epochs:
            start = run if done else replace(run, moments=[])
            rbm = RBM(backend, start, rows, settings, seed, k, entry)
            while rbm.epochs_done < settings.epochs:
                rbm.epoch()
                yield rbm
            run = rbm.snapshot()


def pretrain(
    X: ArrayLike,
    sizes: Sequence[int],
    epochs: int = 10,
    seed: int = 0,
    device: str = "cpu",
    dtype: DTypeLike = "float32",
    *,
    batch_size: int = 100,
    cd_steps: int = 1,
    gaussian: bool = False,
    scaling: Scaling | None = None,
    launch: str = "plain",
) -> Network:
    """Train one RBM for each pair of `sizes`, and fold the stack into an autoencoder."""
    settings, backend = (
        Pretraining(epochs, batch_size, cd_steps),
        open_backend(device, dtype, launch),
    )
    net = replace(initial_network(sizes, seed, backend.dtype), scaling=scaling, gaussian=gaussian)
    last = None
    for last in pretraining_epochs(backend, Run(net), net.rows(X), settings, seed):  # noqa: B007
        pass
    return last.snapshot().network if last else net
