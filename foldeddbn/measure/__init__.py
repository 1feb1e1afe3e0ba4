"""This package checks, warms up and measures the code that users train with."""

from dataclasses import dataclass, field
from typing import Any


class CheckError(Exception):
    """The code under test is wrong, so it gets no time."""


@dataclass
class Measurement:
    """A measurement holds the samples of one or more series. Its `notes` go to the sidecar."""

    series: dict[str, list[float]]
    notes: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # The back end describes itself in these.
    failed: dict[str, str] = field(default_factory=dict)  # This maps a series to why it failed.
