"""What the core asks of a device."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from ..inputs import Array, Rows

Matrix = Any  # Two-dimensional and on the device. It has `.shape`, `.T` and slices of rows.
Action = Callable[[], None]

# The columns of an epoch's plan, which has a row for each step. A recorded step freezes its host
# scalars, so whatever changes from step to step is read from here.
START, STOP, RATE, MOMENTUM, KEY = range(5)
ADAM_BETA2, ADAM_EPSILON = 0.99, 1e-8


def batch_sizes(rows: int, batch: int) -> list[int]:
    return [min(batch, rows - start) for start in range(0, rows, batch)]


def plan_for(sizes: Sequence[int]) -> Array:
    plan = np.zeros((len(sizes), 5))
    plan[:, STOP] = np.cumsum(sizes)
    plan[:, START] = plan[:, STOP] - sizes
    return plan


class Team:
    """The processes that share each batch: here, one. `foldeddbn.mpi` has the other kind."""

    host = ""
    rank = local_rank = 0
    size = local_size = 1  # "local" means on this host
    sharing_cores = 1  # how many of them may run on the same cores as this one
    seconds = 0.0  # spent on communication so far

    def share(self, rows: int) -> slice:
        """This process's part of `rows` rows."""
        return slice(rows * self.rank // self.size, rows * (self.rank + 1) // self.size)

    def gather(self, value: Any) -> list[Any]:
        """Every process's `value`, in rank order."""
        return [value]

    def fail(self, announce: Action) -> None:
        """Announce an error once for the whole team, which then ends."""
        announce()

    def start_sum(self, array: Array) -> Action:
        """Begin to sum `array` over the team, in place. The result waits for the end."""
        return lambda: None


SOLO = Team()


class Clock(ABC):
    """Times work where it runs, not where it is launched."""

    @abstractmethod
    def mark(self) -> None: ...

    @abstractmethod
    def laps(self) -> Array:
        """Wait for the work, return the seconds between successive marks, and forget them."""


class Feed(ABC):
    """Brings batches of rows, and each step's line of the plan, to the device."""

    now: Any  # the current line of the plan

    @abstractmethod
    def steps(self, order: Array, plan: Array) -> Iterator[int]:
        """Step `i` takes the rows `order[START:STOP]`, and must call `gather` once, first."""

    @abstractmethod
    def gather(self, out: Matrix) -> None:
        """Load and scale this step's rows."""


class Backend(ABC):
    """Every operation writes into a given buffer, and may return before the work is done."""

    marks_cost_time = False

    def __init__(self, precision: str, team: Team) -> None:
        self.precision, self.team = precision, team
        self.dtype = np.dtype("float64" if precision == "float64" else "float32")

    @abstractmethod
    def zeros(self, rows: int, columns: int) -> Matrix: ...

    @abstractmethod
    def write(self, host: Array, out: Matrix) -> None:
        """Fill a whole matrix that `zeros` or `upload` made."""

    def upload(self, host: Array, copy: bool = True) -> Matrix:
        """A vector becomes one row. Without `copy` the result may share memory with `host`."""
        out = self.zeros(*np.atleast_2d(host).shape)
        self.write(host, out)
        return out

    @abstractmethod
    def download(self, matrix: Matrix) -> Array: ...

    @abstractmethod
    def require(self, what: str, numbers: int) -> None:
        """Refuse at once if this many numbers do not fit."""

    @abstractmethod
    def feed(self, rows: Rows, batch: int, reused: bool) -> Feed:
        """`reused` rows are worth keeping on the device, if they fit."""

    @abstractmethod
    def clock(self) -> Clock: ...

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The hardware and libraries that are really in use."""

    @abstractmethod
    def working(self) -> AbstractContextManager[Any]:
        """The operations below, except `library_product`, run inside this context."""

    @abstractmethod
    def library_product(self, a: Matrix, b: Matrix, out: Matrix) -> None:
        """`out = a @ b` as one call of the BLAS library: the ceiling that we measure against."""

    @abstractmethod
    def product(self, a: Matrix, b: Matrix, out: Matrix, alpha: float, beta: float) -> None:
        """`out = alpha * a @ b + beta * out`"""

    @abstractmethod
    def layer(
        self, a: Matrix, w: Matrix, bias: Matrix, out: Matrix, logistic: bool, sign: int = 1
    ) -> None:
        """`out = sign * f(a @ w + bias)`, where `f` is the logistic function or the identity."""

    @abstractmethod
    def back(self, d: Matrix, w: Matrix, a: Matrix, out: Matrix, logistic: bool) -> None:
        """`out = d @ w`, times `a * (1 - a)` if `logistic`."""

    @abstractmethod
    def residual(self, x: Matrix, y: Matrix, out: Matrix, slope: bool) -> None:
        """`out = x - y`, times `y * (1 - y)` if `slope`. Adds `(x - y) ** 2` to the error."""

    @abstractmethod
    def take_error(self) -> float:
        """The sum of squares since the last call. Waits for the device."""

    @abstractmethod
    def sample(self, mean: Matrix, out: Matrix, logistic: bool, now: Any, first: int) -> None:
        """Bernoulli or unit Gaussian draws: a hash of KEY and the row, counted from `first`."""

    @abstractmethod
    def momentum(self, w: Matrix, g: Matrix, v: Matrix, decay: float, now: Any) -> None:
        """`v = MOMENTUM * v + RATE * (g - decay * w)`, then `w += v`."""

    @abstractmethod
    def adam(self, w: Matrix, g: Matrix, m: Matrix, v: Matrix, decay: float, now: Any) -> None:
        """One AdamW step up `g`. MOMENTUM is beta1, and RATE includes the bias correction."""

    def start_sum(self, matrix: Matrix) -> Action:
        return self.team.start_sum(matrix)

    def record(self, step: Action) -> Action:
        """`step`, made cheap to repeat. It may neither allocate nor wait for the device."""
        return step

    def lane(self, number: int) -> AbstractContextManager[Any]:
        """Until `join`, work in different lanes may run side by side."""
        return nullcontext()

    def join(self) -> None:  # noqa: B027
        """Later work waits for all lanes."""
