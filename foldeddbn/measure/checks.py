"""What must hold before a time is recorded."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.special import expit

from ..backends import Backend, Clock, Matrix
from ..core.finetuning import FineTuner
from ..core.rbm import DECAY, LOGISTIC_RATE, RBM
from ..core.trainer import Trainer
from ..errors import DivergenceError
from ..rows import Array
from . import CheckError, reference

# The largest relative error, for each precision: of one product, and of one step's update.
PRODUCT_ERROR = {"float64": 1e-12, "float32": 2e-5, "tf32": 1.2e-3, "bfloat16": 1e-2}
STEP_ERROR = {"float64": 1e-10, "float32": 1e-3, "tf32": 2e-2, "bfloat16": 1e-1}


def relative_error(got: Array, expected: Array) -> float:
    """Infinite if there is nothing to compare, so that an empty check cannot pass."""
    scale = np.linalg.norm(expected)
    if got.shape != expected.shape or not scale > 0:
        return np.inf
    return float(np.linalg.norm(got - expected) / scale)


def require_close(what: str, got: Array, expected: Array, tolerance: float) -> None:
    if not (error := relative_error(got, expected)) <= tolerance:
        raise CheckError(
            f"{what} is off the float64 reference by {error:.1e}, and {tolerance:.0e} is allowed."
        )


def require_update(
    before: Sequence[Array], after: Sequence[Array], expected: Sequence[Array], precision: str
) -> None:
    """Compare the change, as a step moves the parameters too little to show in their values."""
    if not len(before) == len(after) == len(expected) > 0:
        raise CheckError("The check has no parameters to compare.")
    for i, (old, new, change) in enumerate(zip(before, after, expected, strict=True)):
        moved = np.asarray(new, "f8") - old
        rounding = np.finfo(new.dtype).eps * np.linalg.norm(new) / (np.linalg.norm(change) or 1)
        tolerance = STEP_ERROR[precision] + float(rounding)
        require_close(f"The update of parameter {i}", moved, change, tolerance)


def check_precision(backend: Backend) -> None:
    """The error of a product reveals its arithmetic, whatever the environment has switched on."""
    a, b = np.random.default_rng(0).standard_normal((2, 512, 512)).astype(backend.dtype)
    expected = np.array([np.einsum("k,kj->j", row, b, dtype="f8") for row in a[::32]])
    operands = backend.upload(a), backend.upload(b)
    for product in (partial(backend.product, alpha=1, beta=0), backend.library_product):
        out = backend.zeros(512, 512)
        with backend.working():
            product(*operands, out)
        error = relative_error(backend.download(out)[::32], expected)
        found = next((name for name, limit in PRODUCT_ERROR.items() if error <= limit), "wrong")
        if found != backend.precision:
            raise CheckError(
                f"Products are {found} (relative error {error:.1e}), not {backend.precision}."
                + " Unset NVIDIA_TF32_OVERRIDE." * ("tf32" in (found, backend.precision))
            )


def check_clock(backend: Backend) -> float:
    """The clock must cover the work that the host then waits for. Returns a rough FLOP/s."""
    clock = backend.clock()
    for n in (512, 1024, 2048, 4096, 8192):
        operands = [backend.zeros(n, n) for _ in range(3)]
        tries = []
        for _ in range(3):
            backend.take_error()
            began = time.perf_counter()
            clock.mark()
            backend.library_product(*operands)
            clock.mark()
            seconds = clock.laps()[0]
            backend.take_error()
            tries.append((seconds, time.perf_counter() - began))
        if (wall := min(wall for _, wall in tries)) > 0.004:
            break
    if (share := max(seconds / wall for seconds, wall in tries)) < 0.5:
        raise CheckError(f"The clock saw {share:.0%} of a {n} by {n} product: it does not wait.")
    return float(2 * n**3 / wall)


def check_backend(backend: Backend) -> float:
    check_precision(backend)
    return check_clock(backend)


def check_product(backend: Backend, a: Array, b: Array, out: Matrix) -> None:
    """Freivalds' test: every element of `out` takes part, at the cost of a few vectors."""
    times = partial(np.einsum, "ij,j->i", dtype="f8")
    v = np.random.default_rng(1).standard_normal(b.shape[1])
    got = times(backend.download(out), v)
    expected = times(a, times(b, v))
    require_close("The product", got, expected, PRODUCT_ERROR[backend.precision])


def rewinder(trainer: Trainer) -> Callable[[], None]:
    """A function that puts a new trainer back to where it stands now."""
    matrices = [*trainer.parameters, *trainer.optimizer.moments]
    saved = [trainer.backend.download(matrix) for matrix in matrices]

    def rewind() -> None:
        for host, matrix in zip(saved, matrices, strict=True):
            trainer.backend.write(host, matrix)
        trainer.errors.clear()

    return rewind


def check_step(trainer: Trainer, clock: Clock | None = None) -> None:
    """If a replayed step is wrong, plain launches stand in, provided that they are right."""
    try:
        _check_step(trainer, clock)
    except (CheckError, DivergenceError) as error:
        if not trainer.backend.stop_recording(f"a replayed step failed its check. {error}"):
            raise
        _check_step(trainer, clock)


def _check_step(trainer: Trainer, clock: Clock | None) -> None:
    """Check the second of two first steps, which is a replay if the back end records."""
    download = trainer.backend.download
    before = [download(p) for p in trainer.parameters]
    rewind = rewinder(trainer)
    shuffle = trainer.shuffle
    trainer.shuffle = False
    try:
        trainer.epoch(clock, batches=1)
        rewind()
        trainer.epoch(clock, batches=1)
        after = [download(p) for p in trainer.parameters]
    finally:
        rewind()
        trainer.shuffle = shuffle
        if clock:
            clock.laps()
    x = trainer.rows.take(slice(trainer.batch)).scaled()
    if isinstance(trainer, RBM):
        expected = _rbm_update(trainer, x, *before)
    else:
        assert isinstance(trainer, FineTuner)
        net = trainer.start.network
        recipe = trainer.recipe
        descent = reference.descent(net.weights, net.biases, x, recipe.gradient, recipe.loss)
        expected = [recipe.pace().rate * direction for direction in descent]
    require_update(before, after, list(map(np.atleast_2d, expected)), trainer.backend.precision)


def _rbm_update(rbm: RBM, x: Array, w: Array, hidden: Array, visible: Array) -> list[Array]:
    state = rbm.backend.download(rbm.state).astype("f8")
    p = expit(x @ w + hidden)
    for weight in (np.ones_like(p), p - 0.5):  # the draws have the right mean, and follow p
        deviation = np.sqrt((weight**2 * p * (1 - p)).sum())
        if not (np.isin(state, (0, 1)).all() and abs((weight * (state - p)).sum()) < 6 * deviation):
            raise CheckError("The hidden states are not draws from their probabilities.")
    return rbm_update(x, w, hidden, visible, state)


def rbm_update(x: Array, w: Array, hidden: Array, visible: Array, state: Array) -> list[Array]:
    """The first step of a logistic RBM, given the hidden `state` that it drew."""
    statistics = reference.contrastive_divergence(w, hidden, visible, x, state)
    statistics[0] -= DECAY * w
    return [LOGISTIC_RATE * s for s in statistics]
