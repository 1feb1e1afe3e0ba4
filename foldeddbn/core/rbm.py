"""This module pre-trains a network one layer at a time. Each layer is a restricted Boltzmann
machine (RBM), trained by k steps of contrastive divergence (CD-k) with Hinton and Salakhutdinov's
settings.

For a batch of m rows, the data's statistics lie above those of the chain's end:

                    v              h
              (2m, visible)   (2m, hidden)
              +-----------+  +-----------+
        data  |    v0     |  |    h0     |  m rows
              +-----------+  +-----------+
       chain  |    v1     |  |   -h1     |  m rows
              +-----------+  +-----------+

So one product, v.T @ h, gives their difference v0.T @ h0 - v1.T @ h1.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..backends import Action, Backend, open_backend
from ..errors import UserError, require_count, require_memory
from ..memory import free_memory
from ..rows import PIXEL_SPAN, Array, Rows, Scaling, names_of
from .network import Network, floats_in_memory
from .optimizers import Momentum
from .trainer import Run, Trainer

LOGISTIC_RATE, LINEAR_RATE = 0.1, 0.001
DECAY = 0.0002
DARK = 16  # Bytes that never exceed this are counts or levels, and not pixels of 0 to 255.


@dataclass(frozen=True)
class Pretraining:
    epochs: int = 10  # Each layer trains for this many epochs.
    batch_size: int = 100
    cd_steps: int = 1
    slow_epochs: int = 5  # The momentum is 0.5 for this many epochs, and then 0.9.
    shuffle: bool = True  # Hinton's code keeps the rows in one order.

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
    require_memory("This network", floats_in_memory(sizes, 0, 4) * np.dtype(dtype).itemsize)
    rng = np.random.default_rng(seed)
    weights = [rng.normal(0, 0.1, shape).astype(dtype) for shape in pairwise(sizes)]
    return Network(weights, [np.zeros(n) for n in (*sizes[1:], *sizes[-2::-1])])


class RBM(Trainer):
    """An RBM trains layer `k`. Its rows enter at layer `entry` and pass up the frozen layers."""

    def __init__(
        self, backend: Backend, start: Run, rows: Rows, settings: Pretraining, seed: int,
        k: int = 0, entry: int = 0,
    ) -> None:  # fmt: skip
        super().__init__(backend, start, rows, settings.batch_size, settings.shuffle, seed)
        self.settings = settings
        self.k = k
        self.stage = f"Pre-training of layer {k + 1}"
        net = start.network
        m = self.rank_batch
        backend.require(self.stage, floats_in_memory(net.sizes[: k + 2], m, 5))
        self.frozen = [
            (backend.upload(net.weights[i], copy=False), backend.upload(net.biases[i], copy=False))
            for i in range(entry, k)
        ]
        own = (net.weights[k], net.biases[k], net.biases[-1 - k])
        self.parameters = [backend.upload(p) for p in own]
        decays = (DECAY, 0, 0)
        self.optimizer = Momentum(backend, self.parameters, start.moments, self.batch, decays)
        self.hidden_logistic = net.logistic(k)
        self.visible_logistic = k > 0 or not net.gaussian
        visible, hidden = net.weights[k].shape
        # These buffers hold the inputs of the frozen layers.
        self.inputs = [backend.zeros(m, n) for n in net.sizes[entry:k]]
        self.v = backend.zeros(2 * m, visible)
        self.h = backend.zeros(2 * m, hidden)
        self.residual = backend.zeros(m, visible)
        self.state = backend.zeros(m, hidden)

    @property
    def epochs_done(self) -> int:
        return len(self.errors) - self.k * self.settings.epochs

    def phases(self, share: slice) -> Sequence[Action]:
        # The closure does not refer to `self`, so a dropped trainer frees its memory at once.
        backend, feed, optimizer, frozen = self.backend, self.feed, self.optimizer, self.frozen
        hidden_logistic, visible_logistic = self.hidden_logistic, self.visible_logistic
        m = share.stop - share.start
        w, hidden_bias, visible_bias = self.parameters  # (visible, hidden), (1, hidden), ...
        v, h = self.v[: 2 * m], self.h[: 2 * m]
        v0, v1 = v[:m], v[m:]  # (m, visible)
        h0, h1 = h[:m], h[m:]  # (m, hidden)
        state = self.state[:m]  # (m, hidden), drawn from h0 or h1
        residual = self.residual[:m]  # (m, visible)
        a = [x[:m] for x in self.inputs] + [v0]
        factors = [(v, h), (self.ones[: 2 * m], h), (self.ones[:m], residual)]
        first_draws = [i * self.batch + share.start for i in range(self.settings.cd_steps)]

        def contrastive_divergence() -> None:
            feed.gather(a[0])
            for (weights, bias), (x, y) in zip(frozen, pairwise(a), strict=True):
                backend.layer(x, weights, bias, y, logistic=True)
            backend.layer(v0, w, hidden_bias, h0, hidden_logistic)  # h0 = f(v0 @ w + bias)
            for i, first_draw in enumerate(first_draws):
                sign = -1 if i == len(first_draws) - 1 else 1  # The last h1 is stored negated.
                backend.sample(h1 if i else h0, state, hidden_logistic, feed.plan_row, first_draw)
                backend.layer(state, w.T, visible_bias, v1, visible_logistic)
                backend.layer(v1, w, hidden_bias, h1, hidden_logistic, sign)
            backend.residual(v0, v1, residual, slope=False)  # residual = v0 - v1
            # w follows v.T @ h, and the biases the column sums of h0 - h1 and of v0 - v1.
            optimizer.step(factors, feed.plan_row)

        return [contrastive_divergence]

    def schedule(self, sizes: Array) -> tuple[float, float]:
        rate = LOGISTIC_RATE if self.hidden_logistic and self.visible_logistic else LINEAR_RATE
        return rate, 0.5 if self.epochs_done < self.settings.slow_epochs else 0.9

    def assemble(self, parameters: list[Array]) -> Network:
        net = self.start.network
        w, hidden_bias, visible_bias = parameters
        weights, biases = list(net.weights), list(net.biases)
        weights[self.k] = w
        biases[self.k] = hidden_bias[0]
        biases[-1 - self.k] = visible_bias[0]
        return replace(net, weights=weights, biases=biases)


def _worth_holding(rows: Rows, width: int, settings: Pretraining, backend: Backend) -> bool:
    """Say whether to keep a layer's activations for all rows, or compute them for each batch.

    The two may round differently: see "Repeatability" in docs/api.md.
    """
    fits = len(rows) * width * backend.dtype.itemsize < free_memory() / 4
    streamed = isinstance(rows.values, np.memmap) or backend.team.size > 1
    return fits and not streamed and settings.epochs > 1


def pretraining_epochs(
    backend: Backend, run: Run, rows: Rows, settings: Pretraining, seed: int
) -> Iterator[RBM]:
    """Continue `run` through all layers, pausing after each epoch for the caller to `snapshot`."""
    entry = 0
    for k, width in enumerate(run.network.sizes[:-1]):
        if k > 0 and _worth_holding(rows, width, settings, backend):
            rows = Rows.of(run.network.apply(rows, range(entry, k), backend), None)
            entry = k
        done = len(run.errors) - k * settings.epochs
        if done < settings.epochs:
            start = run if done else replace(run, moments=[])
            rbm = RBM(backend, start, rows, settings, seed, k, entry)
            while rbm.epochs_done < settings.epochs:
                rbm.epoch()
                yield rbm
            run = rbm.snapshot()


def _are_pixels(rows: Rows) -> bool:
    """Say whether rows that have no scaling are pixels. Refuse bytes that are all very dark."""
    if rows.values.dtype != np.uint8:
        return False
    if 1 < (top := rows.values.max()) <= DARK:
        raise UserError(
            f"The data is uint8, which means pixels of 0 to 255, but it only reaches {top}: "
            f"pass X / {top}, or X / 255 if they are dark pixels."
        )
    return bool(rows.scaling.span[0] == PIXEL_SPAN)


def pretrain(
    X: ArrayLike, sizes: Sequence[int], epochs: int = 10, seed: int = 0,
    device: str = "cpu", dtype: DTypeLike = "float32", *,
    batch_size: int = 100, cd_steps: int = 1, gaussian: bool = False,
    scaling: Scaling | None = None, launch: str | None = None,
) -> Network:  # fmt: skip
    """Train one RBM for each pair of `sizes`, and fold the stack into an autoencoder."""
    settings = Pretraining(epochs, batch_size, cd_steps)
    backend = open_backend(device, dtype, launch)
    net = replace(initial_network(sizes, seed, backend.dtype), scaling=scaling, gaussian=gaussian)
    rows = net.rows(X)
    net.columns = names_of(X)
    if scaling is None and _are_pixels(rows):
        net.source = {"pixels": True}
    latest = None
    for rbm in pretraining_epochs(backend, Run(net), rows, settings, seed):
        latest = rbm
    return latest.snapshot().network if latest else net
