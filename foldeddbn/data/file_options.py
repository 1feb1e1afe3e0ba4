"""These are the user's options for reading a file. The command line imports them without NumPy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileOptions:
    """Each option settles one ambiguity. None leaves it to the model, or else to the file."""

    variable: str | None = None
    sample_axis: int | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    ignore: list[str] | None = None  # Columns are given by name, by number from 1, or as "none".
    # If true, a table's columns are taken in order, whatever their names.
    by_position: bool = False
    any_units: bool = False  # If true, rows that seem to be in other units are encoded anyway.
