"""Checked, warmed-up measurements of the code that users train with."""

from dataclasses import dataclass, field
from typing import Any


class CheckError(Exception):
    """The code under test is wrong, so it gets no time."""


@dataclass
class Measurement:
    """One measurement can feed several series. `notes` go to the sidecar."""

    series: dict[str, list[float]]
    notes: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # what the back end says of itself
    failed: dict[str, str] = field(default_factory=dict)  # series: reason
