"""CSV and TSV as people save them. The first rows give the layout, and pandas reads the rest."""

import csv
import math
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import UserError, require_memory
from ..rows import Array
from .file_options import FileOptions

NOT_FEATURES = re.compile(r"(labels?|class|target|index|idx|id|unnamed: \d+)", re.IGNORECASE)
NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")  # with any marks
TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
HEAD_ROWS = 60
Row = tuple[int, list[str]]  # the line on which it ends, and its fields


def _number(field: str) -> bool:
    return bool(NUMBER.fullmatch(field))


def _counts(fields: Sequence[str]) -> bool:
    return any(all(x == str(i) for i, x in enumerate(fields, start)) for start in (0, 1))


def _rows(path: Path, delimiter: str, skip: int) -> Iterator[Row]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        lines = islice(file if delimiter != " " else map(str.strip, file), skip, None)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for fields in reader:
            if any(stripped := [field.strip() for field in fields]):
                yield skip + reader.line_num, stripped


def _delimiter(path: Path, skip: int) -> str:
    """The first candidate that splits the last rows of the head. A comma may be a decimal mark."""
    for candidate in "\t;|, ":
        head = [fields for _, fields in islice(_rows(path, candidate, skip), HEAD_ROWS)]
        if any("\0" in field for fields in head for field in fields):
            raise UserError(f"{path} is not UTF-8 text: save it as CSV in UTF-8.")
        split = [len(fields) > 1 and any(map(_number, fields)) for fields in head[-9:]]
        if 2 * sum(split) >= len(split):
            return candidate
    return ","


def _decimal(path: Path, body: list[Row]) -> str:
    commas = [
        (line, field)
        for line, fields in body
        for field in fields
        if "," in field and _number(field)
    ]
    if commas and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", c) for _, c in commas):
        raise UserError(
            f"{path}, line {commas[0][0]}: the comma in {commas[0][1]!r} may mark decimals or "
            "thousands. Say which with --decimal ',' or --decimal '.'."
        )
    return "," if commas else "."


def _is_header(path: Path, row: Row, below: list[Row]) -> bool:
    line, fields = row
    model = below[-1][1] if below else fields
    odd = [c for c, usual in zip(fields, model, strict=False) if _number(usual) and not _number(c)]
    numbers = [field for field in fields if _number(field)]
    counting = len(numbers) > 1 and _counts(numbers)
    if not numbers or any(map(NOT_FEATURES.fullmatch, fields)) or len(odd) > len(numbers):
        return True
    if counting and (odd or len(numbers) >= 8):  # pandas' default column names
        return True
    if odd or counting:
        what = f"holds {odd[0]!r} among numbers" if odd else "counts the columns"
        raise UserError(
            f"{path}, line {line} {what}. Is it a header? Pass --header or --no-header."
        )
    return False


def _split_head(path: Path, head: list[Row], header: bool | None) -> tuple[list[str], list[Row]]:
    """The column names, or none, and the rows of data. Titles above them are dropped."""
    numeric = [fields for _, fields in head if any(map(_number, fields))]
    if not numeric:
        raise UserError(f"{path} holds no rows of numbers.")
    filled = Counter(sum(map(bool, fields)) for fields in numeric).most_common(1)[0][0]

    def is_title(fields: list[str]) -> bool:
        words = [field for field in fields if field]
        short = len(words) < max(filled - 1, min(filled, 2))
        return not _number(words[0]) and (words[0].split()[0] == "#" or short)

    rows = head[next((i for i, (_, fields) in enumerate(head) if not is_title(fields)), 0) :]
    names: list[str] = []
    if _is_header(path, rows[0], rows[1:]) if header is None else header:
        names, rows = rows[0][1], rows[1:]
    while rows and not any(map(_number, rows[0][1])):  # what looked like the header was a title
        names, rows = rows[0][1], rows[1:]
    if not rows:
        raise UserError(f"{path} has a header and no rows below it.")
    return names, rows


