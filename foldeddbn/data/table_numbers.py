"""This module finds how a table spells its numbers, and names the cell that pandas cannot read."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse, islice
from operator import itemgetter

from ..errors import UserError, require_choice
from .table_ends import SUMMARY
from .text import Row, Text

# A number may have any decimal mark and any mark for thousands.
is_number = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII).fullmatch
is_missing = re.compile(r"|nan?|#?n/a|null|none|\?|-+|[-+]?inf", re.IGNORECASE).fullmatch
is_truth = re.compile(r"true|false", re.IGNORECASE).fullmatch  # pandas reads these as 1 and 0.
is_ambiguous = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}").fullmatch  # 1.250 has two readings.
ASK_FOR_DECIMAL = "Pass --decimal ',' or --decimal '.' to name the decimal mark."
# If this many numbers all have three decimals and none is whole, thousands are unlikely.
CONVINCING = 1000


@dataclass(frozen=True)
class Marks:
    decimal: str
    thousands: str | None = None  # A mark separates thousands only if the user passes --decimal.

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        whole = r"\d+"
        if self.thousands:
            whole += rf"|[1-9]\d{{0,2}}([{self.thousands}]\d{{2,3}})*[{self.thousands}]\d{{3}}"
        digits = rf"({whole})([{self.decimal}]\d*)?|[{self.decimal}]\d+"
        return re.compile(rf"[-+]?({digits})([eE][-+]?\d+)?", re.ASCII)

    def spell(self, cell: str) -> bool:
        """Say whether `cell` is a finite number with these marks."""
        if not self._pattern.fullmatch(cell):
            return False
        return math.isfinite(float(cell.replace(self.thousands or " ", "").replace(",", ".")))


def proven_decimal(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of those cells that can be read in only one way."""
    marked = (cell for cell in cells if "." in cell or "," in cell)
    telling = list(islice(filterfalse(is_ambiguous, marked), 200))
    points, commas = (sum(map(Marks(mark).spell, telling)) for mark in ".,")
    return "," if commas > points else "." if points else None


def choose_marks(cells: Iterable[str], decimal: str | None) -> Marks:
    if decimal is None:
        return Marks(proven_decimal(cells) or ".")
    require_choice("--decimal", decimal, (".", ","))
    return Marks(decimal, thousands="," if decimal == "." else ".")


def _place(text: Text, line: int, names: Sequence[str], i: int) -> str:
    return f"{text.path}, line {line}, column {i + 1}" + (f" ({names[i]})" if names[i] else "")


def require_numbers(
    text: Text, rows: Iterable[Row], names: Sequence[str], columns: Sequence[int], marks: Marks
) -> None:
    """Refuse the first row of the wrong length, or cell of `columns` that is not a number."""
    truths = None
    needed = max(columns) + 1
    for line, fields in rows:
        if len(fields) < needed or any(map(str.strip, fields[len(names) :])):
            raise UserError(
                f"{text.path}, line {line} has {len(fields)} fields, and the others {len(names)}. "
                "Correct the line, or check --delimiter, --skip-rows and --skip-footer."
            )
        if truths is None:
            truths = {i for i in columns if is_truth(fields[i])}
        for i in columns:
            cell = fields[i].strip(" \t")
            if is_truth(cell) if i in truths else marks.spell(cell):
                continue
            holds = f"{_place(text, line, names, i)} holds {cell!r}"
            if is_number(cell) and not marks.thousands and ("," in cell or "." in cell):
                raise UserError(f"{holds}, which may have a mark for thousands. {ASK_FOR_DECIMAL}")
            if SUMMARY.fullmatch(cell):
                raise UserError(f"{holds}. If it begins a footer, pass --skip-footer.")
            kind = f"a number with --decimal {marks.decimal!r}" if is_number(cell) else "a number"
            raise UserError(
                f"{holds}, which is not {'true or false' if i in truths else kind}. Correct it, "
                f"or leave the column out with --ignore {i + 1}."
            )


def rows_with_mark(text: Text, columns: Sequence[int], mark: str) -> Iterator[Row]:
    pick = itemgetter(*columns)
    for line, fields in text.rows():
        if len(fields) > max(columns) and mark in "".join(pick(fields)):
            yield line, fields


def require_decimal_points(
    text: Text, rows: Iterable[Row], names: Sequence[str], columns: Sequence[int], suspect: bool
) -> None:
    """Ask for --decimal if every point in `columns` may mark thousands.

    The question is asked only if whole numbers stand beside such cells, or the table is `suspect`.
    """
    doubts: list[str] = []
    for line, fields in rows:
        for i in columns:
            if is_ambiguous(cell := fields[i].strip()):
                doubts.append(f"{_place(text, line, names, i)} holds {cell!r}")
            elif cell.lstrip("-+").isdigit():
                suspect = True
            else:
                return
        if len(doubts) >= CONVINCING:
            break
    if doubts and suspect:
        raise UserError(f"{doubts[0]}, whose point may mark thousands. {ASK_FOR_DECIMAL}")
