"""Files of several named arrays: .npz and .mat."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from ..errors import UserError, require_memory
from ..formats.mat import read_mat
from ..rows import dense
from .contents import Data, Expected, listing


def _read_npz(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        require_memory(str(path), sum(member.file_size for member in archive.infolist()))
    with np.load(path) as arrays:
        sparse = {"format", "shape", "data"} <= set(arrays)
        return {"data": scipy.sparse.load_npz(path)} if sparse else dict(arrays)


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """What structs and cells hold, under names such as `data.X` and `cells.2`."""
    if isinstance(value, list) and any(isinstance(item, dict | np.ndarray) for item in value):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _leaves(f"{name}.{key}", member)
    elif not name.startswith("__"):
        yield name, value


def _is_labels(value: Any) -> bool:
    """A vector of names or whole numbers, in which each is used twice or more on average."""
    if not isinstance(value, list | np.ndarray) or (vector := np.squeeze(value)).ndim != 1:
        return False
    whole = vector.dtype.kind in "biuU" or (vector.dtype.kind == "f" and not (vector % 1).any())
    return whole and 1 < len(np.unique(vector)) <= len(vector) / 2


def read_variable(path: Path, wanted: str | None, model: Expected) -> tuple[Data, dict[int, str]]:
    """The array named `wanted`, or else the only matrix, and the names of labels by their count."""
    stored = read_mat(path) if path.suffix.lower() == ".mat" else _read_npz(path)
    variables = dict(leaf for name, value in stored.items() for leaf in _leaves(name, value))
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
    notes = [f"Variable {wanted}."] + [f"Left out: {listing(others)}."] * bool(others)
    labels = {np.size(variables[name]): name for name in others if _is_labels(variables[name])}
    return Data(dense(arrays[wanted]), notes, {"variable": wanted}), labels
