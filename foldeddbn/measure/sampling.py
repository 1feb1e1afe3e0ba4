"""Timing loops."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from asv_runner.statistics import compute_stats

from ..backends import Backend
from .options import Options

TIGHT = 0.02  # the interval's half-width over the median, at which sampling stops
BUDGET = 1.0  # seconds for all samples
SHORTEST = 0.01  # seconds for one sample
CEILING_SIZE = 2048


def settle() -> None:
    """Wait, a second at most, for a library's idle threads to stop spinning on the cores."""
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.002:
            return


def timed(backend: Backend, work: Callable[[], object], number: int = 1) -> float:
    clock = backend.clock()
    clock.mark()
    for _ in range(number):
        work()
    clock.mark()
    return float(clock.laps()[0] / number)


def sample(
    backend: Backend, work: Callable[[], object], warm_seconds: float, options: Options
) -> list[float]:
    """Time `work`, which has just taken `warm_seconds`, until the median is tight or time is up."""
    if warm_seconds < SHORTEST * 10:
        warm_seconds = timed(backend, work, 3)
    number = max(1, round(SHORTEST / warm_seconds))
    end = time.perf_counter() + (0 if options.quick else BUDGET)
    samples = [timed(backend, work, number) for _ in range(options.least_samples)]
    while time.perf_counter() < end:
        median, stats = compute_stats(samples, 1)
        if stats["ci_99_b"] - stats["ci_99_a"] <= 2 * TIGHT * median:
            break
        samples.append(timed(backend, work, number))
    return samples


class Ceiling:
    """The library's rate on a square product. Taken between samples, it drifts as they do."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        shape = (CEILING_SIZE, CEILING_SIZE)
        rng = np.random.default_rng(0)
        operands = [backend.upload(rng.standard_normal(shape, "f")) for _ in range(3)]
        self._multiply = partial(backend.library_product, *operands)
        self.flops: list[float] = []

    def take(self) -> None:
        number = max(2, round(SHORTEST / timed(self.backend, self._multiply)))
        self.flops.append(2 * CEILING_SIZE**3 / timed(self.backend, self._multiply, number))
        settle()

    def notes(self) -> dict[str, float]:
        return {"ceiling": float(np.median(self.flops))}
