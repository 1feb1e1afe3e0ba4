"""From a user's matrix to a training job: the defaults that `train` and the estimator share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .backends import SOLO, Team, open_backend
from .data.scaling import choose_scaling
from .errors import UserError, require_count
from .inputs import Array, Rows
from .rbm import Pretraining, initial_network
from .recipes import Recipe
from .training import Job

STEPS, MOST_EPOCHS, MOST_HELD_OUT = 5000, 300, 10_000


@dataclass(frozen=True)
class Settings:
    """None means: choose by the number of rows."""

    layers: Sequence[int]
    epochs: int | None = None
    pretrain_epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    holdout: float = 0.1
    patience: int | None = None
    scaling: str = "auto"
    device: str = "cpu"
    dtype: str = "float32"
    launch: str = "plain"

    def recipe(self, rows: int) -> Recipe:
        """A small set gets smaller batches and more epochs, for about as many steps."""
        batch = self.batch_size
        if batch is None:
            batch = int(np.clip(rows // 25, 32, Recipe.batch_size))
        recipe = Recipe(self.epochs or 0, batch, learning_rate=self.learning_rate)
        enough = int(np.clip(STEPS // -(-rows // batch), Recipe.epochs, MOST_EPOCHS))
        return replace(recipe, epochs=enough) if self.epochs is None else recipe

    def pretraining(self, rows: int) -> Pretraining:
        enough = int(np.clip(200_000 // rows, 3, 30))
        return Pretraining(enough if self.pretrain_epochs is None else self.pretrain_epochs)


def make_job(
    X: Array, settings: Settings, seed: int, team: Team = SOLO, checkpoint: Path | None = None
) -> Job:
    if not 0 <= settings.holdout < 1:
        raise UserError(f"holdout must be in [0, 1), not {settings.holdout!r}.")
    backend = open_backend(settings.device, settings.dtype, settings.launch, team)
    net = initial_network((X.shape[1], *settings.layers), seed, backend.dtype)
    scaling, gaussian = choose_scaling(X, settings.scaling, team)
    net = replace(net, scaling=scaling, gaussian=gaussian)
    rows, held_out = Rows.of(X, scaling), None
    if count := min(int(settings.holdout * len(X)), MOST_HELD_OUT):
        chosen = np.zeros(len(X), bool)
        chosen[np.random.default_rng(seed).choice(len(X), count, replace=False)] = True
        rows, held_out = rows.take(~chosen), rows.take(chosen)
    recipe = settings.recipe(len(rows))
    # The error is noisy while the rate is high, so the default waits for half of the schedule.
    patience = max(5, recipe.epochs // 2) if settings.patience is None else settings.patience
    require_count("patience", patience)
    pretraining = settings.pretraining(len(rows))
    return Job(backend, net, rows, pretraining, recipe, seed, held_out, patience, checkpoint)
