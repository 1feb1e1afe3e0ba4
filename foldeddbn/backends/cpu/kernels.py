"""These are the CPU's loops other than products. Each thread takes a share of the rows."""

import math
from typing import Any

import numpy as np
from numba import njit

from ...rows import Array
from ..plan import KEY, START
from .compiling import at, cached, serial, start_of
from .formulas import Numbers, flush, step
from .spreading import LEADER, post_this_call, share, spread


@cached()
def gather(
    thread: int, threads: int, values: Array, order: Array, plan_row: Array, offset: Array,
    span: Array, out: Array,
) -> None:  # fmt: skip
    if thread == LEADER:
        post_this_call()
        spread(threads)
        return
    for i in share(len(out), thread, threads):
        row = order[int(plan_row[START]) + i]
        for j in range(out.shape[1]):
            out[i, j] = (values[row, j] - offset[j]) / span[j]


@njit(fastmath={"contract", "reassoc"})
def _squared_distance(x: Array, y: Array, i: int) -> float:
    total = 0.0
    for j in range(x.shape[1]):
        total += np.float64(x[i, j] - y[i, j]) ** 2
    return total


@cached()
def residual(
    thread: int, threads: int, x: Array, y: Array, out: Array, slope: bool, errors: Array
) -> None:
    """Each row's error is kept apart, so that their sum does not depend on the threads."""
    if thread == LEADER:
        post_this_call()
        spread(threads)
        return
    one = out.dtype.type(1)
    for i in share(len(out), thread, threads):
        errors[i] += _squared_distance(x, y, i)
        for j in range(out.shape[1]):
            factor = y[i, j] * (one - y[i, j]) if slope else one
            out[i, j] = flush((x[i, j] - y[i, j]) * factor)


@serial
def _draw(key: Any, count: int) -> tuple[float, float]:
    """Make two uniform numbers of 24 bits from output `count` of SplitMix64 seeded with `key`."""
    u = np.uint64
    z = key + u(count) * u(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u(30))) * u(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u(27))) * u(0x94D049BB133111EB)
    z ^= z >> u(31)
    return (np.int32(z >> u(40)) + 0.5) / 2**24, (np.int32(z & u(0xFFFFFF)) + 0.5) / 2**24


@cached()
def sample(
    thread: int, threads: int, mean: Array, out: Array, logistic: bool, plan_row: Array, first: int
) -> None:
    if thread == LEADER:
        post_this_call()
        spread(threads)
        return
    key = np.uint64(plan_row[KEY])
    width = out.shape[1]
    for i in share(len(out), thread, threads):
        start = (first + i) * width
        if logistic:
            for j in range(width):
                out[i, j] = _draw(key, start + j)[0] < mean[i, j]
        else:
            for j in range(width):
                u, v = _draw(key, start + j)
                out[i, j] = mean[i, j] + math.sqrt(-2 * math.log(u)) * math.cos(2 * math.pi * v)


@cached()
def optimizer_step(
    thread: int, threads: int, kind: int, numbers: Numbers, plan_row: Array,
    w: Array, g: Array, m: Array, v: Array,
) -> None:  # fmt: skip
    if thread == LEADER:
        post_this_call()
        spread(threads)
        return
    width = w.shape[1]
    for i in share(len(w), thread, threads):
        g_row, w_row = at(start_of(g), i * width), at(start_of(w), i * width)
        m_row, v_row = at(start_of(m), i * width), at(start_of(v), i * width)
        step(kind, g_row, w_row, m_row, v_row, width, numbers, start_of(plan_row))
