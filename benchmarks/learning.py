"""Opt-in: the errors that training reaches. These need the real data."""

from typing import Any

from foldeddbn.harness.benchmark import Benchmark
from foldeddbn.measure import Measurement

from . import DEVICES, NETWORKS, PAPER_PRECISIONS


class Replicate(Benchmark):
    version = "1"
    timeout = 7 * 24 * 3600
    axes = {"network": NETWORKS, "device": DEVICES, "precision": PAPER_PRECISIONS}
    series = dict.fromkeys(("before", "after", "test"), "error") | {"seconds": "seconds"}

    def cost(self, cell: dict[str, Any]) -> float:
        return (700 if cell["network"] == "mnist" else 3300) * (
            1 + (cell["precision"] == "float64")
        )

    def measure(self, network: str, device: str, precision: str) -> Measurement:
        from foldeddbn.measure.learning import replicate

        return replicate(network, device, precision)


class Folding(Benchmark):
    version = "1"
    axes = {"optimizer": ("sgd", "adam")}
    series = {"pca_error": "error"} | {
        f"{update}_{unit}": unit
        for update in ("unfolded", "decoder", "exact")
        for unit in ("seconds", "bytes", "error")
    }

    def cost(self, cell: dict[str, Any]) -> float:
        return 240

    def measure(self, optimizer: str) -> Measurement:
        from foldeddbn.measure.learning import folding

        return folding(optimizer)


class Best(Benchmark):
    version = "1"
    axes = {"device": DEVICES}
    series = {"error": "error", "seconds": "seconds"}

    def cost(self, cell: dict[str, Any]) -> float:
        return 450

    def measure(self, device: str) -> Measurement:
        from foldeddbn.measure.learning import best_error

        return best_error(device)
