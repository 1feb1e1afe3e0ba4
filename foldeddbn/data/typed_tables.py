"""This module reads Parquet and ARFF files, which state each column's name and type."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from ..errors import UserError, require_memory
from .contents import Data, Expected, listing
from .file_options import FileOptions
from .frames import as_array, as_data, left_out_columns, turn
from .table_columns import choose_columns, is_turned
from .table_head import HEAD_ROWS, Head
from .text import Text


def _from_frame(path: Path, frame: Any, options: FileOptions, model: Expected) -> Data:
    if frame.empty:
        raise UserError(f"{path} holds no rows of numbers.")
    names = [str(name).strip() for name in frame.columns]
    frame = frame.set_axis(range(len(names)), axis=1)
    first_cells = frame.head(HEAD_ROWS).to_numpy(object).T
    head = Head(names, [tuple(map(str, column)) for column in first_cells])
    turned = is_turned(path, head, options, model)
    used = choose_columns(path, head, options, model, turned)
    columns = []
    for i in used:
        remedy = f"Correct it, or leave the column out with --ignore {i + 1}."
        if frame[i].dtype.kind not in "biuf":
            raise UserError(f"{path}, column {i + 1} ({names[i]}) is not numeric. {remedy}")
        columns.append(frame[i].to_numpy("f8", na_value=np.nan))
        if len(gaps := np.flatnonzero(~np.isfinite(columns[-1]))):
            place = f"row {gaps[0] + 1}, column {i + 1} ({names[i]})"
            raise UserError(f"{path}, {place} is missing or infinite. {remedy}")
    texts = frame.drop(columns=used).astype("string")
    table = as_data(head, used, as_array(columns), left_out_columns(head, used, texts))
    table = replace(table, notes=[f"Columns: {listing(table.columns)}.", *table.notes])
    return turn(path, table, options, model) if turned else table


def read_parquet(path: Path, options: FileOptions, model: Expected) -> Data:
    """Read a Parquet file. If it stores a DataFrame's index, that index names the rows."""
    import pandas as pd
    from pyarrow.parquet import read_metadata

    size = read_metadata(path)
    require_memory(str(path), 24 * size.num_rows * size.num_columns)
    frame = pd.read_parquet(path)
    if frame.index.name or not isinstance(frame.index, pd.RangeIndex):
        levels = frame.index.nlevels
        frame = frame.reset_index(allow_duplicates=True)
        index = map(str, frame.columns[:levels])
        options = replace(options, ignore=[*index, *(options.ignore or [])])
    return _from_frame(path, frame, options, model)


def read_arff(path: Path, options: FileOptions, model: Expected) -> Data:
    """Read an ARFF file, whose nominal attributes count as text.

    An attribute of 0 and 1 counts as a number, unless it stands last, where the class does.
    """
    import pandas as pd

    encoding = options.encoding or model.options.get("encoding")
    with Text(path, encoding).opened() as file:
        records, attributes = scipy.io.arff.loadarff(file)
    frame = pd.DataFrame(records)
    for name in attributes:
        kind, values = attributes[name]
        if kind == "nominal":
            frame[name] = frame[name].str.decode("ascii")
            if set(values) <= {"0", "1"} and name != frame.columns[-1]:
                frame[name] = frame[name].map({"0": 0, "1": 1})
    data = _from_frame(path, frame, options, model)
    return replace(data, source=data.source | {"options": {"encoding": encoding}})
