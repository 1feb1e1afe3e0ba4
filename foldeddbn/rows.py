"""Data as the network sees it: checked rows, and the scaling applied a batch at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import UserError

Array = NDArray[Any]


@dataclass(frozen=True)
class Scaling:
    """The network sees `(x - offset) / span`, column by column."""

    __module__ = "foldeddbn"  # the path that a pickle stores

    offset: Array
    span: Array


@dataclass(frozen=True)
class Rows:
    """The rows `index` of `values`, which is never copied whole and may be memory-mapped."""

    values: Array
    scaling: Scaling
    index: Array

    @staticmethod
    def of(X: Array, scaling: Scaling | None) -> "Rows":
        """All rows of a matrix that is known to be sound. Without a scaling, uint8 means pixels."""
        span = np.full(X.shape[1], 255.0 if X.dtype == np.uint8 else 1.0)
        return Rows(X, scaling or Scaling(np.zeros_like(span), span), np.arange(len(X)))

    def __len__(self) -> int:
        return len(self.index)

    def take(self, which: slice | Array) -> "Rows":
        return Rows(self.values, self.scaling, self.index[which])

    def sample(self, count: int) -> "Rows":
        """At most `count` rows, evenly spaced."""
        return self.take(slice(None, None, len(self) // count + 1))

    def raw(self) -> Array:
        return np.asarray(self.values[self.index])

    def scaled(self) -> Array:
        return (self.raw() - self.scaling.offset) / self.scaling.span


def as_matrix(data: ArrayLike, width: int | None = None) -> Array:
    X = np.asanyarray(data)
    if X.dtype.kind not in "biuf":
        raise UserError(f"The data must be real numbers, not {X.dtype}: drop any text columns.")
    if X.ndim != 2:
        raise UserError(f"The data has shape {X.shape}: reshape it to one row for each sample.")
    if X.size == 0:
        raise UserError(f"The data has shape {X.shape}: give it at least one row and one column.")
    if width is not None and X.shape[1] != width:
        raise UserError(
            f"The data has {X.shape[1]} columns and the network takes {width}: "
            "check the layer sizes, and that rows are samples."
        )
    return X


def mask_as_bool(X: Array) -> Array:
    """uint8 that holds only 0 and 1 is a mask, and must not be taken for dark pixels."""
    return X.view(bool) if X.dtype == np.uint8 and X[:100].max() <= 1 and X.max() <= 1 else X


def require_finite(X: Array) -> tuple[float, float]:
    """The least and greatest value, if there is no NaN or infinity."""
    low, high = float(X.min()), float(X.max())
    if not (np.isfinite(low) and np.isfinite(high)):
        row = int(np.argmin(np.isfinite(X.min(axis=1)) & np.isfinite(X.max(axis=1))))
        column = int(np.argmin(np.isfinite(X[row])))
        raise UserError(
            f"The data holds {X[row, column]} at row {row}, column {column} (counting "
            "from 0): remove or fill in every NaN and infinity."
        )
    return low, high


def as_rows(data: ArrayLike | Rows, width: int, scaling: Scaling | None, bounded: bool) -> Rows:
    """Check `data`. Without a scaling, `bounded` data must be in [0, 1]."""
    if isinstance(data, Rows):
        return data
    X = as_matrix(data, width)
    low, high = (0.0, 1.0) if X.dtype == np.uint8 else require_finite(X)
    if scaling is None and bounded and (low < -1e-6 or high > 1 + 1e-6):
        raise UserError(
            f"The data runs from {low:g} to {high:g}, and logistic units need [0, 1]: rescale it, "
            "pass pixels as uint8, or train with `foldeddbn train` or FoldedDBN, which scale it."
        )
    return Rows.of(X, scaling)
