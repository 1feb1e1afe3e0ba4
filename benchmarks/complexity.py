"""Opt-in: how an epoch's cost grows with shape, threads, rows and ranks."""

from typing import Any

from foldeddbn.harness.benchmark import Benchmark
from foldeddbn.measure import Measurement

from . import DEVICES, PHASES

COUNTS = (1, 2, 4, 8, 16, 32, 64)


class Shape(Benchmark):
    version = "1"
    axes = {
        "width": (252, 500, 1000, 2000),
        "batch_size": (25, 50, 100, 250, 1000),
        "device": DEVICES,
    }
    series = PHASES

    def measure(self, **cell: Any) -> Measurement:
        from foldeddbn.measure.epochs import swept_epoch

        return swept_epoch(**cell, precision="float32")


class Threads(Benchmark):
    version = "1"
    axes = {"threads": COUNTS}
    series = PHASES

    def measure(self, threads: int) -> Measurement:
        from foldeddbn.measure.epochs import swept_epoch

        return swept_epoch(1000, 1000, "cpu", "float32", threads)


class Streaming(Benchmark):
    version = "1"
    axes = {"copies": (1, 10)}
    series = {"seconds": "seconds", "bytes": "bytes"}

    def measure(self, copies: int) -> Measurement:
        from foldeddbn.measure.memory import streaming

        return streaming(copies)


class Scaling(Benchmark):
    version = "1"
    axes = {"mode": ("strong", "weak"), "ranks": COUNTS, "device": DEVICES}
    series = PHASES | {"communication": "seconds"}

    def measure(self, **cell: Any) -> Measurement:
        from foldeddbn.measure.scaling import scaling

        return scaling(**cell)