def _ignored(path: Path, names: list[str], body: list[Row], ignore: Sequence[str]) -> set[int]:
    columns = list(zip(*(fields for _, fields in body), strict=False))
    dropped = {i for i, column in enumerate(columns) if not any(column) and not names[i]}
    for wanted in set(ignore) - {"none"}:
        found = {i for i, name in enumerate(names) if wanted.lower() == name.lower()}
        found = found or {i for i in range(len(names)) if wanted == str(i + 1)}
        if not found:
            raise UserError(f"{path} has no column {wanted!r} for --ignore.")
        dropped |= found
    if "none" in ignore:
        return dropped
    dropped |= {i for i, name in enumerate(names) if NOT_FEATURES.fullmatch(name)}
    first = min(set(range(len(columns))) - {i for i, c in enumerate(columns) if not any(c)})
    counts = len(body) >= 5 and _counts(columns[first])
    if not names[first] and (any(names) or counts):
        dropped.add(first)
    width = len(names) - len(dropped)
    if not any(names) and width > 64 and math.isqrt(width - 1) ** 2 == width - 1:
        raise UserError(
            f"{path} has no header and {width} columns, one more than a square image. If one is a "
            "label, give its number, as in --ignore 1. If not, pass --ignore none."
        )
    return dropped


def _explain(
    path: Path, rows: Iterator[Row], names: list[str], used: list[int], decimal: str
) -> UserError:
    """Find the place that pandas stumbled on."""
    for line, fields in rows:
        if len(fields) <= used[-1] or any(fields[len(names) :]):
            return UserError(
                f"{path}, line {line} has {len(fields)} fields, and the others {len(names)}. "
                "Mend the line, or check --delimiter and --skip-rows."
            )
        for i in used:
            plain = fields[i].replace(decimal, ".")
            if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", plain):
                column = f"{i + 1} ({names[i]})" if names[i] else i + 1
                return UserError(
                    f"{path}, line {line}, column {column} holds {fields[i]!r}, which is not a "
                    f"number. Mend it, or leave the column out with --ignore {i + 1}."
                )
    return UserError(f"{path} is not a table of finite numbers: check --delimiter and its quotes.")


def read_table(path: Path, options: FileOptions) -> tuple[Array, list[str], list[str]]:
    """The numbers, their columns' names if there is a header, and what was left out."""
    delimiter = (options.delimiter or _delimiter(path, options.skip_rows)).replace("\\t", "\t")
    head = list(islice(_rows(path, delimiter, options.skip_rows), HEAD_ROWS))
    names, body = _split_head(path, head, options.header)
    decimal = options.decimal or _decimal(path, body)
    width = Counter(len(fields) for _, fields in body).most_common(1)[0][0]
    if len(names) == width - 1 and any(fields[-1] for _, fields in body):
        names = ["", *names]  # R leaves the row names without a heading
    if any(names[width:]):
        width = len(names)
    names = (names + [""] * width)[:width]
    dropped = _ignored(path, names, body, options.ignore or ())
    used = [i for i in range(width) if i not in dropped]
    if not used:
        raise UserError(f"{path} has no columns left to train on: see --ignore.")
    row_bytes = np.mean([sum(map(len, fields)) + len(fields) for _, fields in body])
    require_memory(str(path), path.stat().st_size / row_bytes * width * 16)
    skip = body[0][0] - 1
    blank = [i for i in dropped if not (names[i] or any("".join(c[i : i + 1]) for _, c in body))]
    blank.append(width)  # a spare column catches rows that are too long
    left_out = [names[i] or f"column {i + 1}" for i in sorted(dropped) if i not in blank]
    try:
        with warnings.catch_warnings(action="ignore"):
            frame = pd.read_csv(
                path, sep=r"\s+" if delimiter == " " else delimiter, decimal=decimal,
                thousands="," if options.decimal == "." else None, header=None, skiprows=skip,
                names=range(width + 1), skipinitialspace=True, encoding_errors="replace",
                index_col=False,
            )  # fmt: skip
        if frame[used[0]].hasnans:
            frame = frame.dropna(how="all")
        if any(body[0][1][width:]) or frame[blank].notna().any(axis=None):
            raise ValueError("a row is too long")
        if any(TOTAL.fullmatch(str(frame[i].iloc[-1]).strip()) for i in dropped):
            frame = frame.iloc[:-1]
            left_out.append("the last row, a total")
        columns = [frame[i].to_numpy() for i in used]
        bytes_ = all(c.dtype.kind == "i" and np.bitwise_or.reduce(c) >> 8 == 0 for c in columns)
        X = np.array(columns, "u1" if bytes_ else "f8").T
        if X.dtype.kind == "f" and not np.isfinite(X).all():
            raise ValueError("a field is empty")
    except ValueError:
        raise _explain(path, _rows(path, delimiter, skip), names, used, decimal) from None
    return X, [names[i] for i in used] if any(names) else [], left_out
