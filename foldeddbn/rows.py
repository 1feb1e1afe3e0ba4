"""This module checks a user's data, and holds it as rows that are scaled a batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import UserError, require_memory

Array = NDArray[Any]
CHUNK_NUMBERS = 2**21
CHUNK_ROWS = 2048  # With so few rows, a chunk of narrow data stays in the cache.
PIXEL_SPAN = 255.0


class UnitsError(UserError):
    """The rows seem to be in other units than the network takes."""


@dataclass(frozen=True)
class Scaling:
    """The network sees `(x - offset) / span`, column by column."""

    __module__ = "foldeddbn"  # Pickles store this path, so the class can move.

    offset: Array
    span: Array
    limits: Array | None = None  # `units.py` checks new data against these.


@lru_cache(16)
def _from_zero(span: float, width: int) -> Scaling:
    return Scaling(np.zeros(width), np.full(width, span))


def rows_in_a_chunk(X: Array, most: int = CHUNK_ROWS) -> int:
    return max(1, min(most, CHUNK_NUMBERS // int(X.shape[1])))


def looks_binary(X: Array) -> bool:
    """Say whether at least half of the rows that are not blank have no value above 1."""
    tops = np.asarray(X[:: len(X) // 500 + 1]).max(axis=1)
    return bool(2 * np.count_nonzero(tops > 1) <= np.count_nonzero(tops > 0))


def assumed_scaling(X: Array, trained_on_pixels: bool = False) -> Scaling:
    """Return the scaling for a network that stores none, which divides only pixels by 255.

    Bytes are pixels unless they look like a binary matrix. A network that was trained on pixels
    also takes dark bytes for pixels, and whole numbers of any other type.
    """
    if X.dtype == np.uint8:
        pixels = trained_on_pixels or not looks_binary(X)
    else:
        pixels = trained_on_pixels and not looks_binary(X) and not (X[:100] % 1).any()
    return _from_zero(PIXEL_SPAN if pixels else 1.0, X.shape[1])


@dataclass(frozen=True)
class Rows:
    """`index` selects rows of `values`, which is never copied whole and may be memory-mapped."""

    values: Array
    scaling: Scaling
    index: Array

    @staticmethod
    def of(X: Array, scaling: Scaling | None) -> "Rows":
        """Take all rows of a matrix that is known to be sound."""
        return Rows(X, scaling or assumed_scaling(X), np.arange(len(X)))

    def __len__(self) -> int:
        return len(self.index)

    def take(self, which: slice | Array) -> "Rows":
        return Rows(self.values, self.scaling, self.index[which])

    def sample(self, count: int) -> "Rows":
        """Take at most `count` rows, evenly spaced."""
        return self.take(slice(None, None, len(self) // count + 1))

    def chunks(self) -> Iterator["Rows"]:
        """Yield all rows, in parts that are small enough to copy."""
        step = rows_in_a_chunk(self.values)
        return (self.take(slice(start, start + step)) for start in range(0, len(self), step))

    def raw(self) -> Array:
        return np.asarray(self.values[self.index])

    def scaled(self) -> Array:
        return (self.raw() - self.scaling.offset) / self.scaling.span

    def mean(self) -> Array:
        return np.sum([chunk.scaled().sum(axis=0) for chunk in self.chunks()], axis=0) / len(self)

    def spread(self, centre: Array) -> float:
        """Return the error of a model that answers `centre` for every row."""
        squares = (((chunk.scaled() - centre) ** 2).sum() for chunk in self.chunks())
        return float(sum(squares) / len(self))


def names_of(data: Any) -> tuple[str, ...]:
    """Return a DataFrame's column names if all of them are text, and otherwise no names."""
    names = tuple(data.columns) if hasattr(data, "iloc") and data.ndim == 2 else ()
    return names if all(isinstance(name, str) for name in names) else ()


def require_unmasked(data: Any) -> None:
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        place = tuple(np.argwhere(data.mask)[0].tolist())
        raise UserError(
            f"The data has a masked value at index {place}: remove or fill in every missing value."
        )


def _from_frame(frame: Any) -> Array:
    """Return a DataFrame's numbers. Its columns may be nullable and of several types."""
    frame = frame.infer_objects()
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "biuf":
            raise UserError(f"The data must be real numbers, and column {name!r} holds {dtype}.")
    types = {str(getattr(dtype, "numpy_dtype", dtype)) for dtype in set(frame.dtypes)}
    if types in ({"uint8"}, {"float32"}, {"float64"}) and not frame.isna().any(axis=None):
        return np.asarray(frame.to_numpy(types.pop()))
    return np.asarray(frame.to_numpy("float64", na_value=np.nan))


def dense(data: Any) -> Array:
    """Make an array of `data`, which may also be a DataFrame or a SciPy sparse matrix."""
    require_unmasked(data)
    if hasattr(data, "iloc") and data.ndim == 2:
        return _from_frame(data)
    if not hasattr(data, "toarray"):
        return data if isinstance(data, np.memmap) else np.asarray(data)
    require_memory("The sparse matrix, once filled in,", np.prod(data.shape) * data.dtype.itemsize)
    return np.asarray(data.toarray(order="C"))


def as_matrix(data: ArrayLike, width: int | None = None) -> Array:
    X = dense(data)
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


def require_finite(X: Array) -> tuple[float, float]:
    """Refuse NaN and infinity, and return the least and the greatest value."""
    low, high = float(X.min()), float(X.max())
    if not (np.isfinite(low) and np.isfinite(high)):
        row = int(np.argmin(np.isfinite(X.min(axis=1)) & np.isfinite(X.max(axis=1))))
        column = int(np.argmin(np.isfinite(X[row])))
        raise UserError(
            f"The data holds {X[row, column]} at row {row}, column {column} (counting "
            "from 0): remove or fill in every NaN and infinity."
        )
    return low, high


def as_rows(
    data: ArrayLike, width: int, scaling: Scaling | None, bounded: bool, pixels: bool = False
) -> Rows:
    """Check `data`, and return its rows.

    If there is no scaling and `bounded` is set, the data must lie in [0, 1] or be pixels. `pixels`
    says that the network was trained on pixels.
    """
    X = as_matrix(data, width)
    low, high = (0.0, 1.0) if X.dtype == np.uint8 else require_finite(X)
    rows = Rows.of(X, scaling or assumed_scaling(X, pixels))
    if scaling is None and bounded and (low < -1e-6 or high > rows.scaling.span[0] + 1e-6):
        raise UnitsError(
            f"The data runs from {low:g} to {high:g}, and logistic units need [0, 1]: rescale it, "
            "pass pixels as uint8, or train with `foldeddbn train` or FoldedDBN, which scale it."
        )
    return rows
