"""This module reads a table's text as lines, and as rows of fields."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ..errors import UserError

Row = tuple[int, list[str]]  # A row is the number of its first line, and its fields.
ASK_FOR_ENCODING = "If it is text, name its encoding, as in --encoding cp1252 or --encoding utf-16."


def _opened(path: Path, mode: str, **options: Any) -> Any:
    """Open a file through whatever compression pandas knows."""
    from pandas.io.common import get_handle

    return get_handle(path, mode, compression="infer", **options)


def first_bytes(path: Path) -> bytes:
    with _opened(path, "rb", is_text=False) as file:
        return bytes(file.handle.read(2**16))


@dataclass(frozen=True)
class Text:
    path: Path
    encoding: str | None = None
    sheet: str | None = None  # A workbook's cells are given here, and replace the file's text.
    delimiter: str = ","  # A space stands for any run of spaces.
    skip: int = 0  # The table begins after this many lines.
    stop: int | None = None  # The table ends with this line.

    @contextmanager
    def opened(self) -> Iterator[Any]:
        if self.sheet is not None:
            yield io.StringIO(self.sheet, newline="")
            return
        encoding = self.encoding or "UTF-8"
        try:
            with _opened(self.path, "r", encoding=encoding, errors="strict") as file:
                yield file.handle
        except UnicodeError:
            raise UserError(
                f"{self.path} is neither {encoding} text nor a file of a known kind. "
                + ASK_FOR_ENCODING
            ) from None

    def count(self, character: str) -> int:
        """Count how often `character` occurs below the skipped lines."""
        with self.opened() as file:
            list(islice(file, self.skip))
            blocks = iter(lambda: file.read(2**16), "")
            return sum(block.count(character) for block in blocks if character in block)

    def rows(self, empty: bool = False) -> Iterator[Row]:
        """Yield the rows that hold something or, if `empty`, those that do not."""
        csv.field_size_limit(2**31 - 1)  # Under a wrong delimiter, a wide row is one field.
        spaces = " \t\r\n" if self.delimiter == " " else ""
        with self.opened() as file:
            own_lines = islice(file, self.skip, self.stop)
            lines = (line.lstrip("\ufeff").strip(spaces) for line in own_lines)
            reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
            line = self.skip + 1
            for fields in reader:
                if any(map(str.strip, fields)) != empty:
                    yield line, fields
                line = self.skip + reader.line_num + 1
