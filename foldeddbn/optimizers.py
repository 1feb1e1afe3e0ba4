"""How gradients move parameters. Each gradient is one product, `left.T @ right`."""

from collections.abc import Sequence
from typing import Any

from .backends import Backend, Matrix
from .inputs import Array

Factors = Sequence[tuple[Matrix, Matrix]]  # (left, right) for each parameter


class Plain:
    """SGD at a fixed rate on one process: the product adds straight into the parameter."""

    moments: Sequence[Matrix] = ()

    def __init__(self, backend: Backend, parameters: Sequence[Matrix], rate: float) -> None:
        self.backend, self.parameters, self.rate = backend, parameters, rate

    def step(self, factors: Factors, now: Any) -> None:
        for i, (left, right) in enumerate(factors):
            with self.backend.lane(i):
                self.backend.product(left.T, right, self.parameters[i], self.rate, 1)
        self.backend.join()


class Momentum:
    """The gradient, times `scale`, goes through a buffer, where a team can sum it."""

    moments_each = 1

    def __init__(
        self, backend: Backend, parameters: Sequence[Matrix], moments: Sequence[Array],
        scale: float,
        decays: Sequence[float],
    ) -> None:  # fmt: skip
        """`moments` resumes a run, if not empty. Each parameter has its own weight decay."""
        self.backend, self.parameters, self.scale, self.decays = backend, parameters, scale, decays
        self.gradients = [backend.zeros(*p.shape) for p in parameters]
        self.moments = [backend.upload(m) for m in moments] or [
            backend.zeros(*p.shape) for p in parameters for _ in range(self.moments_each)
        ]

    def step(self, factors: Factors, now: Any) -> None:
        backend, waits = self.backend, []
        for i, (left, right) in enumerate(factors):
            with backend.lane(i):
                backend.product(left.T, right, self.gradients[i], self.scale, 0)
                waits.append(backend.start_sum(self.gradients[i]))  # overlaps the next product
        for i, wait in enumerate(waits):
            with backend.lane(i):
                wait()
                self.apply(i, now)
        backend.join()

    def apply(self, i: int, now: Any) -> None:
        self.backend.momentum(
            self.parameters[i], self.gradients[i], self.moments[i], self.decays[i], now
        )


class Adam(Momentum):
    moments_each = 2

    def apply(self, i: int, now: Any) -> None:
        mean, square = self.moments[2 * i : 2 * i + 2]
        self.backend.adam(self.parameters[i], self.gradients[i], mean, square, self.decays[i], now)
