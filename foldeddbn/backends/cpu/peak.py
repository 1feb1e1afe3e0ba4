"""Measures the CPU's peak, which is the rate of a loop of nothing but fused multiply-adds."""

import time
from typing import Any

import numpy as np

from ...rows import Array
from . import features
from .compiling import aligned_zeros, at, cached, start_of
from .spreading import LEADER, post_this_call, spread
from .vectors import ROWS, VECTORS, spin

ROUNDS = 2_000_000


@cached()
def multiply_adds(thread: int, scratches: Array, rounds: int, bf16: Any) -> None:
    if thread == LEADER:
        post_this_call()
        spread(len(scratches))
        return
    spin(at(start_of(scratches), thread * scratches.shape[1]), rounds, bf16)


def flops(precision: str, threads: int) -> float:
    """Return the best rate of a few short loops."""
    numbers = aligned_zeros(threads, 1024, np.dtype("f8" if precision == "float64" else "f4"))
    bf16 = True if precision == "bfloat16" else None
    seconds = []
    for _ in range(5):
        began = time.perf_counter()
        multiply_adds(LEADER, numbers, ROUNDS, bf16)
        seconds.append(time.perf_counter() - began)
    terms = ROWS * VECTORS * features.VECTOR_BYTES // (2 if bf16 else numbers.itemsize)
    return 2 * terms * ROUNDS * threads / min(seconds)
