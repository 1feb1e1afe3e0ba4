"""This module defines the autoencoder, and counts the operations and memory that it needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..backends import Backend, Matrix, open_backend
from ..backends.plan import batch_sizes, plan_for
from ..columns import match
from ..errors import UserError, require_memory
from ..files import reading
from ..formats import hinton, npz
from ..formats.mat import read_mat
from ..rows import Array, Rows, Scaling, UnitsError, as_matrix, as_rows, names_of
from ..units import OVERFLOW, require_pixels, require_same_units

PASS_ROWS = 1000  # Outside training, this many rows pass through the network at a time.
FEW_ROWS = 16
TO_ACCEPT = "To encode the rows as they are, pass --any-units, or any_units=True in Python."
Layer = tuple[Matrix, Matrix, bool]  # A layer is its matrix, its bias and whether it is logistic.


def weight_count(sizes: Sequence[int]) -> int:
    return sum(int(below) * int(above) for below, above in pairwise(sizes))


def operations(sizes: Sequence[int], update: str) -> dict[str, int]:
    """Count the floating-point operations for one row. `update` is decoder, exact or unfolded."""
    weights = weight_count(sizes)
    fp = 4 * weights
    bp = fp - 2 * sizes[0] * sizes[1]  # The input needs no delta.
    wu = 2 * weights if update == "decoder" else 4 * weights
    return {"fp": fp, "bp": bp, "wu": wu, "overall": fp + bp + wu}


def floats_in_memory(sizes: Sequence[int], batch: int, weight_copies: int) -> int:
    """Count the numbers in the copies of the weights and in one batch's activations and deltas."""
    return weight_copies * weight_count(sizes) + 4 * batch * sum(map(int, sizes))


def layer_matrices(weights: Sequence[Matrix], layers: int) -> list[Matrix]:
    """Return each layer's matrix. A folded decoder uses the transposes of the encoder's."""
    return [weights[i] if i < len(weights) else weights[layers - 1 - i].T for i in range(layers)]


def in_batches(
    rows: Rows, backend: Backend, layers: Sequence[Layer] = ()
) -> Iterator[tuple[Matrix, Matrix]]:
    """Yield PASS_ROWS scaled rows at a time on the device, with what `layers` make of them."""
    batch = max(1, min(PASS_ROWS, len(rows)))
    widths = [rows.values.shape[1], *(weights.shape[1] for weights, _, _ in layers)]
    buffers = [backend.zeros(batch, width) for width in widths]
    sizes = batch_sizes(len(rows), batch)
    feed = backend.feed(rows, batch, reused=False)

    def forward(size: int) -> None:
        a = [buffer[:size] for buffer in buffers]
        feed.gather(a[0])
        for (weights, bias, logistic), (x, y) in zip(layers, pairwise(a), strict=True):
            backend.layer(x, weights, bias, y, logistic)

    recorded = {size: backend.record(partial(forward, size)) for size in set(sizes)}
    with backend.working():
        for step in feed.steps(np.ascontiguousarray(rows.index), plan_for(sizes)):
            recorded[sizes[step]]()
            yield buffers[0][: sizes[step]], buffers[-1][: sizes[step]]


