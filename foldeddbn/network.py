"""The autoencoder: its parameters, what it computes, and what that costs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from .backends import Backend, Matrix, open_backend
from .backends.base import batch_sizes, plan_for
from .errors import UserError, require_memory
from .inputs import Array, Rows, Scaling, as_rows

PASS_ROWS = 1000  # rows at a time, outside training


def operations(sizes: Sequence[int], update: str) -> dict[str, int]:
    """Floating-point operations for each sample. `update` is decoder, exact or unfolded."""
    p = sum(a * b for a, b in pairwise(sizes))
    wu = 2 * p if update == "decoder" else 4 * p
    counts = {"fp": 4 * p, "bp": 4 * p - 2 * sizes[0] * sizes[1], "wu": wu}
    return counts | {"overall": sum(counts.values())}


def layer_matrices(weights: Sequence[Matrix], layers: int) -> list[Matrix]:
    """What each layer multiplies by: a folded decoder uses the encoder's transposes."""
    return [weights[i] if i < len(weights) else weights[layers - 1 - i].T for i in range(layers)]


@dataclass(eq=False, repr=False)
class Network:
    """K matrices `(n_k, n_k+1)`, or 2K if unfolded, and 2K biases, all in forward order.

    Every layer is logistic except the code layer, and the output layer if `gaussian`.
    """

    weights: list[Array]
    biases: list[Array]
    scaling: Scaling | None = None
    gaussian: bool = False
    columns: tuple[str, ...] = ()  # the inputs' names, if they came from a table with a header

    def __post_init__(self) -> None:
        single = all(np.asarray(w).dtype == np.float32 for w in self.weights)
        dtype, layers = np.float32 if single else np.float64, len(self.biases)
        self.weights = [np.asarray(w, dtype) for w in self.weights]
        self.biases = [np.asarray(b, dtype) for b in self.biases]
        widths = [b.size for b in self.biases[-1:] + self.biases]
        if (
            layers == 0
            or layers % 2
            or len(self.weights) not in (layers // 2, layers)
            or widths != widths[::-1]
            or any(b.ndim != 1 or b.size == 0 for b in self.biases)
            or [w.shape for w in layer_matrices(self.weights, layers)] != list(pairwise(widths))
        ):
            raise UserError(
                "A network takes K matrices (n_k, n_k+1) and 2K biases in forward order, not "
                f"{[w.shape for w in self.weights]} and {[b.shape for b in self.biases]}."
            )
        if not all(np.isfinite(p).all() for p in self.weights + self.biases):
            raise UserError("The weights or biases hold NaN or infinity.")
        if self.scaling is not None:
            offset, span = (np.array(x, "f8") for x in (self.scaling.offset, self.scaling.span))
            fits = offset.shape == span.shape == (widths[0],)
            if not (fits and np.isfinite([offset, span]).all() and span.all()):
                raise UserError(f"The scaling needs {widths[0]} finite offsets and nonzero spans.")
            self.scaling = Scaling(offset, span)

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
        return self.weights[0].dtype.name

    @property
    def folded(self) -> bool:
        return len(self.weights) == self.depth

    def logistic(self, layer: int) -> bool:
        return layer != self.depth - 1 and not (self.gaussian and layer == 2 * self.depth - 1)

    def unfold(self) -> "Network":
        """The same function with 2K independent matrices."""
        return replace(self, weights=[w.copy() for w in self.matrices()])

    def matrices(self) -> list[Array]:
        return layer_matrices(self.weights, 2 * self.depth)

    def rows(self, X: ArrayLike | Rows) -> Rows:
        return as_rows(X, self.sizes[0], self.scaling, bounded=not self.gaussian)

    def encode(self, X: ArrayLike | Rows, device: str = "cpu") -> Array:
        return self.apply(self.rows(X), range(self.depth), open_backend(device, self.dtype))

    def decode(self, codes: ArrayLike, device: str = "cpu") -> Array:
        """Reconstructions, in the data's own units if the network has a scaling."""
        rows = as_rows(np.asarray(codes, self.dtype), self.sizes[-1], None, bounded=False)
        y = self.apply(rows, range(self.depth, 2 * self.depth), open_backend(device, self.dtype))
        return y if self.scaling is None else y * self.scaling.span + self.scaling.offset

    def error(self, X: ArrayLike | Rows, device: str = "cpu") -> float:
        """The squared difference after scaling, summed over columns and averaged over rows."""
        return self.error_on(self.rows(X), open_backend(device, self.dtype))

    def error_on(self, rows: Rows, backend: Backend) -> float:
        """`error`, with the rows shared among the back end's team."""
        for x, y in self.passes(rows.take(backend.team.share(len(rows))), None, backend):
            backend.residual(x, y, y, slope=False)
        return float(sum(backend.team.gather(backend.take_error())) / len(rows))

    def apply(self, rows: Rows, layers: range, backend: Backend) -> Array:
        shape = (len(rows), len(self.biases[layers[-1]]))
        require_memory("The result", shape[0] * shape[1] * backend.dtype.itemsize)
        out = np.empty(shape, backend.dtype)
        for i, (_, y) in enumerate(self.passes(rows, layers, backend)):
            out[i * PASS_ROWS : (i + 1) * PASS_ROWS] = backend.download(y)
        return out

    def passes(
        self, rows: Rows, layers: range | None, backend: Backend
    ) -> Iterator[tuple[Matrix, Matrix]]:
        """The input and output of `layers` (by default all), PASS_ROWS rows at a time."""
        layers = layers or range(2 * self.depth)
        batch = max(1, min(PASS_ROWS, len(rows)))
        w = layer_matrices([backend.upload(w, copy=False) for w in self.weights], 2 * self.depth)
        b = [backend.upload(b, copy=False) for b in self.biases]
        widths = [rows.values.shape[1], *(len(self.biases[i]) for i in layers)]
        buffers = [backend.zeros(batch, width) for width in widths]
        sizes = batch_sizes(len(rows), batch)
        feed = backend.feed(rows, batch, reused=False)
        with backend.working():
            for step in feed.steps(np.ascontiguousarray(rows.index), plan_for(sizes)):
                a = [buffer[: sizes[step]] for buffer in buffers]
                feed.gather(a[0])
                for i, (x, y) in zip(layers, pairwise(a), strict=True):
                    backend.layer(x, w[i], b[i], y, self.logistic(i))
                yield a[0], a[-1]

    def save(self, path: str | PathLike[str]) -> None:
        """Write atomically: in Hinton's layout if `path` ends in .mat, else as a versioned .npz."""
        from .storage import save_network

        save_network(self, path)

    @staticmethod
    def load(path: str | PathLike[str], *more: str | PathLike[str]) -> "Network":
        """Read what `save` wrote, or the MAT files of one run of Hinton's code."""
        from .storage import load_network

        return load_network(path, *more)
