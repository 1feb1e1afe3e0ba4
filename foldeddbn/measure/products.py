"""Figure 4: one square product through the BLAS library."""

import numpy as np

from ..backends import open_backend
from ..errors import UnavailableError, require_memory
from . import Measurement
from .checks import check_backend, check_product
from .options import Options
from .sampling import sample, timed

LONGEST, LONGEST_QUICK = 3.0, 0.3  # seconds for one product
MAX_REPEATS = 100


def gemm(n: int, device: str, precision: str, options: Options) -> Measurement:
    backend = open_backend(device, precision)
    backend.require(f"A {n} by {n} product", 3 * n**2)
    require_memory(f"Checking a {n} by {n} product", 5 * n**2 * backend.dtype.itemsize)
    expected = 2 * n**3 / check_backend(backend)
    longest = LONGEST_QUICK if options.quick else np.inf if options.full else LONGEST
    if expected > longest:
        raise UnavailableError(f"One product would take about {expected:.1f} s: --full runs it.")
    a, b = np.random.default_rng(0).standard_normal((2, n, n), backend.dtype.type)
    out = backend.zeros(n, n)
    operands = (backend.upload(a), backend.upload(b), out)
    repeats = int(np.clip(2**32 // n**3, 1, MAX_REPEATS))

    def products() -> None:  # one launch for all, or a small product would time Python
        for _ in range(repeats):
            backend.library_product(*operands)

    multiply = backend.record(products)
    multiply()
    backend.write(np.zeros_like(a), out)
    first = timed(backend, multiply)
    check_product(backend, a, b, out)
    series = {
        "seconds": [seconds / repeats for seconds in sample(backend, multiply, first, options)]
    }
    return Measurement(series, {"flops": {"seconds": 2 * n**3}}, backend.describe())
