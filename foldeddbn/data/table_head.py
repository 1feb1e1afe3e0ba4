"""The layout of a table of text, from its first rows: the delimiter, the header and the titles."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from pandas.io.common import get_handle

from ..errors import UserError
from .file_options import FileOptions

IDS = re.compile(r"index|idx|id|unnamed: \d+", re.IGNORECASE)
NOT_FEATURES = re.compile(rf"labels?|class|target|{IDS.pattern}", re.IGNORECASE)
is_number = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?").fullmatch  # with any marks
is_missing = re.compile(r"|nan?|#?n/a|null|none|\?|-+|[-+]?inf", re.IGNORECASE).fullmatch
HEAD_ROWS = 60
Row = tuple[int, list[str]]  # the line on which it begins, and its fields


def opened(path: Path) -> Any:
    """As text, through whatever compression pandas knows."""
    return get_handle(path, "r", encoding="utf-8-sig", errors="replace", compression="infer")


def rows_of(path: Path, delimiter: str, skip: int) -> Iterator[Row]:
    with opened(path) as file:
        lines = islice(file.handle if delimiter != " " else map(str.strip, file.handle), skip, None)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        line = skip + 1
        for fields in reader:
            if any(stripped := [field.strip() for field in fields]):
                yield line, stripped
            line = skip + reader.line_num + 1


def counts(fields: Sequence[str]) -> bool:
    return any(all(x == str(i) for i, x in enumerate(fields, start)) for start in (0, 1))


def _delimiter(path: Path, skip: int) -> str:
    """The first candidate that splits the last rows of the head. A comma may be a decimal mark."""
    for candidate in "\t;|, ":
        head = [fields for _, fields in islice(rows_of(path, candidate, skip), HEAD_ROWS)]
        if any("\0" in field for fields in head for field in fields):
            raise UserError(f"{path} is neither UTF-8 text nor an array or image of a known kind.")
        split = [len(fields) > 1 and any(map(is_number, fields)) for fields in head[-9:]]
        if 2 * sum(split) >= len(split):
            return candidate
    return ","


def _decimal(path: Path, body: list[Row]) -> str:
    commas = [(line, x) for line, fields in body for x in fields if "," in x and is_number(x)]
    if commas and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", c) for _, c in commas):
        raise UserError(
            f"{path}, line {commas[0][0]}: the comma in {commas[0][1]!r} may mark decimals or "
            "thousands. Say which with --decimal ',' or --decimal '.'."
        )
    return "," if commas else "."


def _holds_names(path: Path, row: Row, usual: list[str], below_names: bool) -> bool:
    """Whether a row has words where the `usual` one has numbers."""
    line, fields = row
    values = [x for x, below in zip(fields, usual, strict=False) if is_number(below)]
    numbers = [x for x in values if is_number(x)]
    words = [x for x in values if not (is_number(x) or is_missing(x))]
    counting = len(numbers) > 1 and counts(numbers)  # as pandas' default names do
    if any(map(IDS.fullmatch, fields)) or any(map(NOT_FEATURES.fullmatch, words)):
        return True
    if below_names:
        return bool(words) and not numbers  # such as units
    if len(words) > len(numbers) or (counting and (words or len(numbers) >= 8)):
        return True
    if words or counting:
        what = f"holds {words[0]!r} among numbers" if words else "counts the columns"
        raise UserError(f"{path}, line {line} {what}. Pass --header or --no-header.")
    return False


def _split_head(
    path: Path, head: list[Row], header: bool | None, known: Sequence[str]
) -> tuple[Row, list[Row]]:
    """The header, on line 0 if there is none, and the rows of data. `known` are a model's names."""
    numeric = [fields for _, fields in head if any(map(is_number, fields))]
    if not numeric:
        raise UserError(f"{path} holds no rows of numbers.")
    filled = Counter(sum(map(bool, fields)) for fields in numeric).most_common(1)[0][0]

    def familiar_names(row: Row) -> int:
        return sum(name in known or bool(NOT_FEATURES.fullmatch(name)) for name in row[1])

    headers: list[Row] = []
    for i, (line, fields) in enumerate(head):
        words = [field for field in fields if field]
        announced = not headers and (header or (known and set(known) <= set(fields)))
        if words[0].split()[0] == "#":  # a comment, which is how NumPy writes a header
            names = re.findall(r"[^\s,;#]+", " ".join(words)) if len(words) != filled else fields
            if len(names) == len(numeric[-1]) and header is not False:
                headers.append((line, [names[0].lstrip("# "), *names[1:]]))
        elif len(words) < max(filled - 1, min(filled, 2)) and not is_number(words[0]):
            continue  # a title
        elif header is False:
            return (0, []), head[i:]
        elif announced or _holds_names(path, (line, fields), numeric[-1], bool(headers)):
            headers.append((line, fields))
        else:  # of several, such as names and units, take the first or the one with familiar names
            return max(headers, key=familiar_names, default=(0, [])), head[i:]
    raise UserError(f"{path} has a header and no rows below it.")


def read_head(
    path: Path, options: FileOptions, known: Sequence[str]
) -> tuple[str, str, int, list[str], list[Row]]:
    """The delimiter, the decimal mark, the header's line, each column's name, and some rows."""
    delimiter = (options.delimiter or _delimiter(path, options.skip_rows)).replace("\\t", "\t")
    head = list(islice(rows_of(path, delimiter, options.skip_rows), HEAD_ROWS))
    (header, names), body = _split_head(path, head, options.header, known)
    width = Counter(len(fields) for _, fields in body).most_common(1)[0][0]
    if len(names) == width - 1 and any(fields[-1] for _, fields in body):
        names = ["", *names]  # R leaves the row names without a heading
    names = names if any(names[width:]) else (names + [""] * width)[:width]
    return delimiter, options.decimal or _decimal(path, body), header, names, body
