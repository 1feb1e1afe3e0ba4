"""Identifies SciPy's BLAS library, and limits the threads that it starts."""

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
    """List the loaded BLAS libraries, with SciPy's first. NumPy's wheel loads another one."""
    scipy.linalg.get_blas_funcs("gemm")
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    return sorted(found, key=lambda library: "numpy" in library.filepath)


@cache
def facts() -> dict[str, Any]:
    """Describe the library. There are no facts on one that threadpoolctl cannot see or limit,
    such as Apple's Accelerate."""
    return dict(_libraries()[0].info()) if _libraries() else {}


@contextmanager
def limited(threads: int) -> Iterator[int | None]:
    """Raise or lower the number of threads, and yield the number that the library then reports."""
    before = [library.num_threads for library in _libraries()]
    # Without this, threadpoolctl would let only one Python thread set the number.
    OpenBLASController.clear_controlling_thread(force=True)
    for library in _libraries():
        library.set_num_threads(threads)
    try:
        yield _libraries()[0].num_threads if _libraries() else None
    finally:
        for library, count in zip(_libraries(), before, strict=True):
            library.set_num_threads(count)
        OpenBLASController.clear_controlling_thread()


def own_threads() -> int:
    """Return the most threads that a library will use if we cannot limit it."""
    limit = os.environ.get("VECLIB_MAXIMUM_THREADS", "")
    return int(limit) if limit.isdecimal() else usable_cores()


@cache
def per_thread_limiter() -> int | None:
    """Return the address of a C function with which each worker limits the library's threads.

    MKL and OpenMP builds need one, because there `limited` binds only the calling thread.
    """
    if facts().get("internal_api") == "mkl":
        name = "MKL_Set_Num_Threads_Local"
    elif facts().get("internal_api") == "openblas" and facts()["threading_layer"] == "openmp":
        name = "omp_set_num_threads"
    else:
        return None
    function = getattr(_libraries()[0].dynlib, name, None)
    return ctypes.cast(function, ctypes.c_void_p).value if function else None
