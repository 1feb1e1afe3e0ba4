"""Opt-in: this engine beside its peers, taking turns in one process. A missing peer is a skip."""

from typing import Any

from foldeddbn.harness.benchmark import Benchmark
from foldeddbn.measure import Measurement

from . import DEVICES, NETWORKS, PAPER_PRECISIONS, PRECISIONS

CONTESTANTS = dict.fromkeys(("foldeddbn", "numpy", "torch", "torch_compile", "jax"), "seconds")


class EpochContest(Benchmark):
    version = "1"
    axes = {"network": NETWORKS, "device": DEVICES, "precision": PRECISIONS}
    series = CONTESTANTS

    def cost(self, cell: dict[str, Any]) -> float:
        return 60

    def measure(self, **cell: Any) -> Measurement:
        from .peers.contests import epoch

        return epoch(**cell)


class RbmContest(Benchmark):
    version = "1"
    axes = {"device": DEVICES, "precision": PRECISIONS}
    series = CONTESTANTS | {"sklearn": "seconds"}

    def cost(self, cell: dict[str, Any]) -> float:
        return 40

    def measure(self, **cell: Any) -> Measurement:
        from .peers.contests import rbm

        return rbm(**cell)


class GemmContest(Benchmark):
    version = "1"
    axes = {"n": (1024, 4096, 8192), "device": ("gpu",), "precision": PAPER_PRECISIONS}
    series = {"foldeddbn": "seconds", "torch": "seconds"}

    def measure(self, **cell: Any) -> Measurement:
        from .peers.contests import gemm

        return gemm(**cell)


class Race(Benchmark):
    """From raw MNIST to the paper's final training error."""

    version = "1"
    axes = {"device": DEVICES}
    series = {"foldeddbn": "seconds", "peer": "seconds"}

    def cost(self, cell: dict[str, Any]) -> float:
        return 400

    def measure(self, device: str) -> Measurement:
        from .peers.race import race

        return race(device)
