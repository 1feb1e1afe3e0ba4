"""This module reads tables as people save them, in text or in a workbook."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from ..errors import UserError, require_memory
from ..rows import Array
from .arrays import compact
from .contents import Data, Expected, listing
from .file_options import FileOptions
from .frames import LeftOut, as_data, turn
from .table_body import read_body
from .table_columns import choose_columns, is_turned
from .table_ends import TOTAL, may_be_header, may_not_be_data, summary_rows
from .table_head import ASK_FOR_HEADER, Head, read_head
from .table_numbers import choose_marks
from .table_options import inherited, recall, to_remember, with_options
from .text import Text


def _require_data_first(
    path: Path, head: Head, X: Array, left_out: LeftOut, training: bool
) -> None:
    """Ask if the first row of data may be a header or a summary."""
    unlike = f"{path}, line {head.data_line} is unlike the rows below it."
    if not head.header_line and may_be_header(X):
        raise UserError(f"{unlike} {ASK_FOR_HEADER}")
    if not training:  # An unusual row in new data may be just what the user is looking for.
        return
    if may_not_be_data(X, list(left_out.values())):
        raise UserError(
            f"{unlike} Pass {'--header' if head.header_line else '--no-header'} if it is data. If "
            f"not, delete it, or begin below it with --skip-rows {head.data_line}."
        )


def _summaries(path: Path, X: Array, left_out: LeftOut, model: Expected) -> int:
    """Count the summary rows that end the table, and ask about any but a lone total."""
    count = summary_rows(X, list(left_out.values()))
    remembered = model.options.get("skip_footer")
    total = count == 1 and any(TOTAL.fullmatch(cells[-1].strip()) for cells in left_out.values())
    if count and not total and count != remembered:
        which = "row" if count == 1 else f"{count} rows"
        named = [f" ({listing(cells[-count:])})" for cells in left_out.values() if cells[-1]]
        raise UserError(
            f"The last {which} of {path}{''.join(named[:1])} may sum up the others. Pass "
            f"--skip-footer {count} to leave that out, or --skip-footer 0 if every row is data."
        )
    return count


def _layout_notes(
    head: Head, columns: list[str], empty_lines: list[int], footer: int | None
) -> list[str]:
    """Tell the user where the header is, and which lines were not read as data."""
    header = f"Header on line {head.header_line}: {listing(columns)}."
    notes = [header if head.header_line else "No header."]
    skipped = [f"{line}" for line in range(1, head.data_line) if line != head.header_line]
    skipped += [f"{line} (empty)" for line in empty_lines]
    if footer:
        skipped.append("the last row" if footer == 1 else f"the last {footer} rows")
    if skipped:
        notes.append(f"Skipped lines: {listing(skipped)}.")
    return notes


def _read_table(text: Text, options: FileOptions, model: Expected) -> Data:
    path = text.path
    text = with_options(text, options, model)
    head = read_head(text, options.header, model.columns)
    turned = is_turned(path, head, options, model)
    used = choose_columns(path, head, options, model, turned)
    row_bytes = sum(len(",".join(column)) + 1 for column in head.cells) / len(head.cells[0])
    require_memory(str(path), path.stat().st_size / row_bytes * len(head.names) * 16)
    marks = choose_marks(dict.fromkeys(chain(*(head.cells[i] for i in used))), options.decimal)
    body = replace(text, skip=head.data_line - 1)
    # Semicolons come from countries whose points mark thousands. A model would notice the units.
    suspect = text.delimiter == ";" and not model.width
    X, left_out, empty_lines = read_body(body, head, used, marks, suspect)
    if options.header is None:
        _require_data_first(path, head, X, left_out, training=not model.width)
    footer = options.skip_footer
    if footer is None and (footer := _summaries(path, X, left_out, model)):
        X = compact(X[:-footer])
        left_out = {i: cells[:-footer] for i, cells in left_out.items()}
    table = as_data(head, used, X, left_out)
    notes = _layout_notes(head, table.columns, empty_lines, footer) + table.notes
    table = replace(table, notes=notes, source=table.source | to_remember(text, options))
    return turn(path, table, options, model) if turned else table


def _read_as_in_training(text: Text, given: FileOptions, model: Expected) -> Data:
    options = recall(text, given, model)
    flags = inherited(options, given)
    try:
        table = _read_table(text, options, model)
    except UserError as error:
        if not flags:
            raise
        hint = f"It was read with the model's {flags}: pass other values if this file differs."
        raise UserError(f"{error} {hint}") from None
    notes = [f"Read as in training, with {flags}."] if flags else []
    return replace(table, notes=notes + table.notes)


def read_text(path: Path, options: FileOptions, model: Expected) -> Data:
    return _read_as_in_training(Text(path), options, model)


def _is_real(cell: object) -> bool:
    return isinstance(cell, int | float)


def _choose_sheet(path: Path, sheets: dict[str, Any], wanted: str | None, model: Expected) -> str:
    """Take the sheet that the user or the model names, or else the only one with numbers."""
    if wanted is None and model.source.get("variable") in sheets:
        return str(model.source["variable"])
    numeric = [name for name, sheet in sheets.items() if any(map(_is_real, sheet.values.flat))]
    found = (numeric or list(sheets)) if wanted is None else [wanted]
    if len(found) != 1 or found[0] not in sheets:
        raise UserError(f"{path} has the sheets {listing([*sheets])}: choose one with --variable.")
    return found[0]


def read_workbook(path: Path, options: FileOptions, model: Expected) -> Data:
    """Read a sheet as if it were text, since it has the same titles, headers and totals."""
    import pandas as pd

    sheets = pd.read_excel(
        path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    wanted = _choose_sheet(path, sheets, options.variable, model)
    decimal = options.decimal or model.options.get("decimal")
    sheet = sheets[wanted]
    if decimal == ",":  # The option is meant for cells of text, and must not change real numbers.
        sheet = sheet.map(lambda cell: str(cell).replace(".", ",") if _is_real(cell) else cell)
    text = Text(path, sheet=sheet.to_csv(sep="\t", header=False, index=False))
    table = _read_as_in_training(text, replace(options, delimiter="\t", decimal=decimal), model)
    notes = [f"Sheet {wanted}.", *table.notes]
    return replace(table, notes=notes, source=table.source | {"variable": wanted})
