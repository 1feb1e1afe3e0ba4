"""This module checks a training step and its optimizer against the float64 reference."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from ..backends import Clock
from ..core.finetuning import FineTuner
from ..core.rbm import DECAY, LOGISTIC_RATE, RBM
from ..core.trainer import Trainer
from ..errors import DivergenceError
from ..rows import Array
from . import CheckError, reference
from .checks import require_close, require_update


def _state(trainer: Trainer) -> list[Array]:
    return [trainer.backend.download(m) for m in [*trainer.parameters, *trainer.optimizer.moments]]


def rewinder(trainer: Trainer) -> Callable[[], None]:
    """Return a function that restores a new trainer's parameters and moments as they are now."""
    saved = _state(trainer)

    def rewind() -> None:
        matrices = [*trainer.parameters, *trainer.optimizer.moments]
        for host, matrix in zip(saved, matrices, strict=True):
            trainer.backend.write(host, matrix)
        trainer.errors.clear()

    return rewind


def check_step(trainer: Trainer, clock: Clock | None = None) -> None:
    """Check one step. If a replayed step is wrong, switch to plain launches and check those."""
    try:
        _check_step(trainer, clock)
    except (CheckError, DivergenceError) as error:
        if not trainer.backend.stop_recording(f"a replayed step failed its check. {error}"):
            raise
        _check_step(trainer, clock)


def _check_step(trainer: Trainer, clock: Clock | None) -> None:
    """The checked step comes after others, and so is a replay if the back end records."""
    rewind = rewinder(trainer)
    shuffle = trainer.shuffle
    trainer.shuffle = False
    try:
        trainer.epoch(clock, batches=2)
        _check_second_batch(trainer)
        natural = _state(trainer)[len(trainer.parameters) :]
        rewind()
        # Moments of zero would hide half of the formula, and Adam's step would be only a sign.
        rng = np.random.default_rng(0)
        for moment, like in zip(trainer.optimizer.moments, natural, strict=True):
            size = np.sqrt(np.mean(np.square(like, dtype="f8")))
            trainer.backend.write(size * rng.uniform(0.5, 1.5, like.shape), moment)
        before = _state(trainer)
        trainer.epoch(clock, batches=1)
        after = _state(trainer)
    finally:
        rewind()
        trainer.shuffle = shuffle
        if clock:
            clock.laps()
    x = trainer.rows.take(slice(trainer.batch)).scaled()
    start = [array.astype("f8") for array in before]
    if isinstance(trainer, FineTuner):
        changes = _tuner_changes(trainer, x, start)
    else:
        assert isinstance(trainer, RBM)
        changes = _rbm_changes(trainer, x, start)
    expected = [own[0] for own in changes] + [change for own in changes for change in own[1:]]
    require_update(before, after, expected[: len(before)], trainer.backend.precision)


def _check_second_batch(trainer: Trainer) -> None:
    """Check that the second step loaded the second batch.

    A replay that never moved on through the rows would take just as long as a right one.
    """
    second = trainer.rows.take(slice(trainer.batch, 2 * trainer.batch))
    own = second.take(trainer.backend.team.share(len(second))).scaled()
    if own.any():
        inputs = trainer.left[0] if isinstance(trainer, FineTuner) else trainer.v  # type: ignore[attr-defined]
        require_close("The second batch", trainer.backend.download(inputs)[: len(own)], own, 1e-6)


def _tuner_changes(tuner: FineTuner, x: Array, start: list[Array]) -> list[list[Array]]:
    """Return a list for each parameter, with its expected change and then those of its moments."""
    net = tuner.start.network
    recipe = tuner.recipe
    pace = (recipe.rates(0, 1)[0], recipe.pace().momentum)
    moments = start[len(tuner.parameters) :]
    descent = reference.descent(
        net.weights, net.biases, x, recipe.gradient, recipe.loss, net.gaussian
    )
    changes = []
    for i, g in enumerate(map(np.atleast_2d, descent)):
        decay = recipe.weight_decay if i < len(net.weights) else 0
        if recipe.optimizer == "adam":
            m, v = moments[2 * i : 2 * i + 2]
            changes.append(reference.first_adam_step(start[i], g / len(x), m, v, *pace, decay))
        elif recipe.optimizer == "sgd":
            v = moments[i] if moments else np.zeros_like(g)
            changes.append(reference.sgd_step(start[i], g, v, *pace, decay))
        else:
            raise CheckError(f"The float64 reference has no step for {recipe.optimizer!r}.")
    return changes


def _rbm_changes(rbm: RBM, x: Array, start: list[Array]) -> list[list[Array]]:
    w, hidden, visible, *velocities = start
    state = rbm.backend.download(rbm.state).astype("f8")
    p = expit(x @ w + hidden)
    # The first weight tests the mean of the draws, and the second tests that they follow p.
    for weight in (np.ones_like(p), p - 0.5):
        deviation = np.sqrt((weight**2 * p * (1 - p)).sum())
        if not (np.isin(state, (0, 1)).all() and abs((weight * (state - p)).sum()) < 6 * deviation):
            raise CheckError("The hidden states are not draws from their probabilities.")
    steps = rbm_update(x, w, hidden, visible, state)
    return [[step + 0.5 * v, step - 0.5 * v] for step, v in zip(steps, velocities, strict=True)]


def rbm_update(x: Array, w: Array, hidden: Array, visible: Array, state: Array) -> list[Array]:
    """Return the first step of a logistic RBM, given the hidden `state` that it drew."""
    statistics = reference.contrastive_divergence(w, hidden, visible, x, state)
    statistics[0] -= DECAY * w
    return [LOGISTIC_RATE * s for s in statistics]
