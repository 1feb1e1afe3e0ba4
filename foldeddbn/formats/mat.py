"""This module reads MATLAB's files."""

import math
import warnings
from pathlib import Path
from typing import Any

import scipy

from ..errors import require_memory
from ..files import reading


def read_mat(path: Path) -> dict[str, Any]:
    """Read a MAT file of any version, with each array's axes in the order that MATLAB shows."""
    import h5py
    import pymatreader

    with reading(path, "a MAT file"), warnings.catch_warnings(action="ignore"):
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                needed = sum(getattr(variable, "nbytes", 0) for variable in file.values())
        else:
            sizes = {"double": 8, "single": 4}
            listed = scipy.io.whosmat(str(path))
            needed = sum(math.prod(shape) * sizes.get(kind, 1) for _, shape, kind in listed)
        require_memory(str(path), 2 * needed)
        return dict(pymatreader.read_mat(str(path)))
