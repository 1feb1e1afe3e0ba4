"""Writes text files, each with the escapes that keep users' text as text."""

import base64
import re
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, select_autoescape

from ..files import inert

MARKDOWN = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": " "}
MARKDOWN |= {char: "\\" + char for char in "\\`*_[]|~$"}
LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}"}
LATEX |= {char: "\\" + char for char in "&%$#_{}"} | {"±": r"$\pm$"}
MEDIA = {".svg": "image/svg+xml", ".png": "image/png", ".pdf": "application/pdf"}
NUMBER = re.compile(r"([-+]?\d+\.?\d*%?)([*×]*)")


def split_field(value: object) -> tuple[str, str, list[str]]:
    """A table's field as its text or number, the marks after a number, and its notes."""
    first, *notes = str(value).split("\n")
    numeric = NUMBER.fullmatch(first)
    return (numeric[1], numeric[2], notes) if numeric else (first, "", notes)


def _address(content: bytes, name: str) -> str:
    media = MEDIA.get(Path(name).suffix, "text/plain;charset=utf-8")
    return f"data:{media};base64,{base64.b64encode(content).decode()}"


_TEMPLATES = Environment(loader=PackageLoader(__package__), autoescape=select_autoescape())
_TEMPLATES.trim_blocks = _TEMPLATES.keep_trailing_newline = True
_TEMPLATES.filters["markdown"] = lambda text: text.translate(str.maketrans(MARKDOWN))
_TEMPLATES.filters["latex"] = lambda text: text.translate(str.maketrans(LATEX))
_TEMPLATES.filters |= {"split_field": split_field, "address": _address}
_TEMPLATES.tests["numeric"] = NUMBER.fullmatch


def filled(template: str, **values: Any) -> bytes:
    return _TEMPLATES.get_template(template).render(values).encode()


def as_csv(frame: pd.DataFrame) -> bytes:
    frame = frame.map(lambda value: inert(value) if isinstance(value, str) else value)
    text: str = frame.to_csv(index=False, float_format="%.6g", lineterminator="\n")
    return text.encode()


def rows_as_csv(rows: list[dict[str, Any]]) -> bytes:
    """A table of the page. Its notes get columns of their own, so that numbers stay numbers."""
    plain = []
    for row in rows:
        fields: dict[str, str] = {}
        for column, value in row.items():
            text, _, notes = split_field(value)
            fields |= {column: text} | ({f"{column}, note": "; ".join(notes)} if notes else {})
        plain.append(fields)
    return as_csv(pd.DataFrame(plain))
