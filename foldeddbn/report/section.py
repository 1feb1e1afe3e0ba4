"""These classes hold a section of the report's page, and the fields of its table."""

import math
from dataclasses import dataclass, field

from matplotlib.figure import Figure

IN_THE_LEAD = 2  # A lead that has a sentence for each system stops after this many.


@dataclass(frozen=True)
class Field:
    """A field is one entry of a table. Readers get its `text` and `note`, and CSV its `data`."""

    text: str
    data: float | str | None = None
    note: str = ""
    unit: str = ""  # This is the unit of `data`, if the column's heading gives none.
    spread: tuple[float, float] = (math.nan, math.nan)
    samples: float = math.nan
    noisy: bool = False

    @property
    def is_number(self) -> bool:
        return isinstance(self.data, float | int)


TableRow = dict[str, Field | str]  # The keys are the columns' headings.


def as_field(value: Field | str) -> Field:
    return value if isinstance(value, Field) else Field(value, value)


@dataclass
class Section:
    name: str  # This names its anchor on the page, and its files.
    title: str
    lead: str  # This sentence states the result.
    text: str  # This says how to read the section.
    rows: list[TableRow]
    figures: dict[str, Figure] = field(default_factory=dict)  # The keys are the files' stems.
    files: dict[str, bytes] = field(default_factory=dict)  # These replace the plain CSV file.
    on_site: dict[str, str] = field(default_factory=dict)  # These link to asv's site, by label.
