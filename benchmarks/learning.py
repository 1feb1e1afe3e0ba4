"""These opt-in benchmarks measure the errors that training reaches. They need the real data."""

from typing import Any

from foldeddbn.harness.benchmark import Benchmark

from . import DEVICES, NETWORKS, PAPER_PRECISIONS, call


class Replicate(Benchmark):
    """A network is trained as in the paper. Its error before fine-tuning has three seeds."""

    title = "The paper's 200 epochs"
    version = "2"
    timeout = 7 * 24 * 3600
    axes = {"network": NETWORKS, "device": DEVICES, "precision": PAPER_PRECISIONS}
    series = dict.fromkeys(("before", "after", "test"), "error") | {"seconds": "seconds"}
    measure = call("foldeddbn.measure.replication:replicate")

    def cost(self, cell: dict[str, Any]) -> float:
        single = 700 if cell["network"] == "mnist" else 3300
        return 2 * single if cell["precision"] == "float64" else single


class Folding(Benchmark):
    """An unfolded and two folded networks start from one pre-training, and are set beside PCA."""

    title = "Folded against unfolded"
    version = "1"
    axes = {"optimizer": ("sgd", "adam")}
    series = {"pca_error": "error"} | {
        f"{update}_{unit}": unit
        for update in ("unfolded", "decoder", "exact")
        for unit in ("seconds", "bytes", "error")
    }
    measure = call("foldeddbn.measure.learning:folding")
    rough_seconds = 240


class Best(Benchmark):
    """MNIST's folded network is trained with the best recipe that we know."""

    title = "Lowest test error"
    version = "2"
    axes = {"device": DEVICES}
    series = {"error": "error", "seconds": "seconds"}
    measure = call("foldeddbn.measure.learning:best_error")
    rough_seconds = 700
