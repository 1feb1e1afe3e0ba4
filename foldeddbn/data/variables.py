"""This module reads files of several named arrays, which are .npz, .mat and HDF5."""

import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from ..errors import UserError, require_memory
from ..formats.mat import read_mat
from ..rows import dense
from .arrays import as_samples
from .contents import Data, Expected, listing
from .file_options import FileOptions


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield what MATLAB's structs and cells hold, under names such as `data.X` and `cells.2`."""
    if isinstance(value, list) and any(isinstance(item, dict | np.ndarray) for item in value):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _leaves(f"{name}.{key}", member)
    elif not name.startswith("__"):
        yield name, value


def _is_labels(value: Any) -> bool:
    """Say whether this is a vector of names or whole numbers that repeat, as labels do."""
    if not (isinstance(value, list) or sum(n > 1 for n in getattr(value, "shape", ())) == 1):
        return False
    vector = np.squeeze(dense(value))
    whole = vector.dtype.kind in "biuU" or (vector.dtype.kind == "f" and not (vector % 1).any())
    return vector.ndim == 1 and whole and 1 < len(np.unique(vector)) <= len(vector) / 2


def _choose(path: Path, variables: dict[str, Any], options: FileOptions, model: Expected) -> Data:
    """Take the array that the user or the model names, or else the only matrix."""
    # A path within an HDF5 file may begin with a slash.
    wanted = options.variable and options.variable.lstrip("/")
    arrays = {
        name: value
        for name, value in variables.items()
        if hasattr(value, "dtype") and value.dtype.kind in "biuf" and value.ndim
    }
    if not arrays:
        raise UserError(f"{path} holds no matrix of numbers.")
    matrices = [name for name in arrays if sum(size > 1 for size in arrays[name].shape) > 1]
    matrices = matrices or [name for name in arrays if arrays[name].size == model.width]
    if wanted is None and model.source.get("variable") in arrays:
        wanted = model.source["variable"]
    elif wanted is None and (len(matrices) == 1 or len(variables) == 1):
        wanted = (matrices or list(arrays))[0]
    if wanted not in arrays:
        held = listing([f"{name} {arrays[name].shape}" for name in matrices or arrays])
        raise UserError(f"{path} holds {held}: choose one with --variable.")
    others = [name for name in variables if name != wanted]
    notes = [f"Variable {wanted}."]
    if others:
        notes.append(f"Left out: {listing(others)}.")
    labels = {np.size(variables[name]): name for name in others if _is_labels(variables[name])}
    chosen = arrays[wanted]
    if not isinstance(chosen, np.ndarray):  # The array is sparse, or still on the disk.
        require_memory(f"{wanted} in {path}", np.prod(chosen.shape) * chosen.dtype.itemsize)
    array = Data(dense(chosen), notes, {"variable": wanted})
    return as_samples(path, array, options, model, labels)


def read_matlab(path: Path, options: FileOptions, model: Expected) -> Data:
    stored = read_mat(path)
    variables = dict(leaf for name, value in stored.items() for leaf in _leaves(name, value))
    return _choose(path, variables, options, model)


def read_npz(path: Path, options: FileOptions, model: Expected) -> Data:
    with zipfile.ZipFile(path) as archive:
        require_memory(str(path), sum(member.file_size for member in archive.infolist()))
    with np.load(path) as stored:
        if {"format", "shape", "data"} <= set(stored):
            return _choose(path, {"data": scipy.sparse.load_npz(path)}, options, model)
        variables = dict.fromkeys(stored)
        for name in stored:
            with suppress(ValueError):  # NumPy refuses to unpickle an array of objects.
                variables[name] = stored[name]
    return _choose(path, variables, options, model)


def read_hdf5(path: Path, options: FileOptions, model: Expected) -> Data:
    import h5py

    with h5py.File(path) as file:
        members: dict[str, Any] = {}
        file.visititems(members.__setitem__)
        if any("pandas_type" in member.attrs for member in members.values()):
            raise UserError(
                f"{path} holds a DataFrame, which pandas has split into blocks and pickles. Save "
                "it with to_parquet or to_csv instead."
            )
        datasets = {name: x for name, x in members.items() if getattr(x, "shape", None)}
        return _choose(path, datasets, options, model)
