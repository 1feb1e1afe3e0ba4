"""This module makes a training job with the defaults that `train` and the estimator share."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..backends import SOLO, Team, open_backend
from ..core.rbm import Pretraining, initial_network
from ..core.recipes import Recipe
from ..errors import UserError, require_count
from ..rows import Array, Rows
from .checkpoints import is_of_first_release
from .job import Job
from .scaling import choose_scaling
from .settings import Settings

STEPS = 7000
SWAP_NOISE, SMALL_TABLE_NOISE = 0.07, 0.035
MAX_EPOCHS = 300
MAX_HELD_OUT = 10_000
# These limit the size of a set that is enlarged with noisy copies.
MAX_ROWS, MAX_VALUES, MAX_COPIES = 30_000, 2**26, 25


def choose_sizes(settings: Settings, width: int, small_table: bool = False) -> tuple[int, ...]:
    """Choose the paper's network for wide data. Narrow data trains better on a smaller one."""
    if settings.layers is not None:
        if np.ndim(settings.layers) != 1 or not len(settings.layers):
            raise UserError(f"layers takes sizes such as (64, 8) or (8,), not {settings.layers!r}.")
        return (width, *settings.layers)
    hidden = (512,) if small_table else (1000, 500, 250) if width >= 500 else (256, 128)
    return (width, *hidden, int(np.clip(width // 2, 1, 30)))


def _is_small_table(X: Array, gaussian: bool, settings: Settings) -> bool:
    """Say whether the data is a small table, which gets one wide hidden layer by default.

    On such a table the default keeps so many codes that PCA is hard to beat. One wide layer can do
    what PCA does, and more. Below ten columns there are few codes, and a deep network does better.
    """
    count, width = X.shape
    return settings.layers is None and gaussian and count <= 5000 and 10 <= width <= 100


def choose_recipe(settings: Settings, rows: int) -> Recipe:
    """Give a small set smaller batches and more epochs, so that it takes about as many steps."""
    batch = settings.batch_size
    if batch is None:
        batch = int(np.clip(rows // 25, 32, Recipe.batch_size))
    recipe = Recipe(settings.epochs or 0, batch, learning_rate=settings.learning_rate)
    enough = int(np.clip(STEPS // math.ceil(rows / batch), Recipe.epochs, MAX_EPOCHS))
    return replace(recipe, epochs=enough) if settings.epochs is None else recipe


def choose_pretraining(settings: Settings, rows: int) -> Pretraining:
    enough = int(np.clip(300_000 // rows, 3, 30))
    return Pretraining(enough if settings.pretrain_epochs is None else settings.pretrain_epochs)


def _enlarged(rows: Rows, noise: float, rng: np.random.Generator) -> Rows:
    """Add copies to a small set, in which the fraction `noise` of values come from other rows.

    Without them a network learns so few rows by heart, and loses to PCA on new ones.
    """
    count, width = len(rows), rows.values.shape[1]
    copies = min(MAX_ROWS // count, MAX_VALUES // (count * width), MAX_COPIES)
    if copies < 2 or not noise:
        return rows
    own = rows.raw()
    values = np.tile(own, (copies, 1))
    for copy in np.split(values, copies)[1:]:
        i, j = np.nonzero(rng.random(own.shape) < noise)
        copy[i, j] = own[rng.integers(count, size=len(i)), j]
    return Rows.of(values, rows.scaling)


def make_job(
    X: Array, settings: Settings, seed: int, team: Team = SOLO, checkpoint: Path | None = None
) -> Job:
    for name in ("holdout", "swap_noise"):
        if not 0 <= (getattr(settings, name) or 0) < 1:
            raise UserError(f"{name} must be in [0, 1), not {getattr(settings, name)!r}.")
    backend = open_backend(settings.device, settings.dtype, settings.launch, team)
    scaling, gaussian = choose_scaling(X, settings.scaling, team)
    small_table = _is_small_table(X, gaussian, settings) and not is_of_first_release(checkpoint)
    net = initial_network(choose_sizes(settings, X.shape[1], small_table), seed, backend.dtype)
    net = replace(net, scaling=scaling, gaussian=gaussian)
    rows = Rows.of(X, scaling)
    held_out = None
    rng = np.random.default_rng(seed)
    if count := min(int(settings.holdout * len(X)), MAX_HELD_OUT):
        chosen = np.zeros(len(X), bool)
        chosen[rng.choice(len(X), count, replace=False)] = True
        rows, held_out = rows.take(~chosen), rows.take(chosen)
    own_count = len(rows)
    usual_noise = SMALL_TABLE_NOISE if small_table else SWAP_NOISE
    rows = _enlarged(rows, usual_noise if settings.swap_noise is None else settings.swap_noise, rng)
    recipe = choose_recipe(settings, len(rows))
    # The error is noisy while the rate is high, so the default waits for half of the schedule.
    patience = max(5, recipe.epochs // 2) if settings.patience is None else settings.patience
    require_count("patience", patience)
    pretraining = choose_pretraining(settings, len(rows))
    return Job(
        backend, net, rows, pretraining, recipe, seed, held_out, patience, checkpoint,
        copies=len(rows) // own_count, must_learn=settings.epochs is None,
    )  # fmt: skip
