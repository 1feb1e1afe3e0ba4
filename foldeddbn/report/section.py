"""A part of the report's page."""

from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure


@dataclass
class Section:
    """Without rows, it reads "not measured"."""

    title: str
    text: str
    rows: list[dict[str, Any]]  # of its table, by column
    figures: dict[str, Figure] = field(default_factory=dict)  # by file name
