"""The CPU back end: NumPy arrays, SciPy's BLAS, and the loops in `kernels`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from threading import RLock
from typing import Any

import numba
import numpy as np
import scipy
from joblib import cpu_count
from scipy.linalg import get_blas_funcs
from threadpoolctl import ThreadpoolController

from ...errors import require_memory
from ...rows import Array, Rows
from ..interface import Backend, Clock, Feed, Matrix
from ..plan import START, STOP
from ..team import Team
from . import kernels

# OpenBLAS kernels that multiply up to 100**3 terms without first repacking the operands.
UNPACKED = ("SkylakeX", "Cooperlake", "SapphireRapids")
_BUSY = RLock()  # BLAS's thread count is global, so one Python thread works at a time.


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def usable_cores() -> int:
    """Cores that affinity and container limits leave to this process."""
    return int(cpu_count())


def _blas_facts() -> dict[str, Any]:
    """SciPy's BLAS. Wheels load a second one for NumPy, which we do not call."""
    loaded = sorted(_blas().info(), key=lambda library: "numpy" in library["filepath"])
    return loaded[0] if loaded else {}


@lru_cache(1024)
def _layout(
    m: int, n: int, k: int, flip_a: bool, flip_b: bool, threads: int, tiled_rows: int
) -> tuple[int, ...]:
    """How to cut an `m` by `n` result: (flip_a, flip_b, a block's size, a tile's size)."""
    if not flip_a and 1 < m <= tiled_rows:
        # Repacking the weights for so few rows would cost a third of the product.
        tile = (100, 8, 1024) if flip_b else (126, 64, 120)
        height = m if n >= 2 * 64 * threads and m <= 2 * tile[0] else tile[0]
        return (int(flip_a), int(flip_b), height, 64, *tile)
    grids = [(down, threads // down) for down in range(1, threads + 1) if threads % down == 0]
    down, across = min(grids, key=lambda grid: m / grid[0] + 0.3 * n / grid[1])
    height, width = max(-(-m // down), 1), -(-n // (16 * across)) * 16
    return (int(flip_a), int(flip_b), height, width, height, width, max(k, 1))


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
    """Reads rows where they lie, so a memory-mapped file streams by itself."""

    def __init__(self, rows: Rows) -> None:
        self.values = np.asarray(rows.values).view()
        self.scaling = rows.scaling
        self.direct = self.values.flags.c_contiguous and self.values.dtype in ("u1", "f4", "f8")

    def steps(self, order: Array, plan: Array) -> Iterator[int]:
        self.order = order
        for step in range(len(plan)):
            self.plan_row = plan[step]
            yield step

    def gather(self, out: Array) -> None:
        values = self.values
        index = self.order[int(self.plan_row[START]) : int(self.plan_row[STOP])]
        if not self.direct:
            values = np.ascontiguousarray(values[index], "f8")
            index = np.arange(len(index))
        values.flags.writeable = False  # or Numba compiles once for each state of this flag
        kernels.gather(values, index, self.scaling.offset, self.scaling.span, out)


class CpuBackend(Backend):
    def __init__(self, precision: str, team: Team) -> None:
        super().__init__(precision, team)
        blas = _blas_facts()
        cores = max(1, usable_cores() // team.sharing_cores)
        self.threads = min(cores, blas.get("num_threads", cores), numba.get_num_threads())
        unpacked = blas.get("architecture") in UNPACKED
        self._tiled_rows = 0 if not unpacked else 300 if precision == "float32" else 1024
        self._gemm = get_blas_funcs("gemm", dtype=self.dtype)
        self._error = 0.0

    def zeros(self, rows: int, columns: int) -> Array:
        spare = np.zeros(rows * columns + 16, self.dtype)
        skip = -spare.ctypes.data % 64 // self.dtype.itemsize  # start on a cache line
        return spare[skip : skip + rows * columns].reshape(rows, columns)

    def write(self, host: Array, out: Array) -> None:
        out[...] = host

    def upload(self, host: Array, copy: bool = True) -> Matrix:
        if copy:
            return super().upload(host)
        return np.require(np.atleast_2d(host), self.dtype, ["C", "W", "E"])

    def download(self, matrix: Array) -> Array:
        return matrix.copy()

    def require(self, what: str, numbers: int) -> None:
        require_memory(what, numbers * self.dtype.itemsize * self.team.local_size)

    def feed(self, rows: Rows, batch: int, reused: bool) -> Feed:
        return CpuFeed(rows)

    def clock(self) -> Clock:
        return CpuClock()

    def describe(self) -> dict[str, Any]:
        blas = _blas_facts()
        built_with = scipy.show_config("dicts")["Build Dependencies"]["blas"]
        return {
            "blas": blas.get("internal_api", built_with["name"]),
            "blas_version": blas.get("version"),
            "blas_kernel": blas.get("architecture"),
            "blas_threads": blas.get("num_threads"),
            "threads": self.threads,
        }

    @contextmanager
    def working(self) -> Iterator[None]:
        with _BUSY, _blas().limit(limits=1):
            before = numba.get_num_threads()
            numba.set_num_threads(self.threads)
            try:
                yield
            finally:
                numba.set_num_threads(before)

    def library_product(self, a: Array, b: Array, out: Array) -> None:
        self._gemm(1.0, b.T, a.T, 0.0, out.T, 0, 0, 1)

    def _product(
        self, a: Array, b: Array, out: Array, alpha: float, beta: float,
        epilogue: int, other: Array, sign: int = 1,
    ) -> None:  # fmt: skip
        flip_a, flip_b = not a.flags.c_contiguous, not b.flags.c_contiguous
        layout = _layout(*out.shape, len(b), flip_a, flip_b, self.threads, self._tiled_rows)
        a, b = a.T if flip_a else a, b.T if flip_b else b
        kernels.product(a, b, out, layout, alpha, beta, epilogue, other, sign, self.threads)

    def product(self, a: Array, b: Array, out: Array, alpha: float, beta: float) -> None:
        self._product(a, b, out, float(alpha), float(beta), kernels.PLAIN, out)

    def layer(
        self, a: Array, w: Array, bias: Array, out: Array, logistic: bool, sign: int = 1
    ) -> None:
        epilogue = kernels.LOGISTIC if logistic else kernels.BIAS
        self._product(a, w, out, 1.0, 0.0, epilogue, bias, sign)

    def back(self, d: Array, w: Array, a: Array, out: Array, logistic: bool) -> None:
        self._product(d, w, out, 1.0, 0.0, kernels.SLOPE if logistic else kernels.PLAIN, a)

    def residual(self, x: Array, y: Array, out: Array, slope: bool) -> None:
        self._error += kernels.residual(x, y, out, slope)

    def take_error(self) -> float:
        error = self._error
        self._error = 0.0
        return error

    def sample(self, mean: Array, out: Array, logistic: bool, plan_row: Array, first: int) -> None:
        kernels.sample(mean, out, logistic, plan_row, first)

    def momentum(self, w: Array, g: Array, v: Array, decay: float, plan_row: Array) -> None:
        kernels.momentum(w, g, v, float(decay), plan_row)

    def adam(
        self, w: Array, g: Array, m: Array, v: Array,
        decay: float, beta2: float, epsilon: float, plan_row: Array,
    ) -> None:  # fmt: skip
        kernels.adam(w, g, m, v, float(decay), beta2, epsilon, plan_row)
