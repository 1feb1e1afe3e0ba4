"""A back end must pass these checks before it is timed. `step_checks` checks the trainers."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..backends import Backend, Matrix
from ..rows import Array
from . import CheckError, news

# These are the largest relative errors allowed in one product and in one step's update.
PRODUCT_ERROR = {"float64": 1e-12, "float32": 2e-5, "tf32": 1.2e-3, "bfloat16": 1e-2}
STEP_ERROR = {"float64": 1e-10, "float32": 1e-3, "tf32": 2e-2, "bfloat16": 1e-1}
Multiply = Callable[[Matrix, Matrix, Matrix], None]


def relative_error(got: Array, expected: Array) -> float:
    """Return infinity if there is nothing to compare, so that an empty check cannot pass."""
    scale = np.linalg.norm(expected)
    if got.shape != expected.shape or not scale > 0:
        return np.inf
    return float(np.linalg.norm(got - expected) / scale)


def require_close(what: str, got: Array, expected: Array, tolerance: float) -> None:
    if not (error := relative_error(got, expected)) <= tolerance:
        raise CheckError(
            f"{what} is off the float64 reference by {error:.1e}, and {tolerance:.0e} is allowed."
        )


def require_update(
    before: Sequence[Array], after: Sequence[Array], expected: Sequence[Array], precision: str
) -> None:
    """Check each parameter's change, as one step moves it too little to show in its value."""
    if not len(before) == len(after) == len(expected) > 0:
        raise CheckError("The check has no parameters to compare.")
    for i, (old, new, change) in enumerate(zip(before, after, expected, strict=True)):
        moved = np.asarray(new, "f8") - old
        rounding = np.finfo(new.dtype).eps * np.linalg.norm(new) / (np.linalg.norm(change) or 1)
        tolerance = STEP_ERROR[precision] + float(rounding)
        require_close(f"The update of parameter {i}", moved, change, tolerance)


def _require_arithmetic(backend: Backend, product: Multiply, precision: str) -> None:
    """Check that products have this precision, whatever the environment has switched on.

    The size of a product's error shows which arithmetic made it.
    """
    a, b = np.random.default_rng(0).standard_normal((2, 512, 512)).astype(backend.dtype)
    expected = np.array([np.einsum("k,kj->j", row, b, dtype="f8") for row in a[::32]])
    out = backend.zeros(512, 512)
    product(backend.upload(a), backend.upload(b), out)
    error = relative_error(backend.download(out)[::32], expected)
    found = next((name for name, limit in PRODUCT_ERROR.items() if error <= limit), "wrong")
    if found != precision:
        remedy = " Unset NVIDIA_TF32_OVERRIDE." if "tf32" in (found, precision) else ""
        raise CheckError(
            f"Products are {found} (relative error {error:.1e}), not {precision}.{remedy}"
        )


def check_clock(backend: Backend) -> float:
    """Check that the clock covers the work that the host waits for, and return a rough FLOP/s."""
    clock = backend.clock()
    for n in (512, 1024, 2048, 4096, 8192):
        operands = [backend.zeros(n, n) for _ in range(3)]
        tries = []
        for _ in range(3):
            backend.take_error()
            began = time.perf_counter()
            clock.mark()
            backend.library_product(*operands)
            clock.mark()
            seconds = clock.laps()[0]
            backend.take_error()
            tries.append((seconds, time.perf_counter() - began))
        if (wall := min(wall for _, wall in tries)) > 0.004:
            break
    if (share := max(seconds / wall for seconds, wall in tries)) < 0.5:
        raise CheckError(
            f"The device's clock saw only {share:.0%} of a {n} by {n} product, so it does not wait "
            "for the work to finish."
        )
    return float(2 * n**3 / wall)


def check_precision(backend: Backend) -> None:
    """Check the precision of the product that training uses."""
    with backend.working():
        _require_arithmetic(backend, partial(backend.product, alpha=1, beta=0), backend.precision)


def check_library(backend: Backend) -> float:
    """Check the library's product and the clock, and return a rough FLOP/s."""
    with backend.using_library():
        _require_arithmetic(backend, backend.library_product, backend.library_precision)
        return check_clock(backend)


def check_backend(backend: Backend) -> float:
    """Check both kinds of product and the clock, and return a rough FLOP/s."""
    news.tell_of_compiling()
    check_precision(backend)
    return check_library(backend)


def check_product(backend: Backend, a: Array, b: Array, out: Matrix) -> None:
    """Check that `out` is `a @ b` by Freivalds' test.

    Every element of `out` takes part, at the cost of three products with a vector.
    """
    times = partial(np.einsum, "ij,j->i", dtype="f8")
    v = np.random.default_rng(1).standard_normal(b.shape[1])
    got = times(backend.download(out), v)
    expected = times(a, times(b, v))
    require_close("The product", got, expected, PRODUCT_ERROR[backend.precision])
