"""A user's file or folder of images, as one row for each sample."""

import math
import re
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UserError, require_memory
from ..files import reading
from ..inputs import Array, as_matrix
from .idx import read_idx
from .scaling import unmistakable

IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".pgm", ".ppm", ".webp")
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


def read_mat(path: Path) -> dict[str, Any]:
    """Every version, the way up that MATLAB shows it."""
    import h5py
    import pymatreader
    from scipy.io import whosmat

    with reading(path, "a MAT file"), warnings.catch_warnings(action="ignore"):
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                needed = sum(getattr(variable, "nbytes", 0) for variable in file.values())
        else:
            sizes = {"double": 8, "single": 4}
            needed = sum(
                math.prod(shape) * sizes.get(kind, 1) for _, shape, kind in whosmat(str(path))
            )
        require_memory(str(path), 2 * needed)
        return dict(pymatreader.read_mat(str(path)))


def _choose(path: Path, variables: dict[str, Any], wanted: str | None) -> Array:
    dense = {name: v.toarray() if hasattr(v, "toarray") else v for name, v in variables.items()}
    arrays = {
        n: v for n, v in dense.items() if isinstance(v, np.ndarray) and v.dtype.kind in "biuf"
    }
    matrices = [name for name, array in arrays.items() if np.squeeze(array).ndim > 1] or list(
        arrays
    )
    if wanted in arrays or (wanted is None and len(matrices) == 1):
        return arrays[wanted or matrices[0]]
    if not arrays:
        raise UserError(f"{path} holds no matrix of numbers.")
    listed = ", ".join(f"{name} {arrays[name].shape}" for name in matrices)
    raise UserError(f"{path} holds {listed}: choose one with --variable.")


def _read_npz(path: Path) -> dict[str, Array]:
    with zipfile.ZipFile(path) as archive:
        require_memory(str(path), sum(member.file_size for member in archive.infolist()))
    with np.load(path) as arrays:
        return dict(arrays)


def _read_images(folder: Path) -> Array:
    """In the order of their names, with numbers in them counted as numbers."""
    from PIL import Image, ImageOps

    def natural(path: Path) -> list[Any]:
        parts = re.split(r"(\d+)", path.as_posix().lower())
        return [int(part) if i % 2 else part for i, part in enumerate(parts)]

    def pixels(path: Path) -> Array:
        with reading(path, "an image"), Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
            if image.mode in ("L", "F") or image.mode.startswith("I"):
                return np.asarray(image)
            colour = np.asarray(image.convert("RGB"))
            return colour[..., 0] if (colour == colour[..., :1]).all() else colour

    visible = (
        p for p in folder.rglob("*") if not any(n[0] == "." for n in p.relative_to(folder).parts)
    )
    paths = sorted((path for path in visible if path.suffix.lower() in IMAGES), key=natural)
    if not paths:
        raise UserError(f"{folder} holds no images ({', '.join(IMAGES)}).")
    images = [pixels(paths[0])]
    require_memory(str(folder), 2 * len(paths) * images[0].nbytes)
    for path in paths[1:]:
        images.append(pixels(path))
        if images[-1].shape[:2] != images[0].shape[:2] or images[-1].itemsize != images[0].itemsize:
            found, usual = (
                f"{i.shape[1]}x{i.shape[0]} in {8 * i.itemsize} bits"
                for i in (images[-1], images[0])
            )
            raise UserError(f"{path} is {found} and {paths[0]} is {usual}: make them all alike.")
    if any(image.ndim == 3 for image in images):
        images = [image if image.ndim == 3 else np.dstack([image] * 3) for image in images]
    return np.stack(images)


def _compact(X: Array) -> Array:
    """Row-major, and uint8 if that holds the same numbers, so every format gives one array."""
    if X.dtype.kind in "iuf" and X.dtype != np.uint8 and not (X[:9] % 1).any():
        with np.errstate(invalid="ignore"):
            small = X.astype("u1")
        X = small if np.array_equal(small, X) else X
    return np.ascontiguousarray(X)


def read_data(
    path: Path, variable: str | None = None, sample_axis: int | None = None, **table: Any
) -> Data:
    """A .npy file is memory-mapped. `table` takes the fields of `TableOptions`."""
    suffix, columns, left_out = path.suffix.lower(), list[str](), list[str]()
    with reading(path, "data"), np.errstate(invalid="ignore"):
        path.stat()
        if path.is_dir():
            X, sample_axis = _read_images(path), 0
        elif suffix == ".npy":
            X = np.lib.format.open_memmap(path, "r")
        elif suffix in (".npz", ".mat"):
            X = _choose(path, read_mat(path) if suffix == ".mat" else _read_npz(path), variable)
        elif suffix in TABLES:
            from .tables import TableOptions, read_table

            X, columns, left_out = read_table(path, TableOptions(**table))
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
        try:
            X = as_matrix(X.reshape(len(X), math.prod(shape)))
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
        return Data(
            unmistakable(X if isinstance(X, np.memmap) else _compact(X)), shape, columns, left_out
        )
