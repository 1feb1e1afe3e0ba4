"""Checked, warmed-up measurements of the code that users train with."""

import os
from dataclasses import dataclass, field
from typing import Any

FULL, QUICK = "FOLDEDDBN_FULL", "FOLDEDDBN_QUICK"
CHECKPOINTS, NETWORK = "FOLDEDDBN_CHECKPOINTS", "FOLDEDDBN_NETWORK"  # set by the harness


def switched_on(name: str) -> bool:
    return os.environ.get(name, "0") not in ("", "0")


class CheckError(Exception):
    """The code under test is wrong, so it gets no time."""


@dataclass
class Measurement:
    """One measurement can feed several series. `notes` go to the sidecar."""

    series: dict[str, list[float]]
    notes: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # what the back end says of itself
    failed: dict[str, str] = field(default_factory=dict)  # series: reason
