"""This module turns a table that pandas has read, from any format, into one row for each sample."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..columns import match
from ..errors import UserError
from ..rows import Array
from .arrays import compact
from .contents import Data, Expected, listing
from .file_options import FileOptions
from .table_columns import BY_POSITION
from .table_head import IDS, NOT_FEATURES, Head

LeftOut = dict[int, list[str]]  # The text of each left-out column is kept under its number from 0.
BLOCK = 2000  # This many rows can be transposed within the cache.


def _narrowed(column: Array) -> Array:
    fits = column.dtype.kind in "iu" and np.bitwise_or.reduce(column) >> 8 == 0
    return column.astype("u1") if fits else column


def as_array(columns: list[Array]) -> Array:
    """Lay columns side by side in a row-major array."""
    columns = [_narrowed(column) for column in columns]
    bytes_ = all(column.dtype == np.uint8 for column in columns)
    X = np.empty((len(columns[0]), len(columns)), "u1" if bytes_ else "f8")
    for i in range(0, len(X), BLOCK):
        X[i : i + BLOCK] = np.array([c[i : i + BLOCK] for c in columns], X.dtype).T
    return compact(X)


def left_out_columns(head: Head, used: list[int], frame: Any) -> LeftOut:
    """Return the text of each unused column that is not empty. `frame` has numbered columns."""
    others = sorted(set(head.filled()) - set(used))
    return {i: frame[i].to_numpy(object, na_value="").tolist() for i in others}


def as_data(head: Head, used: list[int], X: Array, left_out: LeftOut) -> Data:
    """Describe a table whose columns `used` have become `X`."""
    names = head.names
    shown = {i: names[i] or f"column {i + 1}" for i in left_out}
    others = sorted(set(range(len(names))) - set(used))
    unused = [shown.get(i, f"column {i + 1} (empty)") for i in others]
    ids = [i for i in left_out if IDS.fullmatch(names[i])]
    ids += [i for i in left_out if not NOT_FEATURES.fullmatch(names[i])]
    return Data(
        X,
        notes=[f"Left out: {listing(unused)}."] if unused else [],
        source={"left_out": {str(i + 1): name for i, name in shown.items()}},
        columns=[names[i] for i in used] if any(names) else [],
        ids={names[i] or "id": left_out[i] for i in ids[:1]},
    )


def turn(path: Path, table: Data, options: FileOptions, model: Expected) -> Data:
    """Transpose a table whose columns are samples. Its ids then name the network's inputs."""
    names = [name.strip() for name in next(iter(table.ids.values()), [])]
    notes = [*table.notes, "Each column is a sample."]
    if names and model.columns and not options.by_position:
        used = match(model.columns, names, BY_POSITION)
    elif names:
        used = [i for i, name in enumerate(names) if not NOT_FEATURES.fullmatch(name)]
    else:
        used = list(range(len(table.X)))
    if not used:
        raise UserError(f"{path} has no rows left to train on.")
    if unused := sorted(set(range(len(names))) - set(used)):
        notes.append(f"Rows left out: {listing([names[i] for i in unused])}.")
    return replace(
        table,
        X=compact(table.X[used].T),
        notes=notes,
        source=table.source | {"sample_axis": 1},
        columns=[names[i] for i in used] if names else [],
        ids={"id": table.columns} if table.columns else {},
    )
