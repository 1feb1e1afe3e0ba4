"""Principal component analysis (PCA) is the linear model that an autoencoder has to beat."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from ..backends import Backend
from ..core.network import PASS_ROWS, in_batches
from ..rows import Array, Rows, Scaling

MAX_KEPT_WIDTH = 2048  # Up to this many columns, the scatter matrix is computed once and kept.
MAX_ITERATIONS = 20
SETTLED = 1e-5  # An iteration that adds less than this share of variance is the last.


def _scatter(rows: Rows, backend: Backend) -> Array:
    """Return the scatter matrix `X.T @ X` of the rows."""
    width = rows.values.shape[1]
    total = backend.zeros(width, width)
    for x, _ in in_batches(rows, backend):
        backend.product(x.T, x, total, 1, 1)
    return backend.download(total).astype("f8")


def _scatter_times(rows: Rows, backend: Backend, basis: Array) -> Array:
    """Return `X.T @ X @ basis`, without forming the scatter matrix."""
    directions = backend.upload(basis)
    projected = backend.zeros(PASS_ROWS, basis.shape[1])
    total = backend.zeros(*basis.shape)
    for x, _ in in_batches(rows, backend):
        y = projected[: x.shape[0]]
        backend.product(x, directions, y, 1, 0)
        backend.product(x.T, y, total, 1, 1)
    return backend.download(total).astype("f8")


def _leading_axes(times: Callable[[Array], Array], width: int, count: int) -> Array:
    """Find the leading eigenvectors of the matrix that `times` applies, by subspace iteration.

    SciPy's `eigsh` takes one vector at a time, so it would read wide data hundreds of times.
    """
    image = np.random.default_rng(0).normal(size=(width, min(width, 3 * count + 50)))
    held = 0.0
    for _ in range(MAX_ITERATIONS):
        basis = np.linalg.qr(image)[0]
        image = times(basis)
        variances, turns = np.linalg.eigh(basis.T @ image)  # The largest variance comes last.
        before, held = held, variances[-count:].sum()
        if held - before <= SETTLED * held:
            break
    return np.asarray(basis @ turns[:, ::-1][:, :count])


@dataclass(frozen=True)
class PCA:
    mean: Array  # (width,), in scaled units
    axes: Array  # (width, components), orthonormal

    @staticmethod
    def of(rows: Rows, components: int, backend: Backend) -> "PCA":
        """Fit PCA to the rows, without ever holding all of them in memory."""
        mean = rows.mean()
        width = len(mean)
        offset, span = rows.scaling.offset, rows.scaling.span
        centred = replace(rows, scaling=Scaling(offset + mean * span, span))
        times = partial(_scatter_times, centred, backend)
        if width <= MAX_KEPT_WIDTH:
            times = partial(np.matmul, _scatter(centred, backend))
        # On shared cores, LAPACK's threads would make these small steps many times slower.
        with threadpool_limits(1, "blas"):
            return PCA(mean, _leading_axes(times, width, components))

    def error(self, rows: Rows) -> float:
        """Return the squared error after scaling, summed over columns and averaged over rows."""
        total = 0.0
        for chunk in rows.chunks():
            x = chunk.scaled() - self.mean
            total += ((x - x @ self.axes @ self.axes.T) ** 2).sum()
        return float(total / len(rows))
