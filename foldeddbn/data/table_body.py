"""This module parses a table's rows of data, with one call to pandas."""

import io
import warnings
from itertools import islice
from typing import Any

import numpy as np

from ..rows import Array
from .frames import LeftOut, as_array, left_out_columns
from .table_head import Head
from .table_numbers import Marks, require_decimal_points, require_numbers, rows_with_mark
from .text import Text


def _parse(body: Text, width: int, used: list[int], marks: Marks) -> Any:
    """Parse the used columns as pandas sees fit, and the others as text.

    The frame has one spare column, which catches rows that are too long.
    """
    import pandas as pd

    with body.opened() as file, warnings.catch_warnings(action="ignore"):
        *above, first = islice(file, body.skip + 1)
        # pandas reads a file fastest by its name, but it counts rows where we count lines.
        lines_are_rows = all(line.endswith("\n") and line.count('"') % 2 == 0 for line in above)
        by_name = lines_are_rows and body.sheet is None and body.stop is None
        rest = islice(file, body.stop and body.stop - body.skip - 1)
        return pd.read_csv(
            body.path if by_name else io.StringIO(first + "".join(rest)),
            skiprows=body.skip if by_name else 0,
            encoding=body.encoding,
            sep=r"\s+" if body.delimiter == " " else body.delimiter,
            skipinitialspace=f"{body.delimiter} " in first,
            decimal=marks.decimal,
            thousands=marks.thousands,
            header=None,
            names=range(width + 1),
            index_col=False,
            converters=dict.fromkeys(set(range(width)) - set(used), str),
            keep_default_na=False,
            na_values=[""],
        )


def _is_numbers(column: Array) -> bool:
    if column.dtype.kind == "f":
        return bool(np.isfinite(column).all())
    return column.dtype.kind in "biu"


def _columns(frame: Any, head: Head, used: list[int]) -> tuple[dict[int, Array], LeftOut]:
    """Drop the empty rows, and return the used columns and the left-out ones."""
    if frame[used[0]].hasnans:
        gaps = frame[frame[used[0]].isna()]
        empty = (gaps.isna() | gaps.eq("")).all(axis=1)
        frame = frame.drop(gaps.index[empty]).infer_objects()
    left_out = left_out_columns(head, used, frame)
    blank = set(frame.columns) - set(used) - set(left_out)
    if any(str(cell).strip() for i in blank for cell in frame[i].dropna()):
        raise ValueError("a column that is empty in the first rows is filled further down")
    return {i: frame[i].to_numpy() for i in used}, left_out


def read_body(
    body: Text, head: Head, used: list[int], marks: Marks, suspect: bool
) -> tuple[Array, LeftOut, list[int]]:
    """Return the numbers, the text of the left-out columns, and the lines of the empty rows."""
    names = head.names
    # pandas would silently cut a first row that is too long.
    require_numbers(body, islice(body.rows(), 1), names, used, marks)
    mark = marks.thousands
    # A mark that is also the delimiter can be in a cell only within quotes.
    signs = body.count('"' if mark == body.delimiter else mark) if mark else 0
    doubtful = used
    try:
        frame = _parse(body, len(names), used, marks if signs else Marks(marks.decimal))
        columns, left_out = _columns(frame, head, used)
        if unread := [i for i, column in columns.items() if not _is_numbers(column)]:
            doubtful = unread
            raise ValueError(f"column {unread[0] + 1} is not all numbers")
    except ValueError:
        require_numbers(body, body.rows(), names[: max(head.filled()) + 1], doubtful, marks)
        raise
    if mark and signs:  # pandas drops the mark wherever it stands, and would read 3.96 as 396.
        in_text = sum("".join(cells).count(mark) for cells in left_out.values())
        if mark == body.delimiter or signs > in_text:
            require_numbers(body, rows_with_mark(body, used, mark), names, used, marks)
    fractions = [i for i in used if columns[i].dtype.kind == "f"]
    if fractions and marks == Marks("."):
        require_decimal_points(body, body.rows(), names, fractions, suspect)
    X = as_array(list(columns.values()))
    empty_lines = [line for line, _ in body.rows(empty=True)] if len(X) < len(frame) else []
    return X, left_out, empty_lines
