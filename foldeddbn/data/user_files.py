"""A user's file or folder of images, as one row for each sample."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import UserError
from ..files import reading
from ..rows import Array, as_matrix, mask_as_bool
from .file_options import FileOptions
from .idx import read_idx
from .images import read_images
from .variables import read_variable

TABLES = (".csv", ".tsv", ".txt", ".tab")


@dataclass(frozen=True)
class Data:
    X: Array
    shape: tuple[int, ...]  # of one sample, before it was flattened
    columns: list[str]  # from a table's header
    left_out: list[str]

    def in_order(self, columns: Sequence[str]) -> Array:
        """`X` for a model that was trained on `columns`. Unrelated names leave it as it is."""
        ours, theirs = ([name.lower() for name in names] for names in (self.columns, columns))
        if ours == theirs or set(ours).isdisjoint(theirs) or len(set(theirs)) < len(theirs):
            return self.X
        if missing := [name for name in columns if name.lower() not in ours]:
            raise UserError(f"The data lacks the model's columns {', '.join(missing[:9])}.")
        return np.ascontiguousarray(self.X[:, [ours.index(name) for name in theirs]])


def _compact(X: Array) -> Array:
    """Row-major, and uint8 if that holds the same numbers, so every format gives one array."""
    if X.dtype.kind in "iuf" and X.dtype != np.uint8 and not (X[:9] % 1).any():
        with np.errstate(invalid="ignore"):
            small = X.astype("u1")
        X = small if np.array_equal(small, X) else X
    return np.ascontiguousarray(X)


def read_data(path: Path, options: FileOptions) -> Data:
    """A .npy file is memory-mapped."""
    suffix = path.suffix.lower()
    sample_axis = 0 if path.is_dir() else options.sample_axis
    columns: list[str] = []
    left_out: list[str] = []
    with reading(path, "data"), np.errstate(invalid="ignore"):
        path.stat()
        if path.is_dir():
            X = read_images(path)
        elif suffix == ".npy":
            X = np.lib.format.open_memmap(path, "r")
        elif suffix in (".npz", ".mat"):
            X = read_variable(path, options.variable)
        elif suffix in TABLES:
            from .tables import read_table

            X, columns, left_out = read_table(path, options)
        elif re.search(r"idx|ubyte", path.name.lower()):
            X = read_idx(path)
        else:
            raise UserError(
                f"{path} is of no known kind. Use .npy, .npz, .mat, .csv, .tsv, IDX (with idx or "
                "ubyte in its name) or a folder of images."
            )
        if sample_axis is None and X.ndim == 3 and X.shape[0] == X.shape[1] != X.shape[2]:
            raise UserError(
                f"{path} has shape {X.shape}, which looks like {X.shape[2]} square images. Say "
                "which axis counts the samples, with --sample-axis 2 or --sample-axis 0."
            )
        X = np.moveaxis(X, sample_axis or 0, 0)
        shape = X.shape[1:]
        X = as_matrix(X.reshape(len(X), math.prod(shape)))
        if not isinstance(X, np.memmap):
            X = _compact(X)
        return Data(mask_as_bool(X), shape, columns, left_out)
