"""Fine-tuning: forward propagation (FP), back-propagation (BP) and the weight update (WU)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .backends import Backend, open_backend
from .backends.base import ADAM_BETA2, Action
from .errors import DivergenceError, UserError
from .inputs import Array, Rows
from .loop import Run, Trainer
from .network import Network, layer_matrices
from .optimizers import Adam, Momentum, Plain
from .recipes import Recipe

CONVERGED = 1e-8


def training_numbers(sizes: Sequence[int], batch: int, copies: int) -> int:
    """How many numbers training holds: `copies` of the weights, and one batch's buffers."""
    weights = sum(int(a) * int(b) for a, b in zip(sizes, sizes[1:], strict=False))
    return copies * weights + 4 * batch * sum(map(int, sizes))


class FineTuner(Trainer):
    stage = "Fine-tuning"

    def __init__(self, backend: Backend, start: Run, rows: Rows, recipe: Recipe, seed: int) -> None:
        net, (rate, momentum, schedule) = start.network, recipe.settings()
        if recipe.gradient == "decoder" and not net.folded:
            raise UserError("An unfolded network has no shared weights: use gradient='exact'.")
        super().__init__(backend, start, rows, recipe.batch_size, recipe.shuffle, seed)
        self.recipe = recipe
        decays = [recipe.weight_decay] * len(net.weights) + [0.0] * len(net.biases)
        steady = schedule == "constant" and not (momentum or recipe.weight_decay)
        plain = recipe.optimizer == "sgd" and steady and backend.team.size == 1
        copies = (2 if plain else 8) * (1 if net.folded else 2)
        backend.require(self.stage, training_numbers(net.sizes, self.most, copies))
        self.parameters = [backend.upload(p) for p in net.weights + net.biases]
        if plain:
            self.optimizer = Plain(backend, self.parameters, rate)
        elif recipe.optimizer == "adam":
            self.optimizer = Adam(backend, self.parameters, start.moments, 1 / self.batch, decays)
        else:
            self.optimizer = Momentum(backend, self.parameters, start.moments, 1, decays)
        # The encoder's operands for W[k] lie above the decoder's, so that the exact gradient
        # is one product of twice the depth.
        self.left = [backend.zeros(2 * self.most, n) for n in net.sizes[:-1]]
        self.right = [backend.zeros(2 * self.most, n) for n in net.sizes[1:]]
        self.output = backend.zeros(self.most, net.sizes[0])

    def phases(self, share: slice) -> Sequence[Action]:
        backend, net, m = self.backend, self.start.network, share.stop - share.start
        last = 2 * net.depth - 1
        w = layer_matrices(self.parameters[: len(net.weights)], last + 1)
        b = self.parameters[len(net.weights) :]
        # a[i] enters layer i, and d[i] is the delta at its output.
        a = [x[:m] for x in self.left] + [x[m : 2 * m] for x in self.right[::-1]]
        d = [x[:m] for x in self.right] + [x[m : 2 * m] for x in self.left[::-1]]
        a.append(self.output[:m])
        slope = self.recipe.loss == "squared" and net.logistic(last)

        if net.folded:
            sides = slice(m if self.recipe.gradient == "decoder" else 0, 2 * m)
            factors = [(x[sides], y[sides]) for x, y in zip(self.left, self.right, strict=True)]
        else:
            factors = list(zip(a[:-1], d, strict=True))
        factors += [(self.ones[:m], delta) for delta in d]

        def forward() -> None:
            self.feed.gather(a[0])
            for i in range(last + 1):
                backend.layer(a[i], w[i], b[i], a[i + 1], net.logistic(i))

        def backward() -> None:
            backend.residual(a[0], a[-1], d[last], slope)
            for i in range(last, 0, -1):
                backend.back(d[i], w[i].T, a[i], d[i - 1], net.logistic(i - 1))

        def update() -> None:
            self.optimizer.step(factors, self.feed.now)

        return forward, backward, update

    def schedule(self, sizes: Array) -> tuple[Array, float]:
        rates, momentum = self.recipe.rates(self.epochs_done, len(sizes)), self.recipe.settings()[1]
        if self.recipe.optimizer == "adam":
            t = self.epochs_done * len(sizes) + np.arange(1, len(sizes) + 1)
            rates *= np.sqrt(1 - ADAM_BETA2**t) / (1 - momentum**t)
            rates *= sizes / self.batch  # Adam would otherwise take a full step for a short batch
        return rates, momentum

    def assemble(self, parameters: list[Array]) -> Network:
        count = len(self.start.network.weights)
        biases = [b[0] for b in parameters[count:]]
        return replace(self.start.network, weights=parameters[:count], biases=biases)

    def epochs(self) -> Iterator["FineTuner"]:
        """Train to the recipe's end, pausing after each epoch for the caller to `snapshot`."""
        while self.epochs_done < self.recipe.epochs and min(self.errors, default=1) > CONVERGED:
            self.epoch()
            yield self

    def result(self, origin: Network) -> Run:
        """The final snapshot. Saturated units keep a blown-up error finite, so look for that."""
        run, probe = self.snapshot(), self.rows.take(slice(None, None, len(self.rows) // 128 + 1))
        before, after = (net.error_on(probe, self.backend) for net in (origin, run.network))
        limit = 1.5 * max(before, probe.scaled().var(axis=0).sum())  # worse than the mean row
        steps = len(run.errors) * -(-len(self.rows) // self.batch)
        if after > limit and steps > 2:  # a step or two may overshoot
            worse = (i + 1 for i, error in enumerate(run.errors) if error > limit)
            raise DivergenceError(self.stage, next(worse, self.epochs_done))
        return run


def finetune(
    net: Network,
    X: ArrayLike,
    recipe: Recipe | None = None,
    seed: int = 0,
    device: str = "cpu",
    dtype: DTypeLike | None = None,
    launch: str = "plain",
) -> Run:
    """Fine-tune a copy of `net` on the rows of `X`, by default in the network's own precision."""
    rows = net.rows(X)
    backend = open_backend(device, net.dtype if dtype is None else dtype, launch)
    tuner = FineTuner(backend, Run(net), rows, recipe or Recipe(), seed)
    for _ in tuner.epochs():
        pass
    return tuner.result(net)
