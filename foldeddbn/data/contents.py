"""These classes describe what a model expects of a user's file, and what the file holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..rows import Array

LISTED = 12


@dataclass(frozen=True)
class Expected:
    """A model knows this much of its input, which settles what a file leaves open."""

    width: int = 0
    columns: Sequence[str] = ()
    source: dict[str, Any] = field(default_factory=dict)

    @property
    def options(self) -> dict[str, Any]:
        """Return the options with which the model's training file was read."""
        return dict(self.source.get("options", {}))


ANYTHING = Expected()


@dataclass(frozen=True)
class Data:
    X: Array
    # The notes tell the user what was read, and what was left out.
    notes: list[str] = field(default_factory=list)
    # The source tells the model how the file was read.
    source: dict[str, Any] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)  # These names come from a table's header.
    # The ids name the rows, if a column does.
    ids: dict[str, Any] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, ...]:
        """Return the shape that one sample had before it was flattened."""
        return tuple(self.source.get("shape", self.X.shape[1:]))

    def described(self, path: Path) -> str:
        size = f"{path}: {len(self.X):,} rows of {self.X.shape[1]:,} columns."
        return "\n  ".join([size, *self.notes])


def listing(items: Sequence[object]) -> str:
    more = f" and {len(items) - LISTED:,} more" if len(items) > LISTED else ""
    return ", ".join(map(str, items[:LISTED])) + more
