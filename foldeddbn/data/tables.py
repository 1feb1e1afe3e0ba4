"""Tables of text as people save them. The first rows give the layout, and pandas reads the rest."""

import csv
import re
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import UserError, require_memory
from .contents import Data, Expected, listing
from .file_options import FileOptions
from .table_columns import choose_columns
from .table_head import IDS, NOT_FEATURES, Row, opened, read_head, rows_of

BLOCK = 2000  # rows, few enough to be transposed in cache
TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def _fault(path: Path, rows: Iterator[Row], names: list[str], used: list[int], mark: str) -> str:
    """Find the place that pandas stumbled on."""
    for line, fields in rows:
        if len(fields) <= max(used) or any(fields[len(names) :]):
            return (
                f"{path}, line {line} has {len(fields)} fields, and the others {len(names)}. "
                "Mend the line, or check --delimiter and --skip-rows."
            )
        for i in used:
            plain = fields[i].replace(mark, ".")
            if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", plain):
                column = f"{i + 1} ({names[i]})" if names[i] else i + 1
                return (
                    f"{path}, line {line}, column {column} holds {fields[i]!r}, which is not a "
                    f"number. Mend it, or leave the column out with --ignore {i + 1}."
                )
    return f"{path} is not a table of finite numbers: check --delimiter and its quotes."


def read_table(path: Path, options: FileOptions, model: Expected) -> Data:
    delimiter, decimal, header, names, body = read_head(path, options, model.columns)
    width = len(names)
    cells = list(zip(*((fields + [""] * width)[:width] for _, fields in body), strict=True))
    used = choose_columns(path, names, cells, options, model)
    others = sorted(set(range(width)) - set(used))
    left_out = {i: names[i] or f"column {i + 1}" for i in others if names[i] or any(cells[i])}
    blank = [i for i in others if i not in left_out] + [width]  # a spare one catches long rows
    row_bytes = np.mean([sum(map(len, fields)) + len(fields) for _, fields in body])
    require_memory(str(path), path.stat().st_size / row_bytes * width * 16)
    first = body[0][0]
    skipped = [f"{line}" for line in range(1, first) if line != header]
    with opened(path) as file:  # pandas skips rows, and a quoted field may span lines
        above = len(list(csv.reader(islice(file.handle, first - 1), delimiter=delimiter)))
        spaced = f"{delimiter} " in file.handle.readline()
    read = partial(
        pd.read_csv, path, sep=r"\s+" if delimiter == " " else delimiter, decimal=decimal,
        thousands="," if options.decimal == "." else None, header=None, index_col=False,
        names=range(width + 1), converters=dict.fromkeys(left_out, str.strip), skiprows=above,
        skipinitialspace=spaced, encoding_errors="replace",
    )  # fmt: skip
    try:
        with warnings.catch_warnings(action="ignore"):
            frame = read()
            if frame[used[0]].hasnans:  # again and slower, to tell an empty row from one of NaN
                frame = read(keep_default_na=False, na_values=[""], skip_blank_lines=False)
                gaps = frame[frame[used[0]].isna()]
                empty = gaps.index[(gaps.isna() | gaps.eq("")).all(axis=1)]
                skipped += [f"{first + i} (empty)" for i in empty]
                frame = frame.drop(empty)
        extra = (x for i in blank for x in frame[i].dropna())
        if any(body[0][1][width:]) or any(str(x).strip() for x in extra):
            raise ValueError("a row is too long")
        if any(TOTAL.fullmatch(frame[i].iloc[-1]) for i in left_out):
            skipped.append("the last (a total)")
            frame = frame.iloc[:-1]
        columns = [frame[i].to_numpy() for i in used]
        bytes_ = all(c.dtype.kind == "i" and np.bitwise_or.reduce(c) >> 8 == 0 for c in columns)
        columns = [c.astype("u1") for c in columns] if bytes_ else columns
        X = np.empty((len(frame), len(used)), "u1" if bytes_ else "f8")
        for i in range(0, len(X), BLOCK):
            X[i : i + BLOCK] = np.array([c[i : i + BLOCK] for c in columns], X.dtype).T
        if X.dtype.kind == "f" and not np.isfinite(X).all():
            raise ValueError("a field is empty")
    except ValueError:
        rows = rows_of(path, delimiter, first - 1)
        raise UserError(_fault(path, rows, names, used, decimal)) from None
    kept = [names[i] for i in used] if header else []
    notes = [f"Header on line {header}: {listing(kept)}." if header else "No header."]
    notes += [f"Skipped lines: {listing(skipped)}."] if skipped else []
    unused = [left_out.get(i, f"column {i + 1} (empty)") for i in others]
    notes += [f"Left out: {listing(unused)}."] if unused else []
    ids = [i for i in left_out if IDS.fullmatch(names[i])]
    ids += [i for i in left_out if not NOT_FEATURES.fullmatch(names[i])]
    id_column = {names[i] or "id": frame[i].to_list() for i in ids[:1]}
    source = {"left_out": {str(i + 1): name for i, name in left_out.items()}}
    return Data(X, notes, source, kept, id_column)
