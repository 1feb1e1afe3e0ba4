"""These loops take timed samples, and take them again if other work disturbs them."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
from asv_runner.statistics import compute_stats

from ..backends import Backend
from ..host.load import Load
from . import news
from .options import Options

TIGHT = 0.02  # Sampling stops once the median is known to this relative error.
BUDGET = 1.5  # Extra samples are taken only until all of them add up to this many seconds.
LONG_BUDGET = 8  # Slow work takes fewer than the usual samples, to stay within these seconds.
# A sample lasts about this many seconds, so that other work shows in the system's tick counts.
SHORTEST = 0.1
RETAKE_SECONDS = 40  # One cell, or one sweep, may spend this long on retakes.
LONGEST_WAIT = 2  # A retake waits at most this many seconds for other work to end.
CEILING_SIZE = 2048  # The GEMM rate is measured on square matrices of this size.
T = TypeVar("T")


def settle() -> None:
    """Wait, a second at most, for a library's idle threads to stop spinning on the cores."""
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.002:
            return


def timed(backend: Backend, work: Callable[[], object], number: int = 1) -> float:
    """Run `work` `number` times, and return the mean seconds by the back end's clock."""
    clock = backend.clock()
    clock.mark()
    for _ in range(number):
        work()
    clock.mark()
    return float(clock.laps()[0] / number)


class Watch:
    """A watch takes a sample again if other work disturbed it, while its budget lasts."""

    def __init__(self, backend: Backend, options: Options) -> None:
        self.threads = backend.describe().get("threads", 1)  # A GPU needs one thread to feed it.
        self.options = options
        self.seconds_left = 0.0 if options.quick else float(RETAKE_SECONDS)

    def take(self, sample: Callable[[], T], counts: Counter[str]) -> T:
        """Return the value of `sample()`, and add to the `counts`.

        "taken" counts the samples that were kept, "disturbed" those of them that were still
        disturbed, and "retakes" those that were thrown away.
        """
        while True:
            load = Load()
            value = sample()
            disturbed = load.disturbs(self.threads)
            if not disturbed or self.seconds_left <= 0 or self.options.late():
                counts.update(taken=1, disturbed=int(disturbed), retakes=0)
                return value
            counts["retakes"] += 1
            news.tell(say="Other work is using the cores. Waiting, and taking that sample again.")
            self._wait_for_quiet()
            self.seconds_left -= time.perf_counter() - load.began

    def _wait_for_quiet(self) -> None:
        for _ in range(round(LONGEST_WAIT / 0.1)):
            load = Load()
            time.sleep(0.1)
            if not load.disturbs(self.threads):
                return


class Sampler:
    """A sampler collects the samples of `work`, whose warm-up has just taken `warm_seconds`."""

    def __init__(
        self, watch: Watch, backend: Backend, work: Callable[[], object], warm_seconds: float
    ) -> None:
        if warm_seconds < SHORTEST / 3:
            warm_seconds = timed(backend, work, 3)
        self.watch = watch
        self.warm_seconds = warm_seconds
        self.number = max(1, round(SHORTEST / warm_seconds))
        self._time = partial(timed, backend, work, self.number)
        self.samples: list[float] = []
        self.counts = Counter[str]()

    def take(self) -> None:
        self.samples.append(self.watch.take(self._time, self.counts))

    def done(self) -> bool:
        """Say whether to stop. Extra samples are taken until the median is tight or time is up."""
        options = self.watch.options
        if len(self.samples) < options.least_samples:
            return options.cut_short(self.samples, LONG_BUDGET)
        if options.quick or options.samples or self.number * sum(self.samples) > BUDGET:
            return True
        median, stats = compute_stats(self.samples, 1)
        return bool(stats["ci_99_b"] - stats["ci_99_a"] <= 2 * TIGHT * median)


def take_in_turn(samplers: list[Sampler]) -> None:
    """Take one sample from each sampler, round after round, until all are done.

    A burst of other work then cannot spoil every sample of any one of them.
    """
    while samplers := [sampler for sampler in samplers if not sampler.done()]:
        for sampler in samplers:
            sampler.take()


class Ceiling:
    """This measures the GEMM rate and, where that is possible, the hardware's peak.

    The GEMM rate is the library's on a square product. Both are taken between a benchmark's
    samples, so that they drift with the machine as the samples do.
    """

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        shape = (CEILING_SIZE, CEILING_SIZE)
        rng = np.random.default_rng(0)
        operands = [backend.upload(rng.standard_normal(shape, "f")) for _ in range(3)]
        self._multiply = partial(backend.library_product, *operands)
        self.flops: list[float] = []
        self.peak = 0.0

    def take(self) -> None:
        with self.backend.using_library():
            number = max(1, round(0.05 / timed(self.backend, self._multiply)))
            self.flops.append(2 * CEILING_SIZE**3 / timed(self.backend, self._multiply, number))
        settle()
        self.peak = max(self.peak, self.backend.peak_flops() or 0)

    def notes(self) -> dict[str, float]:
        """Return the median GEMM rate, and the best peak, as nothing can make that too fast."""
        found = {"peak": self.peak} if self.peak else {}
        if self.backend.library_precision == self.backend.precision:
            found["ceiling"] = float(np.median(self.flops))
        return found