@dataclass(eq=False, repr=False)
class Network:
    """A network is an autoencoder with K layers in its encoder and K in its decoder.

    Every layer is logistic except the code layer and, if `gaussian`, the output layer. A folded
    network has K matrices, which its decoder uses transposed, and an unfolded one has 2K.
    """

    __module__ = "foldeddbn"  # Pickles store this path, so the class can move.

    weights: list[Array]  # The matrices are in forward order, and each is (n_k, n_k+1).
    biases: list[Array]  # The 2K biases are in forward order.
    scaling: Scaling | None = None
    gaussian: bool = False
    columns: tuple[str, ...] = ()  # A table's header gives the inputs these names.
    source: dict[str, Any] | None = None  # The source says how the training data was read.

    def __post_init__(self) -> None:
        single = all(np.asarray(w).dtype == np.float32 for w in self.weights)
        dtype = np.float32 if single else np.float64
        self.weights = [np.asarray(w, dtype) for w in self.weights]
        self.biases = [np.asarray(b, dtype) for b in self.biases]
        self.require_shapes()
        if not all(np.isfinite(p).all() for p in self.weights + self.biases):
            raise UserError("The weights or biases hold NaN or infinity.")
        if self.scaling is not None:
            offset, span = np.array(self.scaling.offset, "f8"), np.array(self.scaling.span, "f8")
            if not (np.isfinite([offset, span]).all() and span.all()):
                raise UserError("The scaling needs finite offsets and finite, nonzero spans.")
            self.scaling = replace(self.scaling, offset=offset, span=span)

    def require_shapes(self) -> None:
        """Check the shapes before any use, as users may edit them and kernels check no bounds."""
        widths = [b.size for b in self.biases[-1:] + self.biases]
        if (
            self.depth == 0
            or len(self.biases) % 2
            or len(self.weights) not in (self.depth, 2 * self.depth)
            or widths != widths[::-1]
            or any(b.ndim != 1 or b.size == 0 for b in self.biases)
            or [w.shape for w in self.matrices()] != list(pairwise(widths))
        ):
            raise UserError(
                "A network needs K matrices of shape (n_k, n_k+1) and 2K biases, in forward order. "
                f"These matrices have the shapes {[w.shape for w in self.weights]}, and these "
                f"biases {[b.shape for b in self.biases]}."
            )
        scaling = self.scaling
        if scaling and not np.shape(scaling.offset) == np.shape(scaling.span) == (widths[0],):
            raise UserError(f"The scaling needs {widths[0]} offsets and as many spans.")

    def __repr__(self) -> str:
        kind = "folded" if self.folded else "unfolded"
        return f"<Network {'-'.join(map(str, self.sizes))}, {kind}, {self.dtype}>"

    @property
    def depth(self) -> int:
        return len(self.biases) // 2

    @property
    def sizes(self) -> tuple[int, ...]:
        return (len(self.weights[0]), *(len(b) for b in self.biases[: self.depth]))

    @property
    def dtype(self) -> str:
        return "float32" if self.weights[0].itemsize == 4 else "float64"

    @property
    def folded(self) -> bool:
        return len(self.weights) == self.depth

    def logistic(self, layer: int) -> bool:
        return layer != self.depth - 1 and not (self.gaussian and layer == 2 * self.depth - 1)

    def unfold(self) -> "Network":
        """Return a network that computes the same function with 2K independent matrices."""
        return replace(self, weights=[w.copy() for w in self.matrices()])

    def matrices(self) -> list[Array]:
        return layer_matrices(self.weights, 2 * self.depth)

    @property
    def _trained_on_pixels(self) -> bool:
        return bool(self.source and self.source.get("pixels"))

    def finite_rows(self, X: ArrayLike | Rows, bounded: bool = False) -> Rows:
        """Make rows of `X` with the network's scaling. Every interface takes its input here.

        A DataFrame's columns are found by name, if the network knows theirs.
        """
        if isinstance(X, Rows):
            return X
        if self.columns and (names := names_of(X)):
            frame: Any = X
            remedy = "rename them, or pass X.to_numpy() to take them by position"
            X = frame.iloc[:, match(self.columns, names, remedy)]
        return as_rows(X, self.sizes[0], self.scaling, bounded, self._trained_on_pixels)

    def rows(self, X: ArrayLike | Rows, any_units: bool | None = None) -> Rows:
        """Make rows as `finite_rows` does, and check that they are in the network's units.

        A refusal suggests `any_units` only if the caller has that option, and so passes it.
        """
        if isinstance(X, Rows):
            return X
        try:
            rows = self.finite_rows(X, bounded=not (self.gaussian or any_units))
            if self.scaling is not None or any_units:
                self.require_shapes()
                require_same_units(rows, self.gaussian, bool(any_units))
            elif self._trained_on_pixels:
                require_pixels(rows.values)
        except UnitsError as error:
            raise UserError(str(error) if any_units is None else f"{error} {TO_ACCEPT}") from None
        return rows

    def encode(self, X: ArrayLike | Rows, device: str = "cpu", *, any_units: bool = False) -> Array:
        rows = self.rows(X, any_units)
        return self.apply(rows, range(self.depth), open_backend(device, self.dtype))

    def decode(self, codes: ArrayLike, device: str = "cpu") -> Array:
        """Return the reconstructions, in the data's own units if the network has a scaling."""
        codes = as_matrix(codes, self.sizes[-1]).astype("f8")
        rows = as_rows(codes, self.sizes[-1], None, bounded=False)
        if abs(codes).max() > OVERFLOW:
            raise UserError(f"The codes reach {abs(codes).max():g}, too large to compute with.")
        y = self.apply(rows, range(self.depth, 2 * self.depth), open_backend(device, self.dtype))
        return y if self.scaling is None else y * self.scaling.span + self.scaling.offset

    def error(self, X: ArrayLike | Rows, device: str = "cpu") -> float:
        """Return the squared error after scaling, summed over columns and averaged over rows."""
        rows, backend = self.finite_rows(X), open_backend(device, self.dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            error = self.error_on(rows, backend)
            return error if np.isfinite(error) else float(self.row_errors_on(rows, backend).mean())

    def row_errors(self, X: ArrayLike | Rows, device: str = "cpu") -> Array:
        """Return each row's squared error after scaling, however unusual the row is."""
        return self.row_errors_on(self.finite_rows(X), open_backend(device, self.dtype))

    def row_errors_on(self, rows: Rows, backend: Backend) -> Array:
        parts = []
        with np.errstate(over="ignore", invalid="ignore"):
            for x, y in self.passes(rows, range(2 * self.depth), backend):
                difference = np.subtract(backend.download(x), backend.download(y), dtype="f8")
                parts.append((difference**2).sum(axis=1))
        errors = np.concatenate(parts)
        overflowed = ~np.isfinite(errors)
        if overflowed.any() and backend.dtype != np.float64:
            wide = open_backend("cpu", "float64")
            errors[overflowed] = self.row_errors_on(rows.take(overflowed), wide)
        return np.where(np.isnan(errors), np.inf, errors)

    def error_on(self, rows: Rows, backend: Backend) -> float:
        """Return the mean error of the rows, of which each process in the team takes a part."""
        own_rows = rows.take(backend.team.share(len(rows)))
        for x, y in self.passes(own_rows, range(2 * self.depth), backend):
            backend.residual(x, y, y, slope=False)
        return float(sum(backend.team.gather(backend.take_error())) / len(rows))

    def _layers(self, layers: range, backend: Backend) -> list[Layer]:
        """Return these layers on the back end's device."""
        self.require_shapes()
        w = layer_matrices([backend.upload(w, copy=False) for w in self.weights], 2 * self.depth)
        return [
            (w[i], backend.upload(self.biases[i], copy=False), self.logistic(i)) for i in layers
        ]

    def apply(self, rows: Rows, layers: range, backend: Backend) -> Array:
        if len(rows) <= FEW_ROWS:  # Setting up a feed would cost more than the arithmetic.
            x = backend.upload(rows.scaled(), copy=False)
            with backend.working():
                for weights, bias, logistic in self._layers(layers, backend):
                    y = backend.zeros(len(rows), weights.shape[1])
                    backend.layer(x, weights, bias, y, logistic)
                    x = y
                return backend.download(x)
        shape = (len(rows), len(self.biases[layers[-1]]))
        require_memory("The result", shape[0] * shape[1] * backend.dtype.itemsize)
        out = np.empty(shape, backend.dtype)
        for i, (_, y) in enumerate(self.passes(rows, layers, backend)):
            out[i * PASS_ROWS : (i + 1) * PASS_ROWS] = backend.download(y)
        return out

    def passes(self, rows: Rows, layers: range, backend: Backend) -> Iterator[tuple[Matrix, ...]]:
        """Yield the input and the output of `layers`, for PASS_ROWS rows at a time."""
        return in_batches(rows, backend, self._layers(layers, backend))

    def save(self, path: str | PathLike[str]) -> None:
        """Save the network atomically, as a .npz or, if `path` ends in .mat, in Hinton's layout."""
        self.require_shapes()
        if Path(path).suffix.lower() == ".mat":
            hinton.write(Path(path), vars(self), self.matrices())
        else:
            npz.write(Path(path), npz.pack(vars(self)))

    @staticmethod
    def load(path: str | PathLike[str], *more: str | PathLike[str]) -> "Network":
        """Read what `save` wrote, or the MAT files of one run of Hinton's code."""
        paths = [Path(name) for name in (path, *more)]
        with reading(", ".join(map(str, paths)), "a model"):
            if not more and paths[0].suffix.lower() != ".mat":
                return Network(**npz.unpack(npz.read(paths[0])))
            variables = {name: value for file in paths for name, value in read_mat(file).items()}
            return Network(**hinton.unpack(variables))
