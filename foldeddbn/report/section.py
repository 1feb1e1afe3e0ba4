"""A part of the report's page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from matplotlib.figure import Figure


@dataclass
class Section:
    """With neither figures nor rows, it reads "not measured"."""

    title: str
    text: str
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    figures: dict[str, Figure] = field(default_factory=dict)  # by file name

    @staticmethod
    def of(title: str, text: str, table: pd.DataFrame) -> "Section":
        return Section(title, text, list(table.columns), table.values.tolist())
