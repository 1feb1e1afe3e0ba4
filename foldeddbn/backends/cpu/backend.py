"""The CPU's two modes share everything but the product, which `plain` and `fused` each supply."""

import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import scipy

from ...errors import require_memory
from ...rows import Array, Rows
from ..interface import Backend, Clock, Feed, Matrix, Product
from ..plan import COLUMNS, START, STOP
from ..team import Team
from . import features, kernels, peak, threads
from .compiling import aligned_zeros
from .formulas import ADAM_STEP, BIAS, LOGISTIC, MOMENTUM_STEP, SCALE, SLOPE, Numbers
from .recording import Launcher

DIRECT = tuple(map(np.dtype, ("u1", "f4", "f8")))  # `gather` reads these types without a copy.
THREAD_NUMBERS = 2**13  # An elementwise loop takes one more thread for each so many numbers.


def _useful_threads(most: int, out: Array) -> int:
    """Return how many threads an elementwise kernel is worth."""
    return min(most, out.size // THREAD_NUMBERS + 1)


class CpuClock(Clock):
    def __init__(self) -> None:
        self.marks: list[float] = []

    def mark(self) -> None:
        self.marks.append(time.perf_counter())

    def laps(self) -> Array:
        laps = np.diff(self.marks)
        self.marks.clear()
        return laps


class CpuFeed(Feed):
    """This feed reads the rows where they lie, so a memory-mapped file is never loaded whole.

    Every buffer is allocated here, once, because a recorded step keeps their addresses.
    """

    def __init__(self, launcher: Launcher, threads: int, rows: Rows, batch: int) -> None:
        self.launcher = launcher
        self.threads = threads
        self.values = np.asarray(rows.values)
        self.scaling = rows.scaling
        self.order = np.zeros(len(rows), "i8")
        self.plan_row = np.zeros(COLUMNS)
        self.direct = self.values.flags.c_contiguous and self.values.dtype in DIRECT
        self.converted = np.zeros((0 if self.direct else batch, self.values.shape[1]))
        self.source = (self.values if self.direct else self.converted).view()
        self.source.flags.writeable = False  # Numba would compile for both states.

    def steps(self, order: Array, plan: Array) -> Iterator[int]:
        self.order[: len(order)] = order
        for step, plan_row in enumerate(plan):
            self.plan_row[:] = plan_row
            if not self.direct:
                start, stop = int(plan_row[START]), int(plan_row[STOP])
                self.converted[: stop - start] = self.values[order[start:stop]]
                self.order[start:stop] = np.arange(stop - start)
            yield step

    def gather(self, out: Array) -> None:
        useful = _useful_threads(self.threads, out)
        self.launcher.launch(
            kernels.gather, useful, self.source, self.order, self.plan_row,
            self.scaling.offset, self.scaling.span, out,
        )  # fmt: skip


class CpuBackend(Backend):
    launch: str

    def __init__(self, precision: str, team: Team, count: int | None = None) -> None:
        super().__init__(precision, team)
        self.library_precision = "float32" if precision == "bfloat16" else precision
        self.threads = threads.choose(count, team.sharing_cores)
        self._counters = np.zeros(self.threads, "i8")  # `spreading.claim` counts blocks here.
        self._errors: dict[int, Array] = {}  # Each size of batch has a sum for each of its rows.
        self.launcher = Launcher()

    def zeros(self, rows: int, columns: int) -> Array:
        if rows <= 16:  # Aligning so small a matrix would cost more than it saves.
            return np.zeros((rows, columns), self.dtype)
        return aligned_zeros(rows, columns, self.dtype)

    def write(self, host: Array, out: Array) -> None:
        out[...] = host

    def upload(self, host: Array, copy: bool = True) -> Matrix:
        if copy:
            return super().upload(host)
        # Numba would compile again for a read-only array.
        matrix = np.asarray(host if host.ndim == 2 else host[None], self.dtype, order="C")
        return matrix if matrix.flags.writeable else matrix.copy()

    def download(self, matrix: Array) -> Array:
        return matrix.copy()

    def require(self, what: str, numbers: int) -> None:
        require_memory(what, numbers * self.dtype.itemsize * self.team.local_size)

    def feed(self, rows: Rows, batch: int, reused: bool) -> Feed:
        return CpuFeed(self.launcher, self.threads, rows, batch)

    def clock(self) -> Clock:
        return CpuClock()

    def describe(self) -> dict[str, Any]:
        from . import blas

        facts = blas.facts()
        built_with = scipy.show_config("dicts")["Build Dependencies"]["blas"]
        with self.using_library() as library_threads:
            described = {
                "blas": facts.get("internal_api", built_with["name"]),
                "blas_version": facts.get("version"),
                "blas_kernel": facts.get("architecture"),
                "blas_threads": library_threads,
                "threads": self.threads,
                "launched": self.launch,
            }
        return described | ({"numba_settings": features.SETTINGS} if features.SETTINGS else {})

    def working(self) -> AbstractContextManager[Any]:
        return threads.turn(self.threads)

    @contextmanager
    def using_library(self) -> Iterator[int | None]:
        from . import blas

        with threads.turn(self.threads), blas.limited(self.threads) as reported:
            yield reported

    def library_product(self, a: Array, b: Array, out: Array) -> None:
        gemm = scipy.linalg.blas.dgemm if out.itemsize == 8 else scipy.linalg.blas.sgemm
        gemm(1.0, b.T, a.T, 0.0, out.T, 0, 0, 1)

    def peak_flops(self) -> float | None:
        if not features.WIDE_FMA:  # Our loop may not use the widest instructions there.
            return None
        with self.working():
            return peak.flops(self.precision, self.threads)

    @abstractmethod
    def _product(
        self, a: Array, b: Array, out: Array, kind: int, numbers: Numbers, x: Array
    ) -> None:
        """Compute `a @ b`, and apply the formula of this `kind`, which may also take `x`."""

    def product(self, a: Array, b: Array, out: Array, alpha: float, beta: float) -> None:
        self._product(a, b, out, SCALE, Numbers(float(alpha), float(beta)), out)

    def layer(
        self, a: Array, w: Array, bias: Array, out: Array, logistic: bool, sign: int = 1
    ) -> None:
        self._product(a, w, out, LOGISTIC if logistic else BIAS, Numbers(float(sign)), bias)

    def back(self, d: Array, w: Array, a: Array, out: Array, logistic: bool) -> None:
        self._product(d, w, out, SLOPE if logistic else SCALE, Numbers(), a)

    def _elementwise(self, kernel: Any, out: Array, *arguments: Any) -> None:
        self.launcher.launch(kernel, _useful_threads(self.threads, out), *arguments)

    def residual(self, x: Array, y: Array, out: Array, slope: bool) -> None:
        if len(out) not in self._errors:
            self._errors[len(out)] = np.zeros(len(out))
        self._elementwise(kernels.residual, out, x, y, out, slope, self._errors[len(out)])

    def take_error(self) -> float:
        total = 0.0
        for rows in sorted(self._errors):
            total += float(self._errors[rows].sum())
            self._errors[rows][:] = 0
        return total

    def sample(self, mean: Array, out: Array, logistic: bool, plan_row: Array, first: int) -> None:
        self._elementwise(kernels.sample, out, mean, out, logistic, plan_row, first)

    def _step(
        self, kind: int, numbers: Numbers, plan_row: Array,
        w: Array, g: Array | Product, m: Array, v: Array,
    ) -> None:  # fmt: skip
        self._elementwise(kernels.optimizer_step, w, kind, numbers, plan_row, w, g, m, v)

    def momentum(
        self, w: Array, g: Array | Product, v: Array, decay: float, plan_row: Array
    ) -> None:
        self._step(MOMENTUM_STEP, Numbers(decay=float(decay)), plan_row, w, g, v, v)

    def adam(
        self, w: Array, g: Array | Product, m: Array, v: Array,
        decay: float, beta2: float, epsilon: float, plan_row: Array,
    ) -> None:  # fmt: skip
        numbers = Numbers(decay=float(decay), beta2=beta2, epsilon=epsilon)
        self._step(ADAM_STEP, numbers, plan_row, w, g, m, v)
