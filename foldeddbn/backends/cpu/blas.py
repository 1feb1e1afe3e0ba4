"""SciPy's BLAS library: what it is, and how many threads it may start."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg
from threadpoolctl import OpenBLASController, ThreadpoolController

from .threads import usable_cores


@cache
def _libraries() -> list[Any]:
    """SciPy's comes first. Wheels load a second one for NumPy, which we do not call."""
    scipy.linalg.get_blas_funcs("gemm")
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    return sorted(found, key=lambda library: "numpy" in library.filepath)


@cache
def facts() -> dict[str, Any]:
    """Empty for a library that threadpoolctl cannot see or limit, such as Apple's Accelerate."""
    return dict(_libraries()[0].info()) if _libraries() else {}


@contextmanager
def limited(threads: int) -> Iterator[int | None]:
    """Sets the count, up as well as down. Gives what the library then reports, if it can."""
    before = [library.num_threads for library in _libraries()]
    OpenBLASController.clear_controlling_thread(force=True)  # or only one Python thread could
    for library in _libraries():
        library.set_num_threads(threads)
    try:
        yield _libraries()[0].num_threads if _libraries() else None
    finally:
        for library, count in zip(_libraries(), before, strict=True):
            library.set_num_threads(count)
        OpenBLASController.clear_controlling_thread()


def own_threads() -> int:
    """The most that a library uses which we cannot limit."""
    limit = os.environ.get("VECLIB_MAXIMUM_THREADS", "")
    return int(limit) if limit.isdecimal() else usable_cores()


@cache
def per_thread_limiter() -> int | None:
    """Where `limited` binds only the calling thread: the address of a C function that sets the
    count, for each worker to call."""
    if facts().get("internal_api") == "mkl":
        name = "MKL_Set_Num_Threads_Local"
    elif facts().get("internal_api") == "openblas" and facts()["threading_layer"] == "openmp":
        name = "omp_set_num_threads"
    else:
        return None
    function = getattr(_libraries()[0].dynlib, name, None)
    return ctypes.cast(function, ctypes.c_void_p).value if function else None
