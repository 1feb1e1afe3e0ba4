"""What is trained while the clock runs: a network's shape, a batch size and rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..backends import Backend
from ..core.finetuning import FineTuner
from ..core.network import Network
from ..core.rbm import initial_network
from ..core.trainer import Run
from ..data import paper
from ..rows import Array, Rows, Scaling
from .checks import check_backend, check_step


@dataclass(frozen=True)
class Workload:
    sizes: Sequence[int]
    batch_size: int
    X: Array
    data: str  # "real" or "stand-in"
    scaling: Scaling | None = None

    @staticmethod
    def of_paper(name: str, real_only: bool = False) -> "Workload":
        """Stand-ins give timings, but no error figures."""
        experiment = paper.EXPERIMENTS[name]
        X, data = (paper.load(name), "real") if real_only else paper.load_for_timing(name)
        return Workload(experiment.sizes, experiment.batch_size, X, data)

    @staticmethod
    def of_noise(sizes: Sequence[int], batch_size: int, rows: int) -> "Workload":
        X = np.random.default_rng(0).integers(256, size=(rows, sizes[0]), dtype="u1")
        return Workload(sizes, batch_size, X, "stand-in")

    def start(self, backend: Backend) -> tuple[Network, Rows]:
        net = replace(initial_network(self.sizes, 0, backend.dtype), scaling=self.scaling)
        return net, net.rows(self.X)

    def tuner(self, backend: Backend, update: str) -> FineTuner:
        """The paper's recipe from seeded weights. `update` is decoder, exact or unfolded."""
        net, rows = self.start(backend)
        recipe = paper.recipe(self.batch_size, "decoder" if update == "decoder" else "exact")
        start = Run(net.unfold() if update == "unfolded" else net)
        return FineTuner(backend, start, rows, recipe, 0)

    def check(self, backend: Backend) -> None:
        """Before a measurement that builds its own trainers."""
        check_backend(backend)
        check_step(self.tuner(backend, "exact"))
