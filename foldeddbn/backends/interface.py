"""Every back end implements these classes, and the core uses nothing else of a device."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from ..rows import Array, Rows
from .team import Action, Team

Matrix = Any  # A matrix lies on the device, and has `.shape`, `.T` and slices of rows.


class Product(NamedTuple):
    """This describes the product `factor * a @ b`, which has not been computed yet."""

    a: Matrix
    b: Matrix
    factor: float


class Clock(ABC):
    """A clock times work on the device that runs it, and not on the host that launches it."""

    @abstractmethod
    def mark(self) -> None: ...

    @abstractmethod
    def laps(self) -> Array:
        """Wait for the work, return the seconds between successive marks, and forget them."""


class Feed(ABC):
    """A feed brings batches of rows, and each step's row of the plan, to the device."""

    plan_row: Any  # The feed keeps the current step's row of the plan here.

    @abstractmethod
    def steps(self, order: Array, plan: Array) -> Iterator[int]:
        """Yield each step's number. A step must first call `gather`, exactly once.

        Its rows are `order[START:STOP]`, where START and STOP come from its row of the plan.
        """

    @abstractmethod
    def gather(self, out: Matrix) -> None:
        """Load and scale this step's rows."""


class Backend(ABC):
    """Every operation writes into a given buffer, and may return before the work is done."""

    precision: str
    library_precision: str  # `library_product` computes in this precision.
    dtype: np.dtype[Any]
    team: Team
    marks_cost_time: bool = False
    # If true, `momentum` and `adam` accept a Product as `g`, and fuse the update into it.
    steps_ride_on_products: bool = False

    def __init__(self, precision: str, team: Team) -> None:
        self.precision = self.library_precision = precision
        self.team = team
        self.dtype = np.dtype("float64" if precision == "float64" else "float32")

    @abstractmethod
    def zeros(self, rows: int, columns: int) -> Matrix: ...

    @abstractmethod
    def write(self, host: Array, out: Matrix) -> None:
        """Fill a whole matrix that `zeros` or `upload` made."""

    def upload(self, host: Array, copy: bool = True) -> Matrix:
        """Put an array on the device, where a vector becomes one row.

        Without `copy`, the result may share memory with `host`.
        """
        out = self.zeros(*np.atleast_2d(host).shape)
        self.write(host, out)
        return out

    @abstractmethod
    def download(self, matrix: Matrix) -> Array: ...

    @abstractmethod
    def require(self, what: str, numbers: int) -> None:
        """Raise an error at once if this many numbers do not fit in the device's memory."""

    @abstractmethod
    def feed(self, rows: Rows, batch: int, reused: bool) -> Feed:
        """Make a feed of the rows. If they are `reused`, it may keep them all on the device."""

    @abstractmethod
    def clock(self) -> Clock: ...

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Describe the hardware and the libraries that are really in use."""

    @abstractmethod
    def working(self) -> AbstractContextManager[Any]:
        """Return the context in which every operation below, except `library_product`, must run."""

    @abstractmethod
    def using_library(self) -> AbstractContextManager[Any]:
        """Return the context for `library_product`, which gives it the back end's threads."""

    @abstractmethod
    def library_product(self, a: Matrix, b: Matrix, out: Matrix) -> None:
        """Compute `out = a @ b` with one call of the BLAS library."""

    def peak_flops(self) -> float | None:
        """Measure the rate of bare multiply-adds, or return None where that cannot be done."""
        return None

    def skipped_operations(self) -> int:
        """Count the operations that products have left out so far because an operand was zero."""
        return 0

    @abstractmethod
    def product(self, a: Matrix, b: Matrix, out: Matrix, alpha: float, beta: float) -> None:
        """Compute `out = alpha * a @ b + beta * out`."""

    @abstractmethod
    def layer(
        self, a: Matrix, w: Matrix, bias: Matrix, out: Matrix, logistic: bool, sign: int = 1
    ) -> None:
        """Compute `out = sign * f(a @ w + bias)`, where `f` is logistic or else the identity."""

    @abstractmethod
    def back(self, d: Matrix, w: Matrix, a: Matrix, out: Matrix, logistic: bool) -> None:
        """Compute `out = d @ w`, times `a * (1 - a)` if `logistic`."""

    @abstractmethod
    def residual(self, x: Matrix, y: Matrix, out: Matrix, slope: bool) -> None:
        """Compute `out = x - y`, times `y * (1 - y)` if `slope`.

        The sum of `(x - y) ** 2` is added to the error that `take_error` returns.
        """

    @abstractmethod
    def take_error(self) -> float:
        """Wait for the device, and return the squared error summed since the last call."""

    @abstractmethod
    def sample(self, mean: Matrix, out: Matrix, logistic: bool, plan_row: Any, first: int) -> None:
        """Draw samples with this mean, which are Bernoulli if `logistic` and else unit Gaussian.

        Each draw is a hash of the plan's KEY and the element's place, with rows counted from
        `first`.
        """

    @abstractmethod
    def momentum(self, w: Matrix, g: Matrix, v: Matrix, decay: float, plan_row: Any) -> None:
        """Compute `v = MOMENTUM * v + RATE * (g - decay * w)`, and then `w += v`."""

    @abstractmethod
    def adam(
        self, w: Matrix, g: Matrix, m: Matrix, v: Matrix,
        decay: float, beta2: float, epsilon: float, plan_row: Any,
    ) -> None:  # fmt: skip
        """Update `m`, `v` and `w` in place, by the formulas in `core.optimizers.Adam`."""

    def start_sum(self, matrix: Matrix) -> Action:
        return self.team.start_sum(matrix)

    def record(self, step: Action) -> Action:
        """Make `step` cheap to repeat. It may neither allocate memory nor wait for the device."""
        return step

    def stop_recording(self, fault: str) -> bool:
        """Turn off the replay of recorded steps because of `fault`, and say whether it was on."""
        return False

    def lane(self, number: int) -> AbstractContextManager[Any]:
        """Enter a lane, which is a queue of work. Different lanes may overlap until `join`."""
        return nullcontext()

    def join(self) -> None:
        """Make all later work wait for every lane."""
        return
