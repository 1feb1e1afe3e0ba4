"""Write HTML, Markdown, LaTeX and CSV, each with the escapes that keep users' text as text."""

import base64
import math
import re
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, select_autoescape

from ..files import inert
from .section import Field, TableRow, as_field
from .wording import footnote

MARKDOWN = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": " "}
MARKDOWN |= {char: "\\" + char for char in "\\`*_[]|~$"}
LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}"}
LATEX |= {char: "\\" + char for char in "&%$#_{}"} | {"±": r"$\pm$", "×": r"$\times$"}
ASCII = str.maketrans({"×": "x", "–": "-", "±": "+/-", "µ": "u"})  # CSV files get these.
MEDIA = {".svg": "image/svg+xml", ".png": "image/png", ".pdf": "application/pdf"}
FOR_CSV_ONLY = ("Commit", "setup", "label")


def markdown(text: str) -> str:
    return text.translate(str.maketrans(MARKDOWN))


def _latex(text: str) -> str:
    escaped = text.translate(str.maketrans(LATEX))
    return re.sub(r'"([^"]*)"', r"``\1''", escaped)


def _address(content: bytes, name: str) -> str:
    media = MEDIA.get(Path(name).suffix, "text/plain;charset=utf-8")
    return f"data:{media};base64,{base64.b64encode(content).decode()}"


def for_reading(rows: list[TableRow]) -> list[dict[str, Field]]:
    """Return the rows without the columns that are empty, or that only scripts need."""
    found = dict.fromkeys(column for row in rows for column in row if column not in FOR_CSV_ONLY)
    columns = sorted(found, key=lambda column: column == "Remarks")
    fields = [{column: as_field(row.get(column, "")) for column in columns} for row in rows]
    used = [column for column in columns if any(row[column].text for row in fields)]
    return [{column: row[column] for column in used} for row in fields]


def _holds_numbers(rows: list[dict[str, Field]], column: str) -> bool:
    return any(row[column].is_number for row in rows)


_TEMPLATES = Environment(loader=PackageLoader(__package__), autoescape=select_autoescape())
_TEMPLATES.trim_blocks = _TEMPLATES.keep_trailing_newline = True
_TEMPLATES.filters |= {"markdown": markdown, "latex": _latex, "address": _address}
_TEMPLATES.filters |= {"for_reading": for_reading, "footnote": footnote, "as_field": as_field}
_TEMPLATES.filters["holds_numbers"] = _holds_numbers


def filled(template: str, **values: Any) -> bytes:
    return _TEMPLATES.get_template(template).render(values).encode()


def as_csv(frame: pd.DataFrame) -> bytes:
    frame = frame.map(lambda value: inert(value) if isinstance(value, str) else value)
    text: str = frame.to_csv(index=False, float_format="%.6g", lineterminator="\n")
    return text.encode()


def _csv_fields(column: str, value: Field | str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a field's value under its heading, and the extra columns that go at the end."""
    field = as_field(value)
    data = field.data
    if isinstance(data, str) and column not in ("Machine", "Source", "label"):
        data = data.translate(ASCII)
    more: dict[str, Any] = {}
    if math.isfinite(field.spread[1]):
        more = {f"{column}, low": field.spread[0], f"{column}, high": field.spread[1]}
    elif field.note or (data is None and field.text):
        more = {f"{column}, note": (field.note or field.text).translate(ASCII)}
    if field.unit:
        more[f"{column}, unit"] = field.unit
    return {column: data}, more


def rows_as_csv(rows: list[TableRow]) -> bytes:
    """Write a table as CSV. Spreads and notes get their own columns, so numbers stay numbers."""
    values, extras = [], []
    for row in rows:
        own: dict[str, Any] = {}
        extra: dict[str, Any] = {}
        for column, value in row.items():
            data, more = _csv_fields(column, value)
            (extra if column == "Remarks" else own).update(data)
            extra |= more
        values.append(own)
        extras.append(extra | {"noisy": any(as_field(value).noisy for value in row.values())})
    return as_csv(pd.concat([pd.DataFrame(values), pd.DataFrame(extras)], axis=1))
