"""What a user can say about a file. The command line imports this, so it needs no NumPy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileOptions:
    """Each settles one ambiguity. None means: find out from the file."""

    variable: str | None = None
    sample_axis: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    ignore: list[str] | None = None  # columns: names, numbers from 1, or "none"
    by_position: bool = False  # take a table's columns in order, whatever the model called them
