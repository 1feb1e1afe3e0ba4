"""This module writes rows of numbers to a .npy or .csv file, a block at a time."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UserError
from ..files import inert, replacing, require_writable
from ..rows import Array


def require_output(path: Path, *inputs: Path) -> None:
    if path.suffix.lower() not in (".npy", ".csv"):
        raise UserError(f"Cannot write {path}: end its name with .npy or .csv.")
    require_writable(path, *inputs)


def write_rows(
    path: Path, blocks: Iterable[Array], count: int, names: Sequence[str], ids: dict[str, Any]
) -> None:
    """Write `count` rows in all. A .csv gets the `names` and the `ids`, and a .npy gets neither."""
    done = 0
    with replacing(path) as draft, draft.open("wb") as file:
        for block in blocks:
            if path.suffix.lower() == ".csv":
                import pandas as pd

                frame = pd.DataFrame(block, columns=[inert(name) for name in names])
                for name, column in ids.items():
                    cells = [inert(cell) for cell in column[done : done + len(block)]]
                    frame.insert(0, inert(name), cells, allow_duplicates=True)
                frame.to_csv(file, index=False, header=not done)
            else:
                if not done:
                    shape = (count, *block.shape[1:])
                    header = {"descr": block.dtype.str, "fortran_order": False, "shape": shape}
                    np.lib.format.write_array_header_1_0(file, header)
                file.write(block.tobytes())
            done += len(block)
