"""An optimizer updates the parameters from their gradients.

Each gradient is one product, `left.T @ right`. It points downhill, so it is added.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..backends import Backend, Matrix, Product
from ..rows import Array

Factors = Sequence[tuple[Matrix, Matrix]]  # There is one pair (left, right) for each parameter.


class Pace(NamedTuple):
    rate: float
    momentum: float
    schedule: str


@dataclass
class Optimizer(ABC):
    backend: Backend
    parameters: Sequence[Matrix]
    moments: Sequence[Matrix]  # A resumed run brings its moments, and a new run brings none.

    @abstractmethod
    def step(self, factors: Factors, plan_row: Any) -> None: ...

    def corrected(self, rates: Array, momentum: float, steps_done: int, fill: Array) -> Array:
        """Return the rate for each step of an epoch. `fill` says how full each batch is."""
        return rates


@dataclass
class Plain(Optimizer):
    """This is the paper's SGD, `w += rate * g`. The product adds straight into the parameter."""

    rate: float

    def step(self, factors: Factors, plan_row: Any) -> None:
        for i, (left, right) in enumerate(factors):
            with self.backend.lane(i):
                self.backend.product(left.T, right, self.parameters[i], self.rate, 1)
        self.backend.join()


@dataclass
class Momentum(Optimizer):
    """This is SGD with momentum: `v = momentum * v + rate * (g - decay * w)`, then `w += v`.

    Where the back end allows it, the update is fused into the product. Otherwise, as when several
    processes sum their gradients, `g` is first written to a buffer.
    """

    DEFAULTS = Pace(rate=1e-3, momentum=0.0, schedule="constant")
    MOMENTS = 1  # The optimizer keeps this many extra matrices for each parameter.
    AVERAGES = False  # If true, fine-tuning takes the mean over a batch instead of the sum.

    divisor: int  # The gradient is a sum over rows, divided by this number.
    decays: Sequence[float]  # Each parameter has its own weight decay.

    def __post_init__(self) -> None:
        zeros = self.backend.zeros
        self.fused = self.backend.steps_ride_on_products and self.backend.team.size == 1
        self.gradients = [] if self.fused else [zeros(*p.shape) for p in self.parameters]
        if self.moments:
            self.moments = [self.backend.upload(m) for m in self.moments]
        else:
            self.moments = [zeros(*p.shape) for p in self.parameters for _ in range(self.MOMENTS)]

    def step(self, factors: Factors, plan_row: Any) -> None:
        backend = self.backend
        if self.fused:
            for i, (left, right) in enumerate(factors):
                g = Product(left.T, right, 1 / self.divisor)
                self.apply(i, self.parameters[i], g, plan_row)
            return
        waits = []
        for i, (left, right) in enumerate(factors):
            with backend.lane(i):
                backend.product(left.T, right, self.gradients[i], 1 / self.divisor, 0)
                # The sum over the processes overlaps the next product.
                waits.append(backend.start_sum(self.gradients[i]))
        for i, wait in enumerate(waits):
            with backend.lane(i):
                wait()
                self.apply(i, self.parameters[i], self.gradients[i], plan_row)
        backend.join()

    def apply(self, i: int, w: Matrix, g: Matrix, plan_row: Any) -> None:
        self.backend.momentum(w, g, self.moments[i], self.decays[i], plan_row)


class Adam(Momentum):
    """This is AdamW, which takes the recipe's momentum as beta1:

    m += (1 - beta1) * (g - m)
    v += (1 - beta2) * (g * g - v)
    w += RATE * (m / (sqrt(v) + epsilon) - decay * w)
    """

    DEFAULTS = Pace(rate=5e-3, momentum=0.9, schedule="linear")
    MOMENTS = 2
    AVERAGES = True
    BETA2 = 0.99
    EPSILON = 1e-8

    def corrected(self, rates: Array, momentum: float, steps_done: int, fill: Array) -> Array:
        t = steps_done + np.arange(1, len(rates) + 1)
        bias_correction = np.sqrt(1 - self.BETA2**t) / (1 - momentum**t)
        # Without `fill`, a short batch would take a full step.
        return rates * bias_correction * fill

    def apply(self, i: int, w: Matrix, g: Matrix, plan_row: Any) -> None:
        m, v = self.moments[2 * i : 2 * i + 2]
        self.backend.adam(w, g, m, v, self.decays[i], self.BETA2, self.EPSILON, plan_row)


# A recipe chooses its optimizer by one of these names.
OPTIMIZERS: dict[str, type[Momentum]] = {"adam": Adam, "sgd": Momentum}
