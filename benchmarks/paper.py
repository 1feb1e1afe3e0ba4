"""The default run: Figure 4, Tables III and IV, pre-training, encoding and memory."""

from typing import Any

from foldeddbn.harness.benchmark import DEFAULT, OPT_IN, Benchmark
from foldeddbn.measure import Measurement

from . import DEVICES, LAUNCHES, NETWORKS, PAPER_PRECISIONS, PHASES, PRECISIONS


def _tier(cell: dict[str, Any]) -> str:
    """The paper's way of working is the default. Its variations are opt-in."""
    variations = {"tf32", "bfloat16", "graph", "exact", "unfolded"}
    return DEFAULT if variations.isdisjoint(cell.values()) else OPT_IN


class Gemm(Benchmark):
    version = "1"
    axes = {
        "n": [round(64 * 2 ** (i / 2)) for i in range(17)],
        "device": DEVICES,
        "precision": PRECISIONS,
    }
    series = {"seconds": "seconds"}
    tier = staticmethod(_tier)

    def cost(self, cell: dict[str, Any]) -> float:
        return float(2 + (cell["n"] < 6000) * cell["n"] ** 3 / 1.2e10)

    def measure(self, **cell: Any) -> Measurement:
        from foldeddbn.measure.products import gemm

        return gemm(**cell)


class Epoch(Benchmark):
    version = "1"
    axes = {
        "network": NETWORKS,
        "device": DEVICES,
        "precision": PRECISIONS,
        "update": ("decoder", "exact", "unfolded"),
        "launch": LAUNCHES,
    }
    series = PHASES
    tier = staticmethod(_tier)

    def cost(self, cell: dict[str, Any]) -> float:
        return (25 if cell["network"] == "mnist" else 110) * (1 + (cell["precision"] == "float64"))

    def measure(self, **cell: Any) -> Measurement:
        from foldeddbn.measure.epochs import paper_epoch

        return paper_epoch(**cell)


class Rbm(Benchmark):
    version = "1"
    axes = {"device": DEVICES, "precision": PRECISIONS, "launch": LAUNCHES}
    series = {"overall": "seconds"}
    tier = staticmethod(_tier)

    def cost(self, cell: dict[str, Any]) -> float:
        return 25

    def measure(self, **cell: Any) -> Measurement:
        from foldeddbn.measure.epochs import rbm_epoch

        return rbm_epoch(**cell)


class Encode(Benchmark):
    version = "1"
    axes = {"device": DEVICES, "precision": PAPER_PRECISIONS}
    series = {"seconds": "seconds"}
    tier = staticmethod(_tier)

    def measure(self, **cell: Any) -> Measurement:
        from foldeddbn.measure.epochs import encoding

        return encoding(**cell)


class Memory(Benchmark):
    version = "1"
    axes = {"network": NETWORKS, "precision": PAPER_PRECISIONS}
    series = {"bytes": "bytes"}
    tier = staticmethod(_tier)

    def cost(self, cell: dict[str, Any]) -> float:
        return 4

    def measure(self, **cell: Any) -> Measurement:
        from foldeddbn.measure.memory import peak_memory

        return peak_memory(**cell)


class Relative(Benchmark):
    """For catching regressions on a machine whose speed drifts."""

    version = "1"
    axes = {"network": ("mnist",)}
    series = dict.fromkeys(("fp", "bp", "wu"), "yardsticks")
    tier = staticmethod(_tier)

    def measure(self, network: str) -> Measurement:
        from foldeddbn.measure.epochs import relative_phases

        return relative_phases()
