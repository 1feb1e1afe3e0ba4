"""These opt-in benchmarks show how an epoch's cost grows with shape, threads, rows and ranks."""

from typing import Any

from foldeddbn.harness.benchmark import Benchmark

from . import DEVICES, PHASES, call

WIDTHS = (252, 500, 1000, 2000)
COUNTS = (1, 2, 4, 8, 16, 32, 64)


class Shape(Benchmark):
    """Time fine-tuning on 2000 rows of noise, for several widths and batch sizes."""

    title = "Epoch by shape"
    version = "1"
    axes = {"width": WIDTHS, "batch_size": (25, 50, 100, 250, 1000), "device": DEVICES}
    series = PHASES
    measure = call("foldeddbn.measure.epochs:swept_epoch")


class Threads(Benchmark):
    """Time two steps of fine-tuning MNIST's network, on several numbers of threads."""

    title = "Epoch by threads"
    version = "1"
    axes = {"threads": COUNTS}
    series = PHASES
    measure = call("foldeddbn.measure.epochs:threaded_epoch")


class Streaming(Benchmark):
    """Measure the time and memory of pre-training, fine-tuning and encoding a mapped file."""

    title = "Streaming a file"
    version = "1"
    axes = {"copies": (1, 10)}
    series = {"seconds": "seconds", "bytes": "bytes"}
    measure = call("foldeddbn.measure.memory:streaming")


class Scaling(Benchmark):
    """Time ten steps of fine-tuning on several MPI ranks.

    The ranks share one batch in strong scaling, and have one batch each in weak scaling.
    """

    title = "Epoch by ranks"
    version = "1"
    axes = {"mode": ("strong", "weak"), "ranks": COUNTS, "device": DEVICES}
    series = PHASES | {"communication": "seconds"}
    measure = call("foldeddbn.measure.ranks:data_parallel")

    def threads(self, cell: dict[str, Any]) -> int:
        return 1
