"""Figure 4: square products through the BLAS library."""

from collections.abc import Sequence

import numpy as np

from ..backends import Backend, open_backend
from ..errors import UnavailableError, require_memory
from . import CheckError, Measurement
from .checks import check_backend, check_product
from .options import Options
from .sampling import Sampler, Watch, take_in_turn, timed

LONGEST, LONGEST_QUICK = 3.0, 0.3  # seconds for one product


def _repeats(n: int) -> int:
    """Products for each launch, as one small product would time Python."""
    return int(np.clip(2**28 // n**3, 1, 100))


def _checked_sampler(backend: Backend, n: int, rate: float, watch: Watch) -> Sampler:
    backend.require(f"A {n} by {n} product", 3 * n**2)
    require_memory(f"Checking a {n} by {n} product", 5 * n**2 * backend.dtype.itemsize)
    options = watch.options
    expected = 2 * n**3 / rate
    if expected > (LONGEST_QUICK if options.quick else np.inf if options.full else LONGEST):
        raise UnavailableError(f"One product would take about {expected:.1f} s: --full runs it.")
    a, b = np.random.default_rng(0).standard_normal((2, n, n), backend.dtype.type)
    out = backend.zeros(n, n)
    operands = (backend.upload(a), backend.upload(b), out)
    repeats = _repeats(n)

    def products() -> None:
        for _ in range(repeats):
            backend.library_product(*operands)

    multiply = products
    if repeats > 1:
        multiply = backend.record(products)
        multiply()  # so that the checked run is a replay
        backend.write(np.zeros_like(a), out)
    first = timed(backend, multiply)
    check_product(backend, a, b, out)
    return Sampler(watch, backend, multiply, first)


def gemm(
    n: Sequence[int], device: str, precision: str, options: Options
) -> list[Measurement | Exception]:
    """Every size in `n` at once. One that is skipped or wrong has its error in its place.

    The best rate so far predicts the next size's time, so a moment's other work skips none.
    """
    backend = open_backend(device, precision)
    rate = check_backend(backend)
    watch = Watch(backend, options)
    samplers = {}
    outcomes: dict[int, Measurement | Exception] = {}
    for size in n:
        try:
            samplers[size] = _checked_sampler(backend, size, rate, watch)
            rate = max(rate, 2 * size**3 * _repeats(size) / samplers[size].warm_seconds)
        except (UnavailableError, CheckError) as error:
            outcomes[size] = error.with_traceback(None)  # which would hold on to its matrices
    take_in_turn(list(samplers.values()))
    for size, sampler in samplers.items():
        series = {"seconds": [seconds / _repeats(size) for seconds in sampler.samples]}
        notes = {"flops": {"seconds": 2 * size**3}, **sampler.counts}
        outcomes[size] = Measurement(series, notes, backend.describe())
    return [outcomes[size] for size in n]
