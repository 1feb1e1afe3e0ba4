"""`benchmarks.json`: what each benchmark's stored numbers mean."""

from pathlib import Path
from typing import Any

from .asv_json import read_json

NAME = "benchmarks.json"
DEFAULT, OPT_IN, NEVER = "d", "o", "-"  # a benchmark's `tiers` has one for each cell: when it runs


def read(results: Path) -> dict[str, Any]:
    return read_json(results / NAME, "asv's list of benchmarks", 2)


def users_networks(results: Path) -> list[str]:
    """The classes that `benchmarks/custom.py` has defined so far."""
    listed = read(results) if (results / NAME).exists() else {}
    return sorted({name.split(".")[1] for name in listed if name.startswith("custom.")})
