"""What the report shows of a long history: the newest of each thing, whole from one commit.

A system is one machine in one setup. Nothing here joins two systems.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from .wording import NAMES, Row, has_value, provenance, written

# The axes along which a benchmark's cells make one curve.
CURVE_AXES = {
    "paper.Gemm": ("n",),
    "complexity.Shape": ("width", "batch_size"),
    "complexity.Scaling": ("ranks",),
    "complexity.Threads": ("threads",),
    "complexity.Streaming": ("copies",),
}


@dataclass
class Outcome:
    """What was recorded for one cell: a row for each of its series."""

    system: str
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
        """The cell in words. A CPU's plain launches go without saying."""
        on_cpu = self.params.get("device") == "cpu"
        shown = [value for value in self.params.values() if not (on_cpu and value == "plain")]
        return ", ".join(NAMES.get(value, str(value)) for value in shown)

    @property
    def title(self) -> str:
        return next((row.title for row in self.rows.values()), self.benchmark)

    @property
    def commit(self) -> str | None:
        return next((row.commit for row in self.rows.values()), None)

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
        """A row of a table, between where and at which commit it was measured."""
        return {"Machine": self.system, **fields, "Commit": self.source}


def _outcomes(frame: pd.DataFrame) -> dict[tuple[str, str], dict[str, Outcome]]:
    """By benchmark and system, and then by cell."""
    outcomes: dict[tuple[str, str], dict[str, Outcome]] = defaultdict(dict)
    for row in frame.itertuples():
        by_cell = outcomes[row.benchmark, row.system]
        if row.cell not in by_cell:
            by_cell[row.cell] = Outcome(row.system, row.benchmark, row.params)
        by_cell[row.cell].rows[row.series] = row
    return outcomes


def _units(frame: pd.DataFrame, *joined: str) -> pd.Series:
    """Numbers what must come from one commit: on one system, a cell or a curve, with its
    neighbours along the `joined` axes."""
    units = {}
    for row in frame.drop_duplicates("cell").itertuples():
        along = (*CURVE_AXES.get(row.benchmark, ()), *joined)
        units[row.cell] = f"{row.benchmark} {[v for k, v in row.params.items() if k not in along]}"
    return frame.groupby([frame["system"], frame["cell"].map(units)]).ngroup()


def _newest(frame: pd.DataFrame, units: pd.Series) -> pd.DataFrame:
    """Each unit's rows from the newest commit that did more than skip it."""
    commit_order = frame.groupby(["date", "commit"]).ngroup()
    rank = commit_order + len(frame) * (frame["status"] != "skipped")
    return frame[commit_order == rank.groupby(units).transform("max") % len(frame)]


class Latest:
    def __init__(self, frame: pd.DataFrame, first: Sequence[str | None] = ()) -> None:
        """A system goes by its machine's name, and by its setup's if the machine has several.

        Those of the machines `first` lead, and then those with the newest commits.
        """
        several = frame.groupby("machine")["setup"].transform("nunique") > 1
        frame = frame.assign(
            system=frame["machine"].mask(several, frame["machine"] + ", " + frame["setup"])
        )
        self._frame = frame
        recency = frame.groupby("system")["date"].max().sort_values(ascending=False, kind="stable")
        self.systems: list[str] = list(recency.index)
        self.benchmarks = sorted(frame["benchmark"].unique())
        named = frame.drop_duplicates("system")
        self.machine_of = dict(zip(named["system"], named["machine"], strict=True))
        self.setup_of = dict(zip(named["system"], named["setup"], strict=True))
        place = {machine: i for i, machine in enumerate(dict.fromkeys(first))}
        self.systems.sort(key=lambda system: place.get(self.machine_of[system], len(place)))
        self._last_measured = frame.groupby("system")["measured_at"].max()
        self._outcomes = _outcomes(_newest(frame, _units(frame)))

    @cached_property
    def on_both_devices(self) -> "Latest":
        """For speedups: the newest commit that timed the same work on the CPU and on the GPU."""
        frame = self._frame
        with_card = frame.loc[(frame["device"] == "gpu") & frame["value"].notna(), "system"]
        frame = frame[frame["system"].isin(with_card) & frame["value"].notna()]
        units = _units(frame, "device", "launch")
        both = frame.groupby([units, frame["commit"]])["device"].transform("nunique") == 2
        view = copy(self)
        view._outcomes = _outcomes(_newest(frame[both], units[both]))
        return view

    def all(self, benchmark: str, system: str | None = None, **params: Any) -> list[Outcome]:
        return [
            outcome
            for name in (self.systems if system is None else [system])
            for outcome in self._outcomes[benchmark, name].values()
            if params.items() <= outcome.params.items()
        ]

    def measured(self, benchmark: str, system: str | None = None, **params: Any) -> list[Outcome]:
        return [outcome for outcome in self.all(benchmark, system, **params) if outcome.measured]

    def of(self, system: str) -> list[Outcome]:
        return [outcome for name in self.benchmarks for outcome in self.all(name, system)]

    def facts(self, system: str) -> dict[str, Any]:
        """What it loaded. The tables' facts come last, as some benchmarks set their own threads."""
        facts: dict[str, Any] = {}
        for outcome in sorted(self.of(system), key=lambda found: found.benchmark == "paper.Epoch"):
            if outcome.measured:
                facts |= outcome.notes.get("facts", {})
        return facts

    def date(self, *systems: str) -> str:
        """The day on which they last measured, if that is known."""
        last = self._last_measured[list(systems)].max()
        return "" if pd.isna(last) else f"{last:%Y-%m-%d}"

    def one(self, benchmark: str, system: str, **params: Any) -> Outcome:
        """An empty outcome if there is none."""
        found = self.all(benchmark, system, **params)
        return found[0] if found else Outcome(system, benchmark, params)

    def pair(self, benchmark: str, system: str, **params: Any) -> list[Outcome]:
        """The CPU's and the GPU's. Only those of `on_both_devices` make a speedup."""
        return [self.one(benchmark, system, device=device, **params) for device in ("cpu", "gpu")]

    def paper_epochs(self, system: str, network: str, precision: str = "float64") -> list[Outcome]:
        """The CPU's and the GPU's. The paper launched from C, which a graph is closest to."""
        as_in_paper = {"network": network, "precision": precision, "update": "decoder"}
        cpu, plain = self.pair("paper.Epoch", system, launch="plain", **as_in_paper)
        graph = self.one("paper.Epoch", system, device="gpu", launch="graph", **as_in_paper)
        return [cpu, plain if not graph.rows or (plain.measured and not graph.measured) else graph]
