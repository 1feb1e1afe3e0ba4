"""Files of several named arrays: .npz and .mat."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UserError, require_memory
from ..formats.mat import read_mat
from ..rows import Array


def _read_npz(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        require_memory(str(path), sum(member.file_size for member in archive.infolist()))
    with np.load(path) as arrays:
        return dict(arrays)


def read_variable(path: Path, wanted: str | None) -> Array:
    """The array named `wanted`, or else the only matrix."""
    variables = read_mat(path) if path.suffix.lower() == ".mat" else _read_npz(path)
    arrays = {}
    for name, value in variables.items():
        dense = value.toarray() if hasattr(value, "toarray") else value
        if isinstance(dense, np.ndarray) and dense.dtype.kind in "biuf":
            arrays[name] = dense
    matrices = [name for name in arrays if np.squeeze(arrays[name]).ndim > 1] or list(arrays)
    if wanted in arrays or (wanted is None and len(matrices) == 1):
        return arrays[wanted or matrices[0]]
    if not arrays:
        raise UserError(f"{path} holds no matrix of numbers.")
    listed = ", ".join(f"{name} {arrays[name].shape}" for name in matrices)
    raise UserError(f"{path} holds {listed}: choose one with --variable.")
