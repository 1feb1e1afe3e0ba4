"""`benchmarks.json`: what each benchmark's stored numbers mean."""

from pathlib import Path
from typing import Any

from .asv_json import read_json

NAME = "benchmarks.json"
DEFAULT, OPT_IN, NEVER = "d", "o", "-"  # a benchmark's `tiers` has one for each cell: when it runs


def read(results: Path) -> dict[str, Any]:
    return read_json(results / NAME, "asv's list of benchmarks", 2)


def read_if_any(results: Path) -> dict[str, Any]:
    return read(results) if (results / NAME).exists() else {}


def users_networks(results: Path) -> list[str]:
    """The classes that `benchmarks/custom.py` has defined so far."""
    listed = read_if_any(results)
    return sorted({name.split(".")[1] for name in listed if name.startswith("custom.")})


def result_paths(results: Path) -> list[Path]:
    return sorted(p for p in results.rglob("*.json") if p.name not in ("machine.json", NAME))


def for_estimates(results: Path) -> Path:
    return results.absolute().with_name("quick") / "results"


def or_estimates(results: Path) -> Path:
    """`results`, or a quick run's if those are all that there is."""
    quick = for_estimates(results)
    return quick if not result_paths(results) and result_paths(quick) else results
