"""These opt-in benchmarks time foldeddbn and its peers, which take turns in one process.

A peer is another library doing the same work. One that is not installed is skipped.
"""

from foldeddbn.harness.benchmark import Benchmark

from . import DEVICES, NETWORKS, PAPER_PRECISIONS, PRECISIONS, call
from .peers import dropped

IMPLEMENTATIONS = dict.fromkeys(("foldeddbn", "numpy", "torch", "torch_compile", "jax"), "seconds")
USERS = dropped.files()


class EpochContest(Benchmark):
    """Time fine-tuning by SGD with the exact gradient, on the paper's networks and three others."""

    title = "Peers, fine-tuning"
    version = "2"
    axes = {
        "network": (*NETWORKS, "wide", "narrow", "small"),
        "device": DEVICES,
        "precision": PRECISIONS,
    }
    series = IMPLEMENTATIONS | dict.fromkeys(USERS, "seconds")
    measure = call("benchmarks.peers.contests:epoch")
    rough_seconds = 60


# A user's file belongs to no commit. Its hash keeps an edited file from inheriting the old times.
for _name, _path in USERS.items():
    _track = getattr(EpochContest, f"track_{_name}")
    _track.version = f"{EpochContest.version}-{dropped.digest(_path)}"


class RecipeContest(Benchmark):
    """Time fine-tuning with the default Recipe(), which uses Adam, on MNIST."""

    title = "Peers, default recipe"
    version = "1"
    axes = {"device": DEVICES, "precision": PRECISIONS}
    series = IMPLEMENTATIONS
    measure = call("benchmarks.peers.contests:recipe_epoch")
    rough_seconds = 60


class RbmContest(Benchmark):
    """Time pre-training of MNIST's first layer by one-step contrastive divergence (CD-1)."""

    title = "Peers, pre-training"
    version = "2"
    axes = {"device": DEVICES, "precision": PRECISIONS}
    series = IMPLEMENTATIONS | {"sklearn": "seconds"}
    measure = call("benchmarks.peers.contests:rbm")
    rough_seconds = 40


class GemmContest(Benchmark):
    """Time products of two n by n matrices on the GPU, in foldeddbn and in PyTorch."""

    title = "Peers, matrix product"
    version = "1"
    axes = {"n": (1024, 4096, 8192), "device": ("gpu",), "precision": PAPER_PRECISIONS}
    series = {"foldeddbn": "seconds", "torch": "seconds"}
    measure = call("benchmarks.peers.contests:gemm")


class Race(Benchmark):
    """Time the whole of training, from raw MNIST to the paper's final training error."""

    title = "Race to the paper's error"
    version = "2"
    axes = {"device": DEVICES}
    series = {"foldeddbn": "seconds", "peer": "seconds"}
    measure = call("benchmarks.peers.race:race")
    rough_seconds = 400
