"""While asv runs, a command prints each result as it arrives, and the reason for any wait."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from rich.console import Console

from ..report.terminal import wrapped
from ..report.wording import MIB, NAMES, PHASES, duration, number

INDENT = " " * 6


def minutes(seconds: float) -> str:
    if seconds < 90:
        return "about a minute" if seconds >= 45 else "under a minute"
    return f"about {round(seconds / 60)} minutes"


def amount(value: float, unit: str) -> str:
    """Write a measured value with its unit, such as "13.6 µs" or "3.00 MiB"."""
    if unit == "bytes":
        return f"{number(value / MIB, 3)} MiB"
    return duration(value) if unit == "seconds" else number(value, 3)


def _result(landed: dict[str, Any]) -> str:
    """Describe a sweep of matrix products by its best rate, and anything else by its medians."""
    measured = [cell for cell in landed["cells"] if cell["series"]]
    if not measured:
        return ""
    if "n" in measured[0]["cell"] and "seconds" in measured[0]["note"].get("flops", ()):
        rates = [c["note"]["flops"]["seconds"] / median(c["series"]["seconds"]) for c in measured]
        return f"up to {number(max(rates) / 1e9, 3)} GFLOPS"
    values, units = measured[0]["series"], landed["units"]
    names = {name: f"{PHASES.get(name, name)} " if len(values) > 1 else "" for name in values}
    return ", ".join(names[name] + amount(median(values[name]), units[name]) for name in values)


def _sentences(landed: dict[str, Any], named: bool) -> Iterator[str]:
    """Yield the result, or why there is none. With `named`, each line starts with the cell."""
    first = landed["cells"][0]
    shown = [value for axis, value in first["cell"].items() if axis not in ("n", "device")]
    setting = ", ".join(NAMES.get(value, str(value)) for value in shown)
    prefix = f"{setting}: " if named and setting else ""
    if result := _result(landed):
        yield prefix + result
    elif first["note"]["status"] == "skipped":
        yield f"{prefix}Skipped. {first['note']['reason']}"
    for note in (cell["note"] for cell in landed["cells"]):
        if note["status"] == "failed":
            yield f"{prefix}Failed. {note['reason']}"
        yield from (f"{prefix}{name} failed. {why}" for name, why in note.get("failed", {}).items())


class Live:
    """This class prints the news that asv's processes append to a file through `measure.news`."""

    def __init__(self, path: Path, console: Console) -> None:
        self.path = path
        self.console = console
        self.warned: set[str] = set()
        self.start(cells=0)

    def start(self, cells: int) -> None:
        """Empty the file for a new group, which has this many cells."""
        self.path.write_bytes(b"")
        self.several = cells > 1
        self.lines_read = 0
        self.said: set[str] = set()
        self.status = ""
        self.settled: set[str] = set()  # These cells need not run again.

    def say(self, text: str, indent: str = "") -> None:
        self.console.print("\n".join(wrapped(indent + text, indent + "  ")))

    def warn(self, warning: str) -> None:
        """Print only the first warning of each kind, because the rest differ only in a number."""
        if (kind := warning.partition(":")[0]) not in self.warned:
            self.warned.add(kind)
            self.say(f"Warning: {warning}")

    def _say_once(self, text: str) -> None:
        if text not in self.said:
            self.said.add(text)
            self.say(text, INDENT)

    def _land(self, landed: dict[str, Any]) -> None:
        for text in _sentences(landed, self.several):
            self._say_once(text)
        for cell in landed["cells"]:
            note = cell["note"]
            for warning in note.get("warnings", ()):
                self.warn(warning)
            if not (note["status"] == "failed" or note.get("failed") or note.get("late")):
                self.settled.add(cell["key"])

    def catch_up(self) -> None:
        """Print the news that has arrived since the last call."""
        *lines, _ = self.path.read_text("utf-8").split("\n")  # The last line may be unfinished.
        for news in map(json.loads, lines[self.lines_read :]):
            if "say" in news:
                self._say_once(news["say"])
            elif "status" in news:
                self.status = news["status"]
            else:
                self._land(news)
        self.lines_read = len(lines)
