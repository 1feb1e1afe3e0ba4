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

STEPS, MOST_EPOCHS, MOST_HELD_OUT = 7000, 300, 10_000
ENOUGH_ROWS, ENOUGH_NUMBERS, MOST_COPIES = 30_000, 2**26, 25


@dataclass(frozen=True)
class Settings:
    """None means: choose by the size of the data."""

    layers: Sequence[int] | None = None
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
    swap_noise: float = 0.07

    def sizes(self, width: int) -> tuple[int, ...]:
        """The paper's network for images. It trains poorly on narrow data, which gets less."""
        if self.layers is not None:
            return (width, *self.layers)
        hidden = (1000, 500, 250) if width >= 500 else (256, 128)
        return (width, *hidden, int(np.clip(width // 2, 1, 30)))

    def recipe(self, rows: int) -> Recipe:
        """A small set gets smaller batches and more epochs, for about as many steps."""
        batch = self.batch_size
        if batch is None:
            batch = int(np.clip(rows // 25, 32, Recipe.batch_size))
        recipe = Recipe(self.epochs or 0, batch, learning_rate=self.learning_rate)
        enough = int(np.clip(STEPS // -(-rows // batch), Recipe.epochs, MOST_EPOCHS))
        return replace(recipe, epochs=enough) if self.epochs is None else recipe

    def pretraining(self, rows: int) -> Pretraining:
        enough = int(np.clip(300_000 // rows, 3, 30))
        return Pretraining(enough if self.pretrain_epochs is None else self.pretrain_epochs)


def _enlarged(rows: Rows, noise: float, rng: np.random.Generator) -> Rows:
    """A small set, and copies of it in which a share `noise` of cells come from other rows.

    Without them a network learns so few rows by heart, and loses to PCA on new ones.
    """
    count, width = len(rows), rows.values.shape[1]
    copies = min(ENOUGH_ROWS // count, ENOUGH_NUMBERS // (count * width), MOST_COPIES)
    if copies < 2 or not noise:
        return rows
    own = np.asarray(rows.values[rows.index])
    values = np.tile(own, (copies, 1))
    for copy in np.split(values, copies)[1:]:
        i, j = np.nonzero(rng.random(own.shape) < noise)
        copy[i, j] = own[rng.integers(count, size=len(i)), j]
    return Rows.of(values, rows.scaling)


def make_job(
    X: Array, settings: Settings, seed: int, team: Team = SOLO, checkpoint: Path | None = None
) -> Job:
    for name in ("holdout", "swap_noise"):
        if not 0 <= getattr(settings, name) < 1:
            raise UserError(f"{name} must be in [0, 1), not {getattr(settings, name)!r}.")
    backend = open_backend(settings.device, settings.dtype, settings.launch, team)
    net = initial_network(settings.sizes(X.shape[1]), seed, backend.dtype)
    scaling, gaussian = choose_scaling(X, settings.scaling, team)
    net = replace(net, scaling=scaling, gaussian=gaussian)
    rows, held_out = Rows.of(X, scaling), None
    rng = np.random.default_rng(seed)
    if count := min(int(settings.holdout * len(X)), MOST_HELD_OUT):
        chosen = np.zeros(len(X), bool)
        chosen[rng.choice(len(X), count, replace=False)] = True
        rows, held_out = rows.take(~chosen), rows.take(chosen)
    rows = _enlarged(rows, settings.swap_noise, rng)
    recipe = settings.recipe(len(rows))
    # The error is noisy while the rate is high, so the default waits for half of the schedule.
    patience = max(5, recipe.epochs // 2) if settings.patience is None else settings.patience
    require_count("patience", patience)
    pretraining = settings.pretraining(len(rows))
    return Job(backend, net, rows, pretraining, recipe, seed, held_out, patience, checkpoint)
