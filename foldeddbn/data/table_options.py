"""This module applies the options that a model remembers from its training table to a new one.

An option is applied unless the new table plainly has another layout. Otherwise a remembered
`--skip-rows` could drop rows of data, and a remembered `--decimal` could change numbers.
"""

import re
from collections import deque
from dataclasses import replace
from itertools import islice
from typing import Any

from ..errors import UserError
from .contents import Expected
from .file_options import FileOptions
from .table_head import first_rows, holds_all, with_delimiter
from .table_numbers import is_number, proven_decimal
from .text import Row, Text

REMEMBERED = ("encoding", "delimiter", "decimal", "header", "skip_rows", "skip_footer")
DELIMITERS = ("\t", ";", "|", ",", " ")  # The comma comes late, as it may be a decimal mark.


def _given(options: FileOptions) -> dict[str, Any]:
    return {name: value for name in REMEMBERED if (value := getattr(options, name)) is not None}


def _split(text: Text, options: FileOptions, model: Expected) -> Text:
    """Return `text` with the encoding, the first line and the delimiter to read it with."""
    text = replace(text, encoding=options.encoding, skip=options.skip_rows or 0)
    if options.delimiter:
        return replace(text, delimiter=options.delimiter.replace("\\t", "\t"))
    first = (model.source["delimiter"],) if "delimiter" in model.options else ()
    return with_delimiter(text, first + DELIMITERS)


def _footer(text: Text, options: FileOptions) -> list[Row]:
    return list(deque(text.rows(), options.skip_footer)) if options.skip_footer else []


def _footer_words(text: Text, options: FileOptions) -> list[str]:
    cells = (cell.strip() for _, fields in _footer(text, options) for cell in fields)
    return [cell for cell in cells if cell and not is_number(cell)]


def _skipped_numbers(text: Text) -> int:
    """Count the skipped lines that hold more numbers than words."""
    with text.opened() as file:
        lines = [re.findall(r'[^\s,;|"]+', line) for line in islice(file, text.skip)]
    return sum(2 * sum(map(bool, map(is_number, words))) > len(words) for words in lines)


def _has_its_preamble(text: Text, options: FileOptions, model: Expected) -> bool:
    """Say whether the table begins with lines like those that training skipped."""
    if model.columns and not (options.by_position or model.source.get("sample_axis")):
        return any(holds_all(model.columns, fields) for _, fields in first_rows(text))
    if _skipped_numbers(text) != model.source["skipped_numbers"]:
        raise UserError(
            f"{text.path} does not begin as the model's training table did. Pass --skip-rows "
            f"{text.skip} to skip as many lines, or --skip-rows 0 to read them."
        )
    return True


def recall(text: Text, given: FileOptions, model: Expected) -> FileOptions:
    """Add to the `given` options those of the model that fit this table."""
    recalled = {name: x for name, x in model.options.items() if getattr(given, name) is None}
    recalled.pop("delimiter", None)  # The remembered delimiter is only the first one to try.
    if not recalled:
        return given
    options = replace(given, **recalled)
    if recalled.get("skip_rows") and not _has_its_preamble(
        _split(text, options, model), options, model
    ):
        options = replace(options, skip_rows=None)
    text = _split(text, options, model)
    rows = [fields for _, fields in first_rows(text)]
    proven = proven_decimal(cell for fields in rows for cell in fields)
    training_delimiter = model.source.get("delimiter")
    same_kind = proven == options.decimal if proven else text.delimiter == training_delimiter
    if "decimal" in recalled and not same_kind:
        options = replace(options, decimal=None)
    has_names = any(all(row[1:]) and len(row) > 1 and not any(map(is_number, row)) for row in rows)
    if recalled.get("header") is False and has_names:
        options = replace(options, header=None)
    if recalled.get("skip_footer"):
        words = _footer_words(text, options)
        if not words or words != model.source["footer_words"]:
            options = replace(options, skip_footer=None)
    return options


def with_options(text: Text, options: FileOptions, model: Expected) -> Text:
    """Return `text` as the options split it into fields and cut it at both ends."""
    text = _split(text, options, model)
    footer = _footer(text, options)
    return replace(text, stop=footer[0][0] - 1) if footer else text


def to_remember(text: Text, options: FileOptions) -> dict[str, Any]:
    return {
        "options": _given(options),
        "delimiter": text.delimiter,
        "skipped_numbers": _skipped_numbers(text),
        "footer_words": _footer_words(replace(text, stop=None), options),
    }


def _flag(name: str, value: Any) -> str:
    if name == "header":
        return "--header" if value else "--no-header"
    return f"--{name.replace('_', '-')} {value!r}"


def inherited(options: FileOptions, given: FileOptions) -> str:
    """Spell the options that came from the model as the user would type them."""
    chosen = _given(options).items()
    return " ".join(_flag(name, value) for name, value in chosen if getattr(given, name) is None)
