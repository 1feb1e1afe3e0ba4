"""These formulas follow a product, a row at a time, in both of the CPU's modes."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from ..plan import MOMENTUM, RATE
from .compiling import OPTIONS, Pointer, inlined, like, serial

SCALE, BIAS, LOGISTIC, SLOPE, MOMENTUM_STEP, ADAM_STEP = range(6)  # A formula has one kind.


class Numbers(NamedTuple):
    """These are a formula's constants."""

    factor: float = 1.0  # It multiplies the product, or gives an activation its sign.
    keep: float = 0.0  # It multiplies what the result held before.
    decay: float = 0.0
    beta2: float = 0.0
    epsilon: float = 0.0


def flush(x: Any) -> Any:
    """Return `x`, or zero if its square would be denormal. Some CPUs are very slow on those."""


@overload(flush, jit_options=OPTIONS)
def _typed_flush(x: Any) -> Any:
    real = np.dtype(x.name).type
    tiny = real(8 * math.sqrt(np.finfo(real).tiny))
    zero = real(0)

    def flushed(x: Any) -> Any:
        return zero if abs(x) < tiny else x

    return flushed


def _logistic(z: Any) -> Any:
    """Compute `1 / (1 + exp(-z))` without a call to `exp`, which LLVM would not vectorise."""


@overload(_logistic, jit_options=OPTIONS)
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


@inlined
def activate(kind: int, z: Pointer, out: Pointer, x: Pointer, count: int, sign: float) -> None:
    """Add the bias `x` to `z` and activate it, or multiply `z` by the slope at activations `x`.

    `out` may be `z` itself.
    """
    one, factor = like(out, 1), like(out, sign)
    if kind == BIAS:
        for j in range(count):
            out[j] = factor * (z[j] + x[j])
    elif kind == LOGISTIC:
        for j in range(count):
            out[j] = factor * _logistic(z[j] + x[j])
    else:
        for j in range(count):
            out[j] = flush(z[j] * x[j] * (one - x[j]))


@serial
def step(
    kind: int, g: Pointer, w: Pointer, m: Pointer, v: Pointer, count: int, n: Numbers,
    plan_row: Pointer,
) -> None:  # fmt: skip
    """Take one step of `core.optimizers`. With momentum alone, `m` is the velocity."""
    factor, rate, decay = like(w, n.factor), like(w, plan_row[RATE]), like(w, n.decay)
    if kind == MOMENTUM_STEP:
        keep = like(w, plan_row[MOMENTUM])
        for j in range(count):
            velocity = flush(keep * m[j] + rate * (factor * g[j] - decay * w[j]))
            m[j] = velocity
            w[j] += velocity
    else:
        gain1, gain2 = like(w, 1 - plan_row[MOMENTUM]), like(w, 1 - n.beta2)
        floor = like(w, n.epsilon)
        for j in range(count):
            slope = flush(factor * g[j])
            mean = flush(m[j] + gain1 * (slope - m[j]))
            square = flush(v[j] + gain2 * (slope * slope - v[j]))
            m[j] = mean
            v[j] = square
            w[j] += rate * (mean / (np.sqrt(square) + floor) - decay * w[j])
