"""These benchmarks make up the default run.

They measure Figure 4, Tables III and IV, pre-training, Adam, encoding and memory. Each `cost`
imports its budgets late, because only the plan needs them and an older commit may lack them.
"""

from typing import Any

from foldeddbn.harness.benchmark import DEFAULT, OPT_IN, Benchmark

from . import DEVICES, LAUNCHES, NETWORKS, PAPER_PRECISIONS, PHASES, PRECISIONS, call

HALF_OCTAVES = [round(64 * 2 ** (i / 2)) for i in range(17)]


def _tier(cell: dict[str, Any]) -> str:
    """Make a cell opt-in if it is one of the variations below, and otherwise run it by default.

    Only MNIST runs both modes by default, to show what launching from Python costs a GPU and what
    the fused mode gains on a CPU.
    """
    variations = {"tf32", "bfloat16", "exact", "unfolded"}
    if cell.get("network") != "mnist":
        variations.add("plain" if cell.get("device") == "gpu" else "fused")
    return DEFAULT if variations.isdisjoint(cell.values()) else OPT_IN


def _seconds(benchmark: Benchmark, gigaflop: float, cell: dict[str, Any]) -> float:
    """Estimate how long this much arithmetic takes, for the plan."""
    return gigaflop / benchmark.gflops / (1 if cell["precision"] == "float64" else 2)


def _sampling(seconds: float, budget: float) -> float:
    """Estimate the time of all samples, of which the budget allows three to seven."""
    return seconds * min(7, max(3, budget // seconds))


class Gemm(Benchmark):
    """Time one product of two n by n matrices through the matrix library, as in Figure 4."""

    title = "Figure 4, matrix product"
    version = "1"
    axes = {"n": HALF_OCTAVES, "device": DEVICES, "precision": PRECISIONS}
    series = {"seconds": "seconds"}
    tier = staticmethod(_tier)
    measure = call("foldeddbn.measure.products:gemm")
    swept = "n"

    def cost(self, cell: dict[str, Any]) -> float:
        from foldeddbn.measure.products import LONGEST
        from foldeddbn.measure.sampling import BUDGET, LONG_BUDGET

        product = _seconds(self, 2 * cell["n"] ** 3 / 1e9, cell)
        if product > LONGEST:  # This size will be skipped.
            return 0.2
        return BUDGET + 1.5 * product + _sampling(product, LONG_BUDGET)


class FusedGemm(Benchmark):
    """Time one product of two n by n matrices in the CPU's fused mode."""

    title = "Fused matrix product"
    version = "1"
    axes = {"n": (128, 512, 2048), "precision": (*PAPER_PRECISIONS, "bfloat16")}
    series = {"seconds": "seconds"}
    tier = staticmethod(_tier)
    measure = call("foldeddbn.measure.products:fused_gemm")
    swept = "n"
    rough_seconds = 2


class Epoch(Benchmark):
    """Time a whole epoch of fine-tuning from seeded weights, as in Tables III and IV.

    Its phases are forward propagation (FP), back-propagation (BP) and the weight update (WU).
    """

    title = "Tables III and IV"
    version = "2"
    axes = {
        "network": NETWORKS,
        "device": DEVICES,
        "precision": PRECISIONS,
        "update": ("decoder", "exact", "unfolded"),
        "launch": LAUNCHES,
    }
    series = PHASES
    tier = staticmethod(_tier)
    measure = call("foldeddbn.measure.epochs:paper_epoch")

    def cost(self, cell: dict[str, Any]) -> float:
        from foldeddbn.measure.epochs import OTHER_SECONDS, TABLE_SECONDS

        epoch = _seconds(self, 756 if cell["network"] == "mnist" else 4400, cell)
        budget = TABLE_SECONDS if cell["precision"] == "float64" else OTHER_SECONDS
        return 12 + 1.1 * _sampling(epoch, budget)


class Rbm(Benchmark):
    """Time an epoch of pre-training MNIST's first layer, 784 by 1000, in batches of 100."""

    title = "Pre-training epoch"
    version = "2"
    axes = {"device": DEVICES, "precision": PRECISIONS, "launch": LAUNCHES}
    series = {"overall": "seconds"}
    tier = staticmethod(_tier)
    measure = call("foldeddbn.measure.epochs:rbm_epoch")
    rough_seconds = 25


class DefaultRecipe(Benchmark):
    """Time 100 steps of the default Recipe(), which uses Adam, on MNIST in float32."""

    title = "Default recipe"
    version = "1"
    axes = {"device": DEVICES}
    series = PHASES
    tier = staticmethod(_tier)
    measure = call("foldeddbn.measure.epochs:default_recipe")


class Encode(Benchmark):
    """Time the encoding of MNIST's 60,000 training images."""

    title = "Encoding"
    version = "1"
    axes = {"device": DEVICES, "precision": PAPER_PRECISIONS}
    series = {"seconds": "seconds"}
    tier = staticmethod(_tier)
    measure = call("foldeddbn.measure.epochs:encoding")


class Memory(Benchmark):
    """Measure the peak memory of fine-tuning, beyond what the interpreter already holds."""

    title = "Peak memory"
    version = "1"
    axes = {"network": NETWORKS, "precision": PAPER_PRECISIONS}
    series = {"bytes": "bytes"}
    tier = staticmethod(_tier)
    measure = call("foldeddbn.measure.memory:peak_memory")
    rough_seconds = 4


class Relative(Benchmark):
    """Divide each phase's time by that of a fixed NumPy product, both on one thread.

    The ratio shows a regression even on a machine whose speed drifts.
    """

    title = "Phase over a fixed product"
    version = "1"
    axes = {"network": ("mnist",)}
    series = dict.fromkeys(("fp", "bp", "wu"), "yardsticks")
    tier = staticmethod(_tier)
    measure = call("foldeddbn.measure.epochs:relative_phases", assumes={"network": "mnist"})

    def threads(self, cell: dict[str, Any]) -> int:
        return 1
