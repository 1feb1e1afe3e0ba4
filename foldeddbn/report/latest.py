"""The newest outcome of each cell on each machine."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from .wording import Row, has_value, provenance, written


@dataclass
class Outcome:
    """What was recorded for one cell: a row for each of its series."""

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
    def setting(self) -> str:
        return ", ".join(map(str, self.params.values()))

    @property
    def source(self) -> str:
        return provenance(self.rows.values())

    @property
    def hardware(self) -> str:
        device = self.params.get("device", "cpu")
        return str(self.notes.get("facts", {}).get(device, device.upper()))

    def value(self, series: str) -> float:
        return float(self.rows[series].value) if has_value(self.rows.get(series)) else math.nan

    def text(self, series: str, interval: bool = False, unit: float = 1) -> str:
        return written(self.rows.get(series), interval, unit)

    def row(self, fields: dict[str, Any]) -> dict[str, Any]:
        """A row of a table, between where and when it was measured."""
        return {"Machine": self.machine, **fields, "Run": self.source}


class Latest:
    """For each machine and cell, the newest commit that did more than skip it."""

    def __init__(self, frame: pd.DataFrame) -> None:
        frame = frame.assign(tried=frame["status"] != "skipped")
        frame = frame.sort_values(["tried", "date", "commit"], kind="stable")
        frame = frame.drop_duplicates(["machine", "cell", "series"], keep="last")
        recency = frame.groupby("machine")["date"].max().sort_values(ascending=False, kind="stable")
        self.machines: list[str] = list(recency.index)
        self.benchmarks = sorted(frame["benchmark"].unique())
        self._outcomes: dict[tuple[str, str], dict[str, Outcome]] = defaultdict(dict)
        for row in frame.sort_index().itertuples():
            by_cell = self._outcomes[row.benchmark, row.machine]
            if row.cell not in by_cell:
                by_cell[row.cell] = Outcome(row.machine, row.benchmark, row.params)
            by_cell[row.cell].rows[row.series] = row

    def all(self, benchmark: str, machine: str | None = None, **params: Any) -> list[Outcome]:
        return [
            outcome
            for name in (self.machines if machine is None else [machine])
            for outcome in self._outcomes[benchmark, name].values()
            if params.items() <= outcome.params.items()
        ]

    def measured(self, benchmark: str, machine: str | None = None, **params: Any) -> list[Outcome]:
        return [outcome for outcome in self.all(benchmark, machine, **params) if outcome.measured]

    def one(self, benchmark: str, machine: str, **params: Any) -> Outcome:
        """An empty outcome if there is none."""
        found = self.all(benchmark, machine, **params)
        return found[0] if found else Outcome(machine, benchmark, params)

    def pair(self, benchmark: str, machine: str, **params: Any) -> list[Outcome]:
        """The CPU's and the GPU's."""
        return [self.one(benchmark, machine, device=device, **params) for device in ("cpu", "gpu")]

    def paper_epochs(self, machine: str, network: str) -> list[Outcome]:
        """The CPU's and the GPU's. The paper launched from C, which a graph is closest to."""
        as_in_paper = {"network": network, "precision": "float64", "update": "decoder"}
        cpu, plain = self.pair("paper.Epoch", machine, launch="plain", **as_in_paper)
        graph = self.one("paper.Epoch", machine, device="gpu", launch="graph", **as_in_paper)
        return [cpu, plain if not graph.rows or (plain.measured and not graph.measured) else graph]
