"""The CPU's parallel loops, compiled by Numba on first use and cached on disk.

Each thread calls SciPy's BLAS single-threaded on a block of the result, and finishes that block
while it is in cache. One pool of threads thus does both the products and the elementwise work.
"""

import math
from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import njit, prange, types
from numba.extending import get_cython_function_address, intrinsic, overload

from ...rows import Array
from ..plan import KEY, MOMENTUM, RATE

PLAIN, BIAS, LOGISTIC, SLOPE = range(4)  # epilogues: what follows a product

_OPTIONS: Any = {"error_model": "numpy", "fastmath": {"contract"}}
_serial = njit(**_OPTIONS)
_parallel = njit(parallel=True, cache=True, nogil=True, **_OPTIONS)


def _blas(name: str) -> Any:
    add_symbol(f"foldeddbn_{name}", get_cython_function_address("scipy.linalg.cython_blas", name))
    return types.ExternalFunction(f"foldeddbn_{name}", types.void(*[types.intp] * 13))


_sgemm, _dgemm = _blas("sgemm"), _blas("dgemm")


def _typed_claim(_: Any, counter: Any) -> Any:
    """Atomic `counter[0]++`: a thread on a slower core takes fewer blocks."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = context.make_array(counter)(context, builder, args[0]).data
        return builder.atomic_rmw("add", address, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counter), emit


_claim: Any = intrinsic(_typed_claim)


def _flush(x: Any) -> Any:
    """Zero for a value whose square would be denormal, which some CPUs compute very slowly."""


@overload(_flush, jit_options=_OPTIONS)
def _typed_flush(x: Any) -> Any:
    real = np.dtype(x.name).type
    tiny = real(8 * math.sqrt(np.finfo(real).tiny))
    zero = real(0)

    def flush(x: Any) -> Any:
        return zero if abs(x) < tiny else x

    return flush


def _logistic(z: Any) -> Any:
    """`1 / (1 + exp(-z))` in a form that LLVM vectorises, which a call to `exp` is not."""


@overload(_logistic, jit_options=_OPTIONS)
def _typed_logistic(z: Any) -> Any:
    real, whole = np.dtype(z.name).type, np.dtype(f"int{z.bitwidth}").type
    degree, limit = (7, real(40)) if z.bitwidth == 32 else (12, real(340))
    taylor = tuple(real(1 / math.factorial(n)) for n in range(degree, -1, -1))
    bits, bias = np.finfo(real).nmant, np.finfo(real).maxexp - 1
    # Adding `shift` rounds to a whole number n, and leaves n + bias in the low bits.
    shift = real(1.5 * 2**bits + bias)
    one = real(1)
    log2e = real(1 / math.log(2))
    ln2_high, ln2_low = real(0.693359375), real(-2.1219444005469058e-4)

    def logistic(z: Any) -> Any:
        x = limit if z < -limit else -z
        x = -limit if x < -limit else x
        shifted = x * log2e + shift
        n = shifted - shift
        r = x - n * ln2_high - n * ln2_low  # exp(x) = 2**n * exp(r)
        series = taylor[0]
        for i in range(1, degree + 1):
            series = series * r + taylor[i]
        return one / (one + series * whole(real(shifted).view(whole) << bits).view(real))

    return logistic


@_serial
def _multiply(
    a: Array, b: Array, out: Array, block: Any, layout: Any, alpha: float, beta: float
) -> None:
    """One block of `out`, tile by tile. BLAS is column-major, so it gets `out.T = b.T @ a.T`."""
    top, bottom, left, right = block
    flip_a, flip_b, _, _, tile_m, tile_n, tile_k = layout
    depth = a.shape[0] if flip_a else a.shape[1]
    size = out.itemsize
    # BLAS takes every argument by address.
    ints, reals = np.empty(8, np.int32), np.empty(2, out.dtype)
    p, q = np.intp(ints.ctypes.data), np.intp(reals.ctypes.data)
    ints[0], ints[1] = ord("T") if flip_b else ord("N"), ord("T") if flip_a else ord("N")
    ints[5], ints[6], ints[7] = b.shape[1], a.shape[1], out.shape[1]
    for j in range(left, right, tile_n):
        for k in range(0, max(depth, 1), tile_k):
            for i in range(top, bottom, tile_m):
                ints[2], ints[3] = min(tile_n, right - j), min(tile_m, bottom - i)
                ints[4] = min(tile_k, depth - k)
                reals[0], reals[1] = alpha, beta if k == 0 else 1
                in_a = k * a.shape[1] + i if flip_a else i * a.shape[1] + k
                in_b = j * b.shape[1] + k if flip_b else k * b.shape[1] + j
                args = (
                    p, p + 4, p + 8, p + 12, p + 16, q,
                    np.intp(b.ctypes.data) + size * in_b, p + 20,
                    np.intp(a.ctypes.data) + size * in_a, p + 24, q + size,
                    np.intp(out.ctypes.data) + size * (i * out.shape[1] + j), p + 28,
                )  # fmt: skip
                if size == 4:
                    _sgemm(*args)
                else:
                    _dgemm(*args)


@_serial
def _finish(out: Array, other: Array, block: Any, epilogue: int, sign: int) -> None:
    top, bottom, left, right = block
    one = out.dtype.type(1)
    factor = out.dtype.type(sign)
    for i in range(top, bottom):
        z = out[i, left:right]
        x = other[i if epilogue == SLOPE else 0, left:right]  # the activations, or the bias
        if epilogue == BIAS:
            for j in range(len(z)):
                z[j] = factor * (z[j] + x[j])
        elif epilogue == LOGISTIC:
            for j in range(len(z)):
                z[j] = factor * _logistic(z[j] + x[j])
        else:
            for j in range(len(z)):
                z[j] = _flush(z[j] * x[j] * (one - x[j]))


@_parallel
def product(
    a: Array, b: Array, out: Array, layout: Any, alpha: float, beta: float,
    epilogue: int, other: Array, sign: int, threads: int,
) -> None:  # fmt: skip
    m, n = out.shape
    height, width = layout[2], layout[3]
    across = -(-n // width)
    blocks = -(-m // height) * across
    counter = np.empty(1, np.int64)
    counter[0] = 0
    for _ in prange(threads):
        number = _claim(counter)
        while number < blocks:
            top, left = number // across * height, number % across * width
            block = (top, min(top + height, m), left, min(left + width, n))
            _multiply(a, b, out, block, layout, alpha, beta)
            if epilogue != PLAIN:
                _finish(out, other, block, epilogue, sign)
            number = _claim(counter)


@_parallel
def gather(values: Array, index: Array, offset: Array, span: Array, out: Array) -> None:
    for i in prange(len(out)):
        row = values[index[i]]
        for j in range(out.shape[1]):
            out[i, j] = (row[j] - offset[j]) / span[j]


@njit(fastmath={"contract", "reassoc"})
def _squared_distance(x: Array, y: Array) -> float:
    total = 0.0
    for j in range(len(x)):
        total += np.float64(x[j] - y[j]) ** 2
    return total


@_parallel
def residual(x: Array, y: Array, out: Array, slope: bool) -> float:
    one = out.dtype.type(1)
    total = 0.0
    for i in prange(len(out)):
        total += _squared_distance(x[i], y[i])
        for j in range(out.shape[1]):
            factor = y[i, j] * (one - y[i, j]) if slope else one
            out[i, j] = _flush((x[i, j] - y[i, j]) * factor)
    return total


@_serial
def _draw(key: Any, count: int) -> tuple[float, float]:
    """Two uniform numbers of 24 bits, from output `count` of SplitMix64 seeded with `key`."""
    u = np.uint64
    z = key + u(count) * u(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u(30))) * u(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u(27))) * u(0x94D049BB133111EB)
    z ^= z >> u(31)
    return (np.int32(z >> u(40)) + 0.5) / 2**24, (np.int32(z & u(0xFFFFFF)) + 0.5) / 2**24


@_parallel
def sample(mean: Array, out: Array, logistic: bool, plan_row: Array, first: int) -> None:
    key = np.uint64(plan_row[KEY])
    width = out.shape[1]
    for i in prange(len(out)):
        start = (first + np.int64(i)) * width
        if logistic:
            for j in range(width):
                out[i, j] = _draw(key, start + j)[0] < mean[i, j]
        else:
            for j in range(width):
                u, v = _draw(key, start + j)
                out[i, j] = mean[i, j] + math.sqrt(-2 * math.log(u)) * math.cos(2 * math.pi * v)


@_parallel
def momentum(w: Array, g: Array, v: Array, decay: float, plan_row: Array) -> None:
    real = w.dtype.type
    keep, rate = real(plan_row[MOMENTUM]), real(plan_row[RATE])
    shrink = real(decay)
    for i in prange(len(w)):
        for j in range(w.shape[1]):
            step = _flush(keep * v[i, j] + rate * (g[i, j] - shrink * w[i, j]))
            v[i, j] = step
            w[i, j] += step


@_parallel
def adam(
    w: Array,
    g: Array,
    m: Array,
    v: Array,
    decay: float,
    beta2: float,
    epsilon: float,
    plan_row: Array,
) -> None:
    real = w.dtype.type
    rate = real(plan_row[RATE])
    floor = real(epsilon)
    shrink = real(decay)
    gain1, gain2 = real(1 - plan_row[MOMENTUM]), real(1 - beta2)
    for i in prange(len(w)):
        for j in range(w.shape[1]):
            slope = _flush(g[i, j])
            mean = _flush(m[i, j] + gain1 * (slope - m[i, j]))
            square = _flush(v[i, j] + gain2 * (slope * slope - v[i, j]))
            m[i, j], v[i, j] = mean, square
            w[i, j] += rate * (mean / (np.sqrt(square) + floor) - shrink * w[i, j])
