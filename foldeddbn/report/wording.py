"""How a value is written down."""

import math
from collections.abc import Iterable
from typing import Any

PHASES = {"fp": "FP", "bp": "BP", "wu": "WU", "overall": "Overall"}
NOT_MEASURED = "not measured"
MIB = 2**20
Row = Any  # a row of `load_results`, as a named tuple


def has_value(row: Row | None) -> bool:
    return row is not None and row.status in ("measured", "estimate")


def launched(row: Row) -> str:
    """What ran, which after a fault in graphs is not what the cell asked for."""
    return str(row.notes.get("facts", {}).get("launched") or row.params.get("launch", ""))


def number(value: float, digits: int = 4) -> str:
    places = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(0, places)}f}"


def written(row: Row | None, interval: bool = False, unit: float = 1) -> str:
    if row is None or not has_value(row):
        return "failed" if row is not None and row.status == "failed" else NOT_MEASURED
    text = number(row.value / unit) + ("*" if row.noisy else "")
    if interval and math.isfinite(row.high):
        text += f"\n[{number(max(0, row.low) / unit, 3)}, {number(row.high / unit, 3)}]"
    return text


def provenance(rows: Iterable[Row | None]) -> str:
    """The commits, and whatever else a reader must know before comparing these values."""
    used = [row for row in rows if row is not None and row.status != "skipped"]
    commits = sorted({row.commit[:8] for row in used})
    flags = {
        "different commits": len(commits) > 1,
        "disturbed": any(row.disturbed for row in used),
        "estimate": any(row.status == "estimate" for row in used),
        "stand-in data": any(row.data == "stand-in" for row in used),
        "plain launches": any(launched(row) == "plain" and row.device == "gpu" for row in used),
        "dirty tree": any(row.dirty == True for row in used),  # noqa: E712 (it may be NaN)
    }
    return ", ".join([*commits, *(flag for flag, raised in flags.items() if raised)])
