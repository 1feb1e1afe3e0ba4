"""What a model expects of a user's file, and what the file was found to hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..rows import Array

LISTED = 12


@dataclass(frozen=True)
class Expected:
    """From a model. It settles what a file leaves open, as its training data did."""

    width: int = 0
    columns: Sequence[str] = ()
    source: dict[str, Any] = field(default_factory=dict)


ANYTHING = Expected()


@dataclass(frozen=True)
class Data:
    X: Array
    notes: list[str] = field(default_factory=list)  # for the user: what was read, and what not
    # For the model: "variable", "sample_axis", and "left_out", a table's names by column number.
    source: dict[str, Any] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)  # from a table's header
    ids: dict[str, Any] = field(default_factory=dict)  # the column that names the rows, if any
    shape: tuple[int, ...] = ()  # of one sample, before it was flattened

    def described(self, path: Path) -> str:
        size = f"{path}: {len(self.X):,} rows of {self.X.shape[1]:,} columns."
        return "\n  ".join([size, *self.notes])


def listing(items: Sequence[object]) -> str:
    more = f" and {len(items) - LISTED:,} more" if len(items) > LISTED else ""
    return ", ".join(map(str, items[:LISTED])) + more
