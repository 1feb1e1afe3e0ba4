"""Principal component analysis (PCA), the linear model that an autoencoder has to beat."""

from dataclasses import dataclass

import numpy as np

from ..rows import Array, Rows

MAX_PASSES = 20
SETTLED = 1e-5  # of the variance that the components hold, gained in one pass


@dataclass(frozen=True)
class PCA:
    mean: Array  # (width,), in scaled units
    axes: Array  # (width, components), orthonormal

    @staticmethod
    def of(rows: Rows, components: int) -> "PCA":
        """By subspace iteration, which holds neither all rows nor their covariance."""
        mean = rows.mean()
        shape = (len(mean), min(len(mean), 3 * components + 50))
        image = np.random.default_rng(0).normal(size=shape)
        held = 0.0
        for _ in range(MAX_PASSES):
            basis = np.linalg.qr(image)[0]
            image = np.zeros(shape)
            for chunk in rows.chunks():
                x = chunk.scaled() - mean
                image += x.T @ (x @ basis)
            variances, turns = np.linalg.eigh(basis.T @ image)  # in rising order
            before, held = held, variances[-components:].sum()
            if held - before <= SETTLED * held:
                break
        return PCA(mean, basis @ turns[:, ::-1][:, :components])

    def error(self, rows: Rows) -> float:
        """As `Network.error`."""
        total = 0.0
        for chunk in rows.chunks():
            x = chunk.scaled() - self.mean
            total += ((x - x @ self.axes @ self.axes.T) ** 2).sum()
        return float(total / len(rows))
