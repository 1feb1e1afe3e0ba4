"""A part of the report's page."""

from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure


@dataclass
class Section:
    """In a row's text, what follows a line break is a note under the value."""

    name: str  # of its place on the page, and of its files
    title: str
    text: str
    rows: list[dict[str, Any]]  # of its table, by column
    figures: dict[str, Figure] = field(default_factory=dict)  # by file name
    files: dict[str, bytes] = field(default_factory=dict)  # its own, in place of a plain CSV
    on_site: dict[str, str] = field(default_factory=dict)  # links into asv's site, by label
