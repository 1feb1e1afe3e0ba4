"""This module fine-tunes a network by the paper's Algorithm I. Each step consists of forward
propagation (FP), back-propagation (BP) and the weight update (WU).

For a batch of m rows, a[i] enters layer i and d[i] is the delta at its output. W[k] serves layer k
of the encoder and, transposed, layer j = 2K-1-k of the decoder. Its operands lie stacked:

                  left[k]       right[k]
                 (2m, n_k)     (2m, n_k+1)
               +-----------+  +-----------+
      encoder  |   a[k]    |  |   d[k]    |  m rows
               +-----------+  +-----------+
      decoder  |   d[j]    |  |   a[j]    |  m rows
               +-----------+  +-----------+

So one product, left[k].T @ right[k], gives the exact gradient a[k].T @ d[k] + d[j].T @ a[j].
The paper's update takes the decoder's half alone.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from numpy.typing import ArrayLike, DTypeLike

from ..backends import Action, Backend, open_backend
from ..errors import DivergenceError, UserError
from ..rows import Array, Rows
from .network import Network, floats_in_memory, layer_matrices
from .optimizers import OPTIMIZERS, Plain
from .recipes import Recipe
from .trainer import Run, Trainer

CONVERGED = 1e-8
DOUBT = 0.08  # The error on a sample of rows may be off by this fraction.


class FineTuner(Trainer):
    stage = "Fine-tuning"

    def __init__(self, backend: Backend, start: Run, rows: Rows, recipe: Recipe, seed: int) -> None:
        net = start.network
        if recipe.gradient == "decoder" and not net.folded:
            raise UserError("An unfolded network has no shared weights: use gradient='exact'.")
        super().__init__(backend, start, rows, recipe.batch_size, recipe.shuffle, seed)
        self.recipe = recipe
        m = self.rank_batch
        plain = recipe.is_plain_sgd() and backend.team.size == 1
        weight_copies = (2 if plain else 8) * (1 if net.folded else 2)
        backend.require(self.stage, floats_in_memory(net.sizes, m, weight_copies))
        self.parameters = [backend.upload(p) for p in net.weights + net.biases]
        decays = [recipe.weight_decay] * len(net.weights) + [0.0] * len(net.biases)
        if plain:
            self.optimizer = Plain(backend, self.parameters, (), recipe.pace().rate)
        else:
            kind = OPTIMIZERS[recipe.optimizer]
            divisor = self.batch if kind.AVERAGES else 1
            self.optimizer = kind(backend, self.parameters, start.moments, divisor, decays)
        self.left = [backend.zeros(2 * m, n) for n in net.sizes[:-1]]  # (2m, n_k)
        self.right = [backend.zeros(2 * m, n) for n in net.sizes[1:]]  # (2m, n_k+1)
        self.output = backend.zeros(m, net.sizes[0])  # (m, n_0)

    def phases(self, share: slice) -> Sequence[Action]:
        # The closures do not refer to `self`, so a dropped trainer frees its memory at once.
        backend, feed, optimizer = self.backend, self.feed, self.optimizer
        net = self.start.network
        layers = 2 * net.depth
        m = share.stop - share.start
        encoder, decoder = slice(0, m), slice(m, 2 * m)

        # Layer i maps `ins` units to `outs` units.
        w = layer_matrices(self.parameters[: len(net.weights)], layers)  # (ins, outs)
        b = self.parameters[len(net.weights) :]  # (1, outs)
        a = [x[encoder] for x in self.left] + [x[decoder] for x in self.right[::-1]]  # (m, ins)
        d = [x[encoder] for x in self.right] + [x[decoder] for x in self.left[::-1]]  # (m, outs)
        a.append(self.output[:m])  # (m, n_0), the reconstruction
        slope = self.recipe.loss == "squared" and net.logistic(layers - 1)

        if net.folded:
            sides = decoder if self.recipe.gradient == "decoder" else slice(0, 2 * m)
            factors = [(x[sides], y[sides]) for x, y in zip(self.left, self.right, strict=True)]
        else:
            factors = list(zip(a[:-1], d, strict=True))
        # A bias gains the column sums of its delta.
        factors += [(self.ones[:m], delta) for delta in d]

        def forward_propagation() -> None:
            feed.gather(a[0])
            for i in range(layers):
                # a[i+1] = f(a[i] @ w[i] + b[i]), where f is logistic or, for the code, linear
                backend.layer(a[i], w[i], b[i], a[i + 1], net.logistic(i))

        def back_propagation() -> None:
            # d[-1] = x - y, times y * (1 - y) for the squared loss
            backend.residual(a[0], a[-1], d[-1], slope)
            for i in range(layers - 1, 0, -1):
                # d[i-1] = d[i] @ w[i].T, times a[i] * (1 - a[i]) where that is logistic
                backend.back(d[i], w[i].T, a[i], d[i - 1], net.logistic(i - 1))

        def weight_update() -> None:
            # The paper's SGD adds rate * left.T @ right to each parameter.
            optimizer.step(factors, feed.plan_row)

        return forward_propagation, back_propagation, weight_update

    def schedule(self, sizes: Array) -> tuple[Array, float]:
        rates = self.recipe.rates(self.epochs_done, len(sizes))
        momentum = self.recipe.pace().momentum
        steps_done = self.epochs_done * len(sizes)
        return self.optimizer.corrected(rates, momentum, steps_done, sizes / self.batch), momentum

    def assemble(self, parameters: list[Array]) -> Network:
        count = len(self.start.network.weights)
        biases = [b[0] for b in parameters[count:]]
        return replace(self.start.network, weights=parameters[:count], biases=biases)

    def epochs(self) -> Iterator["FineTuner"]:
        """Train to the recipe's end, pausing after each epoch for the caller to `snapshot`."""
        while self.epochs_done < self.recipe.epochs and min(self.errors, default=1) > CONVERGED:
            self.epoch()
            yield self

    def _ruinous_error(
        self, origin: Network, final: Network, rows: Rows, doubt: float = 0
    ) -> float | None:
        """Return the limit that the error of `final` exceeds, or None if that network is sound.

        The limit marks a network that has diverged from `origin`, or has collapsed to answering the
        mean row. An error within the fraction `doubt` of the limit counts as exceeding it.
        """
        mean_row_error = rows.spread(rows.mean())
        after = final.error_on(rows, self.backend)
        if after < (0.98 - doubt) * mean_row_error:
            return None
        before = origin.error_on(rows, self.backend)
        limit = 1.5 * max(before, mean_row_error)
        if min([before, *self.errors]) < (0.9 + doubt / 2) * mean_row_error:
            limit = 0.98 * mean_row_error
        return limit if after > (1 - doubt) * limit else None

    def result(self, origin: Network) -> Run:
        """Return the final snapshot, or raise DivergenceError if training has ruined the network.

        A ruined network's error can stay finite, so the check in each epoch does not catch it.
        """
        run = self.snapshot()
        steps = len(run.errors) * math.ceil(len(self.rows) / self.batch)
        if steps <= 2:  # One or two steps may overshoot without any divergence.
            return run
        # A small sample can show that the network is sound. Only all rows can show that it is not.
        sample = self.rows.sample(max(128, len(self.rows) // 50))
        climbed = run.errors[-1] > (1 + DOUBT) * min(run.errors)
        if not climbed and self._ruinous_error(origin, run.network, sample, DOUBT) is None:
            return run
        if (limit := self._ruinous_error(origin, run.network, self.rows)) is None:
            return run
        sound = [epoch for epoch, error in enumerate(run.errors, 1) if error <= limit]
        raise DivergenceError(self.stage, min(max(sound, default=0) + 1, self.epochs_done))


def finetune(
    net: Network, X: ArrayLike, recipe: Recipe | None = None, seed: int = 0,
    device: str = "cpu", dtype: DTypeLike | None = None, launch: str | None = None,
) -> Run:  # fmt: skip
    """Fine-tune a copy of `net` on the rows of `X`, by default in the network's own precision."""
    rows = net.rows(X)
    backend = open_backend(device, net.dtype if dtype is None else dtype, launch)
    tuner = FineTuner(backend, Run(net), rows, recipe or Recipe(), seed)
    for _ in tuner.epochs():
        pass
    return tuner.result(net)
