"""This module measures the peak memory of fine-tuning, and the cost of streaming a file."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event, Thread

import numpy as np
import psutil

from ..backends import open_backend
from ..core.finetuning import finetune
from ..core.network import floats_in_memory
from ..core.rbm import pretrain
from ..core.recipes import Recipe
from ..data import paper
from ..rows import Array
from . import Measurement
from .step_checks import check_step
from .workloads import Workload


def own_bytes() -> int:
    """Return the resident memory, less the pages of mapped files if the system counts those."""
    memory = psutil.Process().memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


@contextmanager
def watching_memory() -> Iterator[Callable[[], int]]:
    """Yield a function that returns the peak memory so far.

    A thread polls for it, because the system's own high-water mark includes loading the data.
    """
    peak = own_bytes()
    done = Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.005):
            peak = max(peak, own_bytes())

    thread = Thread(target=watch)
    thread.start()
    try:
        yield lambda: peak
    finally:
        done.set()
        thread.join()


def peak_memory(network: str, precision: str) -> Measurement:
    """Measure the memory of an epoch's first 3000 rows, with all the data loaded.

    Later rows reuse the same buffers, so they would add nothing.
    """
    backend = open_backend("cpu", precision)
    tiny = Workload.of_noise((8, 4, 2), 4, 8)
    # Tiny steps compile the kernels and load every library before the baseline is taken.
    for X in (tiny.X, tiny.X / np.float32(255)):
        check_step(replace(tiny, X=X).tuner(backend, "decoder"))
    paper.source(network)
    interpreter = own_bytes()
    work = Workload.of_paper(network)
    with watching_memory() as peak:
        tuner = work.tuner(backend, "decoder")
        tuner.epoch(batches=3000 // work.batch_size)
        # A training job ends by measuring its error, so that is included.
        tuner.snapshot().network.error_on(tuner.rows.sample(128), backend)
    buffers = floats_in_memory(work.sizes, work.batch_size, 1) * backend.dtype.itemsize
    notes = {"needed": work.X.nbytes + buffers, "data": work.data}
    return Measurement({"bytes": [peak() - interpreter]}, notes, backend.describe())


def streaming(copies: int) -> Measurement:
    """Measure a whole job on a memory-mapped file that holds `copies` copies of MNIST.

    The job is an epoch of each RBM, an epoch of fine-tuning, and encoding.
    """
    backend = open_backend()
    work = Workload.of_paper("mnist")
    work.check(backend, Recipe(epochs=1))
    sizes = work.sizes
    data = work.data

    def job(X: Array) -> None:
        net = finetune(pretrain(X, sizes, epochs=1), X, Recipe(epochs=1)).network
        for _ in net.passes(net.rows(X), range(net.depth), backend):
            pass  # No block is kept, as `foldeddbn encode` writes each one to disk.

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.npy")
        np.save(path, np.tile(work.X, (copies, 1)))
        del work
        X = np.load(path, mmap_mode="r")
        job(X[:1000])
        with watching_memory() as peak:
            began = time.perf_counter()
            job(X)
            series = {"seconds": [time.perf_counter() - began], "bytes": [float(peak())]}
        notes = {"rows": len(X), "data": data}
        del X  # Windows cannot delete a file that is still mapped.
    return Measurement(series, notes, backend.describe())
