"""A user's file or folder of images, as one row for each sample."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import UserError
from ..files import reading
from ..rows import Array, as_matrix
from .contents import ANYTHING, Data, Expected
from .file_options import FileOptions
from .idx import is_idx, read_idx
from .images import is_image, read_images
from .variables import read_variable


def _compact(X: Array) -> Array:
    """Row-major, and uint8 if that holds the same numbers, so every format gives one array."""
    if X.dtype.kind in "iuf" and X.dtype != np.uint8 and not (X[:9] % 1).any():
        small = X.astype("u1")
        X = small if np.array_equal(small, X) else X
    return np.ascontiguousarray(X)


def _may_end_with_samples(shape: tuple[int, ...], matlab: bool) -> bool:
    """MATLAB's users keep images in columns, or along the last axis, as often as not."""
    if len(shape) == 2:
        areas = (shape[0], shape[0] / 3)  # in grey and in colour
        image = any(area >= 64 and math.isqrt(int(area)) ** 2 == area for area in areas)
        return matlab and image and shape[1] >= 16
    if len(shape) < 2 or shape[1] == shape[2]:
        return False
    return shape[0] == shape[1] or (matlab and shape[-1] > shape[0])


def _sample_axis(
    path: Path, shape: tuple[int, ...], labels: dict[int, str], model: Expected
) -> tuple[int, str]:
    """The axis that counts the samples, and what says so."""
    last = len(shape) - 1
    usual = (model.source.get("sample_axis", 0), 0, last)
    for axis in usual:
        if axis <= last and math.prod(shape) == shape[axis] * model.width:
            return axis, ", as the model needs"
    for axis in (0, last):
        if shape[axis] in labels and (shape[0] == shape[last] or shape[last - axis] not in labels):
            return axis, f", as {labels[shape[axis]]} has as many labels"
    if not model.width and _may_end_with_samples(shape, path.suffix.lower() == ".mat"):
        raise UserError(
            f"{path} has shape {shape}, which may be {shape[0]} samples or {shape[last]}. Say "
            f"which axis counts them, with --sample-axis 0 or --sample-axis {last}."
        )
    return 0, ""


def read_data(path: Path, options: FileOptions, model: Expected = ANYTHING) -> Data:
    """A .npy file is memory-mapped. What is no array or image is read as a table of text."""
    suffix = path.suffix.lower()
    axis = options.sample_axis
    labels: dict[int, str] = {}
    with reading(path, "data"), np.errstate(invalid="ignore"):
        if suffix == ".npy":
            data = Data(np.lib.format.open_memmap(path, "r"))
        elif suffix in (".npz", ".mat"):
            data, labels = read_variable(path, options.variable, model)
        elif path.is_dir() or is_image(path):
            data = read_images(path, model)
            return replace(data, X=data.X.reshape(len(data.X), -1), shape=data.X.shape[1:])
        elif is_idx(path):
            data = Data(read_idx(path))
        else:
            from .tables import read_table

            data = read_table(path, options, ANYTHING if axis else model)
            if not axis:
                return replace(data, X=_compact(data.X), shape=data.X.shape[1:])
            data = Data(data.X, data.notes)  # its header names samples, not inputs
        X, reason = data.X, ""
        if axis is None and X.size == model.width:
            X, axis = X.reshape(1, *X.shape), 0  # one sample, without an axis of its own
        elif axis is None:
            axis, reason = _sample_axis(path, X.shape, labels, model)
        notes = [*data.notes, f"Shape {X.shape}, with samples along axis {axis}{reason}."]
        X = np.moveaxis(X, axis, 0)
        shape = X.shape[1:]
        X = as_matrix(X.reshape(len(X), math.prod(shape)))
        X = X if isinstance(X, np.memmap) else _compact(X)
        return Data(X, notes, data.source | {"sample_axis": axis % (len(shape) + 1)}, shape=shape)
