"""Chooses how many threads the CPU's kernels use, and keeps the pool of those threads."""

import atexit
import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock, Thread

import numba
from joblib import cpu_count

from ...errors import UnavailableError, require_count
from .spreading import MOST_THREADS, SEATS, serve

LIMITS = ("OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_turn = RLock()  # All callers share the pool, the scratch memory and BLAS's thread count.
_workers: list[Thread] = []
_forked = False
_new_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)


def _after_fork() -> None:
    """The child has none of the workers. It is usually one of many, so it starts no others."""
    global _turn, _forked
    _turn = RLock()
    _forked = _forked or bool(_workers)
    _workers.clear()
    SEATS[:] = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@atexit.register
def _dismiss_workers() -> None:
    """Stop the workers before the interpreter frees the code that they run."""
    if _turn.acquire(timeout=1):  # A daemon thread may still be training.
        for thread, worker in enumerate(_workers, 1):
            serve(thread, True)
            worker.join()
        _workers.clear()
        SEATS[:] = 0
        _turn.release()


def _start_worker() -> None:
    thread = len(_workers) + 1
    SEATS[thread, 1] = lock = _new_lock()
    _acquire(lock, 0)
    serve.compile("int64, boolean")  # A worker must not compile while a clock is running.
    _workers.append(Thread(target=serve, args=(thread, False), name="foldeddbn", daemon=True))
    _workers[-1].start()


@cache
def usable_cores() -> int:
    """Count the cores that affinity and container limits leave to this process."""
    return int(cpu_count())


def _allowed_by_numba() -> int:
    """Users may limit us with `numba.set_num_threads`, which starts Numba's own pool."""
    try:
        numba.threading_layer()
    except ValueError:  # It has not started, and asking for its size would start it.
        return MOST_THREADS
    return int(numba.get_num_threads())


def choose(wanted: int | None, sharing_cores: int) -> int:
    """Choose the number of threads. The default is this process's share of the cores, within the
    limits that the environment and Numba set."""
    most = 1 if _forked else min(MOST_THREADS, max(1, usable_cores() // sharing_cores))
    for variable in LIMITS:
        limit = os.environ.get(variable, "").partition(",")[0].strip()
        if limit.isdecimal() and int(limit):
            most = min(most, int(limit))
    if wanted is None:
        return min(most, _allowed_by_numba())
    require_count("threads", wanted)
    if wanted > most:
        raise UnavailableError(f"This process may use {most} threads.")
    return wanted


@contextmanager
def turn(threads: int) -> Iterator[None]:
    """Wait until no other Python thread is using the pool, and start any missing workers."""
    with _turn:
        while len(_workers) < threads - 1:
            _start_worker()
        yield
