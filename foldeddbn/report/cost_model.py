"""What an epoch should cost, from operation counts and the measured GEMM rate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..inputs import Array
from ..network import operations
from .cells import Cell

MESSAGES = 12  # reductions in a step of MNIST's network: four matrices and eight biases


def _terms(sizes: Sequence[int], batch: float, rows: float, update: str) -> Array:
    """Arithmetic, weights fetched, activations written, and calls made."""
    counts, steps = operations(sizes, update), rows / batch
    return np.array([counts["overall"] * rows, counts["fp"] / 4 * steps, sum(sizes) * rows, steps])


def _terms_of(cell: Cell) -> Array:
    notes = cell.notes
    return _terms(
        notes["sizes"], notes["batch_size"], notes["rows"], cell.params.get("update", "exact")
    )


@dataclass(frozen=True)
class CostModel:
    """Seconds are `costs @ terms / rate`: each cost is in floating-point operations' worth."""

    costs: Array
    rate: float  # the typical ceiling

    @staticmethod
    def fit(cells: Sequence[Cell]) -> "CostModel":
        """Least squares on the relative miss, with no negative costs."""
        from scipy.optimize import nnls

        design = np.array([_terms_of(c) / (c.value("overall") * c.notes["ceiling"]) for c in cells])
        scale = design.max(axis=0)
        costs = nnls(design / scale, np.ones(len(cells)))[0] / scale
        return CostModel(costs, float(np.median([cell.notes["ceiling"] for cell in cells])))

    def predict(self, cell: Cell) -> float:
        return float(self.costs @ _terms_of(cell) / cell.notes["ceiling"])

    def step(
        self, sizes: Sequence[int], batch: float, nodes: int, bits: float, latency: float
    ) -> float:
        """One float32 step with `batch` rows a node, then ring reductions that overlap nothing."""
        work = self.costs @ _terms(sizes, batch, batch, "exact") / self.rate
        gradient_bits = 32 * operations(sizes, "exact")["fp"] / 4
        return float(work + 2 * (nodes - 1) * (gradient_bits / nodes / bits + MESSAGES * latency))


def split(cells: Sequence[Cell]) -> tuple[list[Cell], list[Cell]]:
    """The sweep's grid as a chessboard: one colour to fit, and the other to test."""
    widths, batches = (
        sorted({cell.params[axis] for cell in cells}) for axis in ("width", "batch_size")
    )
    halves: tuple[list[Cell], list[Cell]] = ([], [])
    for cell in cells:
        halves[
            (widths.index(cell.params["width"]) + batches.index(cell.params["batch_size"])) % 2
        ].append(cell)
    return halves
