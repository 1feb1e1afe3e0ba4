"""This module reads files that hold one array, and turns any array into one row for each sample."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy

from ..errors import UserError, require_memory
from ..rows import Array, as_matrix, dense
from .contents import Data, Expected
from .file_options import FileOptions
from .idx import read_idx


def compact(X: Array) -> Array:
    """Make `X` row-major, and uint8 if that holds its numbers, so that all formats agree."""
    if X.dtype.kind in "iuf" and X.dtype != np.uint8 and not (X[:9] % 1).any():
        small = X.astype("u1")
        X = small if np.array_equal(small, X) else X
    return np.ascontiguousarray(X)


def _differ(shape: tuple[int, ...], model: Expected) -> bool:
    """Say whether a sample's shape is not the model's. A flat row fits any shape of its size."""
    own, known = ([n for n in sizes if n > 1] for sizes in (shape, model.source.get("shape", ())))
    return len(own) > 1 and len(known) > 1 and own != known


def flattened(path: Path, stack: Data, model: Expected) -> Data:
    """Flatten a stack that has its samples along the first axis."""
    shape = stack.X.shape[1:]
    if _differ(shape, model):
        raise UserError(
            f"{path} holds samples of shape {shape}, and the model was trained on "
            f"{tuple(model.source['shape'])}. Give them that shape, with the axes in that order."
        )
    X = as_matrix(stack.X.reshape(len(stack.X), math.prod(shape)))
    X = X if isinstance(X, np.memmap) else compact(X)
    return replace(stack, X=X, source=stack.source | {"shape": shape})


def _may_end_with_samples(shape: tuple[int, ...], matlab: bool) -> bool:
    """Say whether the samples may lie along the last axis, as images from MATLAB often do."""
    if len(shape) == 2:
        areas = (shape[0], shape[0] / 3)  # A column may be an image in grey or in colour.
        image = any(area >= 64 and math.isqrt(int(area)) ** 2 == area for area in areas)
        return matlab and image and shape[1] >= 16
    if len(shape) < 2 or shape[1] == shape[2]:
        return False
    return shape[0] == shape[1] or (matlab and shape[-1] > shape[0])


def _sample_axis(
    path: Path, shape: tuple[int, ...], labels: dict[int, str], model: Expected
) -> tuple[int, str]:
    """Return the axis that counts the samples, and the reason to give to the user."""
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


def as_samples(
    path: Path, array: Data, options: FileOptions, model: Expected,
    labels: dict[int, str] | None = None,
) -> Data:  # fmt: skip
    """Find the samples in an array. `labels` names the file's vectors of labels by their length."""
    X, axis, reason = array.X, options.sample_axis, ""
    if axis is None and X.size == model.width and (X.ndim == 1 or len(X) > 1):
        # The array is a single sample, without an axis that counts samples.
        X, axis = X.reshape(1, *X.shape), 0
    elif axis is None:
        axis, reason = _sample_axis(path, X.shape, labels or {}, model)
    notes = [*array.notes, f"Shape {X.shape}, with samples along axis {axis}{reason}."]
    stack = Data(np.moveaxis(X, axis, 0), notes, array.source | {"sample_axis": axis % X.ndim})
    return flattened(path, stack, model)


def read_npy(path: Path, options: FileOptions, model: Expected) -> Data:
    return as_samples(path, Data(np.lib.format.open_memmap(path, "r")), options, model)


def read_idx_file(path: Path, options: FileOptions, model: Expected) -> Data:
    return as_samples(path, Data(read_idx(path)), options, model)


def read_matrix_market(path: Path, options: FileOptions, model: Expected) -> Data:
    rows, columns, *_ = scipy.io.mminfo(path)
    require_memory(str(path), 8 * rows * columns)
    return as_samples(path, Data(dense(scipy.io.mmread(path))), options, model)


def read_libsvm(path: Path, options: FileOptions, model: Expected) -> Data:
    """Read a LIBSVM file. It omits zeros, so only the model knows the first and last feature."""
    from sklearn.datasets import load_svmlight_file

    matrix, _ = load_svmlight_file(str(path), zero_based=True, multilabel=True)
    lowest = int(matrix.indices.min(initial=1))
    first = model.source.get("first_index", lowest)
    if lowest < first:
        raise UserError(f"{path} numbers its features from 0, and the training data from 1.")
    matrix.resize(matrix.shape[0], max(matrix.shape[1], first + model.width))
    stack = Data(dense(matrix[:, first:]), ["Left out: the labels."], {"first_index": first})
    return flattened(path, stack, model)
