"""Predict an epoch's time from counts of its work and the measured GEMM rate."""

from collections.abc import Sequence

import numpy as np
import scipy

from ..core.network import operations, weight_count
from ..rows import Array
from .latest import Outcome


def _terms(sizes: Sequence[int], batch: float, rows: float, update: str) -> Array:
    """Count an epoch's arithmetic, the weights fetched, the activations written and the steps."""
    steps = rows / batch
    arithmetic = operations(sizes, update)["overall"] * rows
    return np.array([arithmetic, weight_count(sizes) * steps, sum(sizes) * rows, steps])


def _terms_in_seconds(epoch: Outcome) -> Array:
    notes = epoch.notes
    update = epoch.params.get("update", "exact")
    return _terms(notes["sizes"], notes["batch_size"], notes["rows"], update) / notes["ceiling"]


class CostModel:
    """The model predicts an epoch's seconds as `costs @ terms / rate`.

    Each cost is the number of floating-point operations that take as long as one unit of its term.
    """

    def __init__(self, sweep: list[Outcome], others: list[Outcome]) -> None:
        """Fit the costs to every other shape of the sweep, as on a chessboard.

        The fit minimises the squares of the relative errors, and allows no negative cost. The
        remaining shapes and the `others` are kept for testing it.
        """
        widths = sorted({shape.params["width"] for shape in sweep})
        batches = sorted({shape.params["batch_size"] for shape in sweep})
        self.sweep = sweep
        self.fitted: list[Outcome] = []
        self.unseen: list[Outcome] = []
        for shape in sweep:
            square = widths.index(shape.params["width"]) + batches.index(shape.params["batch_size"])
            (self.unseen if square % 2 else self.fitted).append(shape)
        self.unseen += others
        design = np.array([_terms_in_seconds(s) / s.value("overall") for s in self.fitted])
        largest = design.max(axis=0)
        self.costs = scipy.optimize.nnls(design / largest, np.ones(len(design)))[0] / largest

    def predict(self, epoch: Outcome) -> float:
        return float(self.costs @ _terms_in_seconds(epoch))
