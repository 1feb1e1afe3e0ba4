"""The CPU's plain mode, which is the paper's method: every product is the BLAS library's.

Each thread calls SciPy's BLAS single-threaded on a block of the result, and finishes that block
while it is in cache. One pool of threads thus does both the products and the elementwise work.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import get_cython_function_address

from ...errors import UnavailableError
from ...rows import Array
from ..team import Team
from . import blas
from .backend import CpuBackend
from .compiling import at, cached, external, pieces, serial, start_of
from .formulas import SCALE, SLOPE, Numbers, activate
from .spreading import LEADER, claim, post_this_call, spread

_sgemm, _dgemm = (
    external(
        name, get_cython_function_address("scipy.linalg.cython_blas", name), *[types.intp] * 13
    )
    for name in ("sgemm", "dgemm")
)
_limit_this_thread = external("limit_this_thread", blas.per_thread_limiter() or 1, types.intc)


@lru_cache(1024)
def _block_size(m: int, n: int, threads: int) -> tuple[int, int]:
    """Return a height and a width that cut an `m` by `n` result into a block for each thread."""
    grids = [(down, threads // down) for down in range(1, threads + 1) if threads % down == 0]
    down, across = min(grids, key=lambda grid: m / grid[0] + 0.3 * n / grid[1])
    return max(math.ceil(m / down), 1), math.ceil(n / (16 * across)) * 16


@serial
def _multiply(
    a: Array, b: Array, out: Array, block: Any, flips: Any, alpha: float, beta: float
) -> None:
    """Compute one block of `out`. BLAS is column-major, so it gets `out.T = b.T @ a.T`."""
    top, bottom, left, right = block
    flip_a, flip_b = flips
    size = out.itemsize
    # BLAS takes every argument by address.
    ints, reals = np.empty(8, np.int32), np.empty(2, out.dtype)
    p, q = np.intp(ints.ctypes.data), np.intp(reals.ctypes.data)
    ints[0], ints[1] = ord("T") if flip_b else ord("N"), ord("T") if flip_a else ord("N")
    ints[2], ints[3], ints[4] = right - left, bottom - top, a.shape[0] if flip_a else a.shape[1]
    ints[5], ints[6], ints[7] = b.shape[1], a.shape[1], out.shape[1]
    reals[0], reals[1] = alpha, beta
    in_a = top if flip_a else top * a.shape[1]
    in_b = left * b.shape[1] if flip_b else left
    args = (
        p, p + 4, p + 8, p + 12, p + 16, q,
        np.intp(b.ctypes.data) + size * in_b, p + 20,
        np.intp(a.ctypes.data) + size * in_a, p + 24, q + size,
        np.intp(out.ctypes.data) + size * (top * out.shape[1] + left), p + 28,
    )  # fmt: skip
    if size == 4:
        _sgemm(*args)
    else:
        _dgemm(*args)
    ints[0] = reals[0] = 0  # This keeps both arrays alive until BLAS returns.


@cached(allocates=True)
def product(
    thread: int, a: Array, b: Array, out: Array, x: Array, kind: int, numbers: Numbers,
    flips: Any, block_size: Any, threads: int, limited_by_thread: bool, counters: Array,
) -> None:  # fmt: skip
    if thread == LEADER:
        for other in range(threads):
            counters[other] = 0
        post_this_call()
        spread(threads)
        return
    if limited_by_thread:
        _limit_this_thread(1)
    m, n = out.shape
    height, width = block_size
    across = pieces(n, width)
    alpha = numbers.factor if kind == SCALE else 1.0
    while True:
        number = claim(start_of(counters), pieces(m, height) * across, thread, threads)
        if number < 0:
            return
        top, left = number // across * height, number % across * width
        bottom, right = min(top + height, m), min(left + width, n)
        _multiply(a, b, out, (top, bottom, left, right), flips, alpha, numbers.keep)
        for i in range(top, top if kind == SCALE else bottom):
            z = at(start_of(out), i * n + left)
            other = at(start_of(x), i * n + left if kind == SLOPE else left)
            activate(kind, z, z, other, right - left, numbers.factor)


class PlainBackend(CpuBackend):
    launch = "plain"

    def __init__(self, precision: str, team: Team, count: int | None = None) -> None:
        super().__init__(precision, team, count)
        if not blas.facts() and count not in (None, blas.own_threads()):
            raise UnavailableError("This BLAS library chooses its own threads.")

    def describe(self) -> dict[str, Any]:
        return super().describe() | ({} if blas.facts() else {"threads": blas.own_threads()})

    @contextmanager
    def working(self) -> Iterator[None]:
        with super().working(), blas.limited(1):
            yield

    def _product(
        self, a: Array, b: Array, out: Array, kind: int, numbers: Numbers, x: Array
    ) -> None:
        flip_a, flip_b = not a.flags.c_contiguous, not b.flags.c_contiguous
        # A library that we cannot limit gets whole products, and starts its own threads.
        threads = self.threads if blas.facts() else 1
        product(
            LEADER, a.T if flip_a else a, b.T if flip_b else b, out, x, kind, numbers,
            (flip_a, flip_b), _block_size(*out.shape, threads), threads,
            blas.per_thread_limiter() is not None, self._counters,
        )  # fmt: skip
