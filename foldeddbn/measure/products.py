"""This module times square products: the library's for Figure 4, and the fused mode's."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..backends import Backend, open_backend
from ..errors import UnavailableError, require_memory
from . import CheckError, Measurement, news
from .checks import Multiply, check_backend, check_library, check_product
from .options import Options
from .sampling import Sampler, Watch, settle, take_in_turn, timed

LONGEST = 3.0  # A size is skipped if one product would take more seconds than this.
LONGEST_QUICK = 0.3  # A quick run has this limit instead.


def _repeats(n: int) -> int:
    """Return how many products to launch at once, as timing one small one would time Python."""
    return int(np.clip(2**28 // n**3, 1, 100))


def _checked_sampler(
    backend: Backend, product: Multiply, n: int, rate: float, watch: Watch
) -> Sampler:
    backend.require(f"A {n} by {n} product", 3 * n**2)
    require_memory(f"Checking a {n} by {n} product", 5 * n**2 * backend.dtype.itemsize)
    options = watch.options
    expected = 2 * n**3 / rate
    if expected > (LONGEST_QUICK if options.quick else np.inf if options.full else LONGEST):
        raise UnavailableError("One product would take too long. Set FOLDEDDBN_FULL=1 to run it.")
    a, b = np.random.default_rng(0).standard_normal((2, n, n), backend.dtype.type)
    out = backend.zeros(n, n)
    operands = (backend.upload(a), backend.upload(b), out)
    repeats = _repeats(n)

    def products() -> None:
        for _ in range(repeats):
            product(*operands)

    multiply = products
    if repeats > 1:
        multiply = backend.record(products)
        multiply()  # This first run makes the checked run a replay.
        backend.write(np.zeros_like(a), out)
    first = timed(backend, multiply)
    check_product(backend, a, b, out)
    return Sampler(watch, backend, multiply, first)


def _sweep(
    backend: Backend, product: Multiply, n: Sequence[int], rate: float, options: Options
) -> list[Measurement | Exception]:
    """Time all the sizes in `n` in turn, and return a measurement or an error for each.

    The best rate so far predicts the next size's time, so that a moment of other work causes no
    size to be skipped.
    """
    watch = Watch(backend, options)
    samplers = {}
    outcomes: dict[int, Measurement | Exception] = {}
    for size in n:
        try:
            samplers[size] = _checked_sampler(backend, product, size, rate, watch)
            rate = max(rate, 2 * size**3 * _repeats(size) / samplers[size].warm_seconds)
            news.tell(status=f"n = {size}")
        except (UnavailableError, CheckError) as error:
            # A traceback would keep the size's matrices in memory.
            outcomes[size] = error.with_traceback(None)
    news.tell(status=f"{len(samplers)} sizes take turns")
    take_in_turn(list(samplers.values()))
    for size, sampler in samplers.items():
        series = {"seconds": [seconds / _repeats(size) for seconds in sampler.samples]}
        notes = {"flops": {"seconds": 2 * size**3}, **sampler.counts}
        outcomes[size] = Measurement(series, notes, backend.describe())
    return [outcomes[size] for size in n]


def gemm(
    n: Sequence[int], device: str, precision: str, options: Options
) -> list[Measurement | Exception]:
    backend = open_backend(device, precision, "plain" if device == "cpu" else None)
    rate = check_library(backend)
    with backend.using_library():
        return _sweep(backend, backend.library_product, n, rate, options)


def fused_gemm(n: Sequence[int], precision: str, options: Options) -> list[Measurement | Exception]:
    backend = open_backend("cpu", precision, "fused")
    rate = check_backend(backend)
    settle()
    peaks = [backend.peak_flops()]
    with backend.working():
        outcomes = _sweep(backend, partial(backend.product, alpha=1, beta=0), n, rate, options)
    peaks.append(backend.peak_flops())
    for outcome in outcomes:
        if isinstance(outcome, Measurement) and all(peaks):
            outcome.notes["peak"] = max(filter(None, peaks))
    return outcomes
