"""This module finds a table's delimiter, titles and header in its first rows."""

import re
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from ..columns import places
from ..errors import UserError
from .table_numbers import is_missing, is_number
from .text import ASK_FOR_ENCODING, Row, Text

IDS = re.compile(r"index|idx|id|unnamed: \d+", re.IGNORECASE)
NOT_FEATURES = re.compile(rf"labels?|class|target|{IDS.pattern}", re.IGNORECASE)
ASK_FOR_HEADER = "Pass --header if it names the columns, or --no-header if it is data."
HEAD_ROWS = 60


@dataclass(frozen=True)
class Head:
    names: list[str]  # A column without a name has an empty string.
    cells: list[tuple[str, ...]]  # These are the first cells of each column.
    header_line: int = 0  # The line is 0 if there is no header.
    data_line: int = 0

    def filled(self) -> list[int]:
        """Return the columns that have a name, or a value in the first rows."""
        return [i for i, name in enumerate(self.names) if name or any(self.cells[i])]


def counts(fields: Sequence[str]) -> bool:
    return any(all(x == str(i) for i, x in enumerate(fields, start)) for start in (0, 1))


def holds_all(names: Sequence[str], fields: Sequence[str]) -> bool:
    return bool(names) and len(fields) >= len(names) and all(places(names, fields))


def first_rows(text: Text) -> list[Row]:
    rows = islice(text.rows(), HEAD_ROWS)
    return [(line, list(map(str.strip, fields))) for line, fields in rows]


def _rows_of_numbers(text: Text) -> int:
    last = [fields for _, fields in deque(islice(text.rows(), HEAD_ROWS), 9)]
    return sum(len(row) > 1 and any(map(is_number, map(str.strip, row))) for row in last)


def with_delimiter(text: Text, candidates: Sequence[str]) -> Text:
    """Take the first candidate that splits at least half as many rows into numbers as any does."""
    with text.opened() as file:
        start = "".join(islice(file, text.skip, text.skip + 2 * HEAD_ROWS))
    present = [mark for mark in candidates if mark in start]
    found = {mark: _rows_of_numbers(replace(text, delimiter=mark)) for mark in present}
    good = [mark for mark, count in found.items() if 2 * count >= max(found.values()) > 0]
    return replace(text, delimiter=good[0] if good else ",")


def _holds_names(path: Path, row: Row, usual: list[str], below_names: bool) -> bool:
    """Say whether a row belongs to the header, by having words where `usual` has numbers."""
    line, fields = row
    values = [x for x, below in zip(fields, usual, strict=False) if is_number(below)]
    numbers = [x for x in values if is_number(x)]
    words = [x for x in values if not (is_number(x) or is_missing(x))]
    if any(map(IDS.fullmatch, fields)) or any(map(NOT_FEATURES.fullmatch, words)):
        return True
    if below_names:
        return bool(words) and not numbers  # A row of units may follow the names.
    # pandas names columns 0, 1, 2 and so on by default.
    counting = len(numbers) > 1 and counts(numbers)
    if len(words) > len(numbers) or (counting and (words or len(numbers) >= 8)):
        return True
    if words:
        raise UserError(f"{path}, line {line} holds {words[0]!r} among numbers. {ASK_FOR_HEADER}")
    if counting:
        raise UserError(f"{path}, line {line} counts up from 0 or 1. {ASK_FOR_HEADER}")
    if usual[0] and not fields[0] and len(numbers) == len(fields) - 1:
        raise UserError(f"{path}, line {line} begins with an empty cell. {ASK_FOR_HEADER}")
    return False


def _split_head(
    path: Path, head: list[Row], header: bool | None, known: Sequence[str]
) -> tuple[Row, list[Row]]:
    """Return the header and the rows of data. `known` holds the model's column names.

    A table without a header gets an empty one on line 0.
    """
    numeric = [fields for _, fields in head if any(map(is_number, fields))]
    if not numeric:
        raise UserError(f"{path} holds no rows of numbers.")
    filled = Counter(sum(map(bool, fields)) for fields in numeric).most_common(1)[0][0]
    usual = next(fields for fields in reversed(numeric) if sum(map(bool, fields)) == filled)

    def familiar_names(row: Row) -> int:
        usual_names = [name for name in row[1] if NOT_FEATURES.fullmatch(name)]
        return sum(map(bool, places(known, row[1]))) + len(usual_names)

    headers: list[Row] = []
    for i, (line, fields) in enumerate(head):
        words = [field for field in fields if field]
        short = len(words) < max(filled - 1, min(filled, 2))
        if header is not False and not headers and holds_all(known, fields):
            headers.append((line, fields))
        # The row is a comment, which is how NumPy writes a header.
        elif words[0].split()[0] == "#":
            names = re.findall(r"[^\s,;#]+", " ".join(words)) if len(words) != filled else fields
            if len(names) == len(usual) and header is not False:
                headers.append((line, [names[0].lstrip("# "), *names[1:]]))
        elif short and not any(map(is_number, words if headers else words[:1])):
            continue  # The row is a title.
        elif header is False:
            return (0, []), head[i:]
        elif (header and not headers) or _holds_names(path, (line, fields), usual, bool(headers)):
            headers.append((line, fields))
        else:  # Of several headers, such as names and units, the first or most familiar is taken.
            return max(headers, key=familiar_names, default=(0, [])), head[i:]
    raise UserError(f"{path} has a header and no rows below it.")


def read_head(text: Text, header: bool | None, known: Sequence[str]) -> Head:
    rows = first_rows(text)
    if any("\0" in "".join(fields) for _, fields in rows):
        raise UserError(f"{text.path} holds NUL characters. {ASK_FOR_ENCODING}")
    (header_line, names), body = _split_head(text.path, rows, header, known)
    width = Counter(len(fields) for _, fields in body).most_common(1)[0][0]
    if len(names) == width - 1 and any(fields[-1] for _, fields in body):
        names = ["", *names]  # R leaves the row names without a heading.
    names = names if any(names[width:]) else (names + [""] * width)[:width]
    padded = ((fields + [""] * len(names))[: len(names)] for _, fields in body)
    return Head(names, list(zip(*padded, strict=True)), header_line, body[0][0])
