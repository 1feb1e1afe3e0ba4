"""A workload is what is trained while the clock runs: a network's shape, a batch size and rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..backends import Backend
from ..core.finetuning import FineTuner
from ..core.network import Network
from ..core.rbm import RBM, Pretraining, initial_network
from ..core.recipes import Recipe
from ..core.trainer import Run
from ..data import paper
from ..rows import Array, Rows, Scaling
from .checks import check_backend
from .step_checks import check_step


@dataclass(frozen=True)
class Workload:
    sizes: Sequence[int]
    batch_size: int
    X: Array
    data: str  # This is "real", or "stand-in" if the rows are noise.
    scaling: Scaling | None = None

    @staticmethod
    def of_paper(name: str, real_only: bool = False) -> "Workload":
        """Load one of the paper's experiments, with noise in place of data that is missing.

        Noise gives valid times but no valid errors, so `real_only` refuses it.
        """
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

    def tuner(self, backend: Backend, update: str, recipe: Recipe | None = None) -> FineTuner:
        """Return a fine-tuner that starts from seeded weights, by default with the paper's recipe.

        `update` is "decoder" for the paper's update, "exact" or "unfolded".
        """
        net, rows = self.start(backend)
        recipe = recipe or paper.recipe(self.batch_size)
        recipe = replace(recipe, gradient="decoder" if update == "decoder" else "exact")
        start = Run(net.unfold() if update == "unfolded" else net)
        return FineTuner(backend, start, rows, recipe, 0)

    def rbm(self, backend: Backend) -> RBM:
        net, rows = self.start(backend)
        return RBM(backend, Run(net), rows, Pretraining(), 0)

    def check(self, backend: Backend, *recipes: Recipe) -> None:
        """Check the back end, a step of pre-training, and a step of each of the `recipes`."""
        check_backend(backend)
        check_step(self.rbm(backend))
        for recipe in recipes:
            check_step(self.tuner(backend, recipe.gradient, recipe))
