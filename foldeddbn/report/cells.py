"""The newest value of everything, and how a value is written down."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

PAPER = json.loads(Path(__file__).with_name("paper.json").read_text())
NETWORKS: dict[str, Any] = PAPER["networks"]
PHASES = {"fp": "FP", "bp": "BP", "wu": "WU", "overall": "Overall"}
NOT_MEASURED = "not measured"
Row = Any  # a row of `load_results`, as a named tuple


def has_value(row: Row | None) -> bool:
    return row is not None and row.status in ("measured", "estimate")


def number(value: float, digits: int = 4) -> str:
    places = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(0, places)}f}"


def written(row: Row | None, interval: bool = False, scale: float = 1) -> str:
    if row is None or not has_value(row):
        return "failed" if row is not None and row.status == "failed" else NOT_MEASURED
    text = number(row.value * scale) + "*" * row.noisy
    if interval and math.isfinite(row.high):
        text += f"\n[{number(max(0, row.low) * scale, 3)}, {number(row.high * scale, 3)}]"
    return text


def provenance(rows: Iterable[Row | None]) -> str:
    """The commits, and whatever else a reader must know before comparing these values."""
    used = [row for row in rows if row is not None and row.status != "skipped"]
    commits = sorted({row.commit[:8] for row in used})
    flags = {
        "different commits": len(commits) > 1,
        "estimate": any(row.status == "estimate" for row in used),
        "stand-in data": any(row.data == "stand-in" for row in used),
        "dirty tree": any(row.dirty == True for row in used),  # noqa: E712 (it may be NaN)
    }
    return ", ".join([*commits, *(flag for flag, raised in flags.items() if raised)])


@dataclass
class Cell:
    """One measurement: a row for each of its series."""

    machine: str
    benchmark: str
    params: dict[str, Any]
    rows: dict[str, Row] = field(default_factory=dict)

    @cached_property
    def measured(self) -> bool:
        return any(map(has_value, self.rows.values()))

    @cached_property
    def notes(self) -> dict[str, Any]:
        return dict(max(self.rows.values(), key=has_value).notes) if self.rows else {}

    @property
    def source(self) -> str:
        return provenance(self.rows.values())

    @property
    def hardware(self) -> str:
        device = self.params.get("device", "cpu")
        return str(self.notes.get("facts", {}).get(device, device.upper()))

    def value(self, series: str) -> float:
        return float(self.rows[series].value) if has_value(self.rows.get(series)) else math.nan


class Latest:
    """For each machine and cell, the newest commit that did more than skip it."""

    def __init__(self, frame: pd.DataFrame) -> None:
        frame = frame.assign(cell=frame["params"].map(id), tried=frame["status"] != "skipped")
        frame["cell"] = frame["cell"].map(
            {id(p): repr(p) for p in frame["params"].groupby(frame["cell"]).first()}
        )
        frame = frame.sort_values(["tried", "date", "commit"], kind="stable")
        frame = frame.drop_duplicates(["machine", "benchmark", "cell", "series"], keep="last")
        recency = frame.groupby("machine")["date"].max().sort_values(ascending=False, kind="stable")
        self.machines: list[str] = list(recency.index)
        found: dict[tuple[str, str, str], Cell] = {}
        self._cells: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
        for row in frame.sort_index().itertuples():
            if (key := (row.machine, row.benchmark, row.cell)) not in found:
                found[key] = Cell(row.machine, row.benchmark, row.params)
                self._cells[row.benchmark][row.machine].append(found[key])
            found[key].rows[row.series] = row
        self.benchmarks = sorted(self._cells)

    def cells(self, benchmark: str, machine: str | None = None, **params: Any) -> list[Cell]:
        return [
            cell
            for name in (self.machines if machine is None else [machine])
            for cell in self._cells[benchmark][name]
            if params.items() <= cell.params.items()
        ]

    def measured(self, benchmark: str, machine: str | None = None, **params: Any) -> list[Cell]:
        return [cell for cell in self.cells(benchmark, machine, **params) if cell.measured]

    def one(self, benchmark: str, machine: str, **params: Any) -> Cell:
        """An empty cell if there is none."""
        return next(
            iter(self.cells(benchmark, machine, **params)), Cell(machine, benchmark, params)
        )

    def paper_epoch(self, machine: str, network: str, device: str) -> Cell:
        as_in_paper = {"precision": "float64", "update": "decoder", "launch": "plain"}
        return self.one("paper.Epoch", machine, network=network, device=device, **as_in_paper)
