"""Reduce a long history to what the report shows: one commit's values for each curve or cell.

A system is one machine in one setup. Nothing here joins the values of two systems.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import pandas as pd

from ..data.published import epoch_as_in_paper
from . import choosing, names, wording
from .section import Field, TableRow
from .wording import NAMES, Row, has_value

Query = tuple[str, dict[str, Any]]  # A query has a benchmark, and values on some of its axes.


@dataclass(eq=False)
class System:
    name: str
    label: str  # This is the name without the words that tell it from other systems.
    machine: str
    setup: str
    own: bool  # It is False for the project's results.
    facts: names.Facts
    first_measured: pd.Timestamp
    last_measured: pd.Timestamp
    leads: bool = False  # The report's sentences are about this one, where it has the data.

    @property
    def in_a_sentence(self) -> str:
        if self.leads:
            return "your machine" if self.own else "the project's machine"
        return self.named_in_a_sentence

    @property
    def named_in_a_sentence(self) -> str:
        """Return a phrase such as "the project's AMD EPYC (Zen 5) with 1 thread"."""
        label = self.label if self.own else f"the project's {self.label}"
        traits = self.name[len(label) :].split(", ")[1:]
        joint = " and " if " with " in label else " with "
        return label + joint + wording.listed(traits) if traits else label

    def device(self, kind: str) -> str:
        """Name its "cpu" or its "gpu" for use in a sentence."""
        if self.leads:
            return f"your {NAMES[kind]}" if self.own else f"the project's {NAMES[kind]}"
        if "gpu" in self.facts:
            return f"the {NAMES[kind]} of {self.in_a_sentence}"
        return self.in_a_sentence

    def row(self, fields: TableRow, rows: Sequence[Row] = ()) -> TableRow:
        """Make a table's row about `rows`. Only the CSV file shows the last three columns."""
        commits = " ".join(sorted({row.commit[:8] for row in rows if row.status != "skipped"}))
        source = {"Commit": commits, "setup": self.setup, "label": self.name}
        remarks = ", ".join(wording.remarks(rows))
        return {"Machine": Field(self.name, self.machine), **fields, "Remarks": remarks, **source}


@dataclass
class Outcome:
    """An outcome is what was recorded for one cell, with a row for each of its series."""

    system: System
    benchmark: str
    params: dict[str, Any]
    rows: dict[str, Row] = field(default_factory=dict)

    @cached_property
    def measured(self) -> bool:
        return any(map(has_value, self.rows.values()))

    @property
    def failed(self) -> bool:
        return any(row.status == "failed" for row in self.rows.values())

    @cached_property
    def notes(self) -> dict[str, Any]:
        return dict(max(self.rows.values(), key=has_value).notes) if self.rows else {}

    @property
    def setting(self) -> str:
        """Describe the cell in words. The CPU's plain mode is the usual one, and is left out."""
        on_cpu = self.params.get("device") == "cpu"
        return ", ".join(
            f"{axis} = {value}" if isinstance(value, int) else NAMES.get(value, str(value))
            for axis, value in self.params.items()
            if not (on_cpu and value == "plain")
        )

    @property
    def title(self) -> str:
        return next((row.title for row in self.rows.values()), self.benchmark)

    @property
    def commit(self) -> str | None:
        return next((row.commit for row in self.rows.values()), None)

    @property
    def remarks(self) -> list[str]:
        return wording.remarks(self.rows.values())

    @property
    def hardware(self) -> str:
        device = self.params.get("device", "cpu")
        return str(self.notes.get("facts", {}).get(device, device.upper()))

    def value(self, series: str) -> float:
        return float(self.rows[series].value) if has_value(self.rows.get(series)) else math.nan

    def shown(self, series: str, per: float = 1) -> Field:
        return wording.measured(self.rows.get(series), per)

    def row(self, fields: TableRow) -> TableRow:
        return self.system.row(fields, list(self.rows.values()))


def _outcomes(system: System, rows: Iterable[Row]) -> list[Outcome]:
    by_cell: dict[str, Outcome] = {}
    for row in rows:
        outcome = by_cell.setdefault(row.cell, Outcome(system, row.benchmark, row.params))
        outcome.rows[row.series] = row
    return list(by_cell.values())


def _matches(query: Query, row: Row) -> bool:
    return bool(row.benchmark == query[0] and query[1].items() <= row.params.items())


class Latest:
    """This holds the outcomes that the report shows, for each system in a frame of results."""

    def __init__(self, frame: pd.DataFrame, first: Sequence[str | None] = ()) -> None:
        """Choose the outcomes, and put the systems in order.

        The machines in `first` lead. The user's systems follow, with the last measured first. The
        project's come last, with those that timed a GPU first, and then by how much they measured.
        """
        self.benchmarks = sorted(frame["benchmark"].unique())
        commits = frame.drop_duplicates("commit").sort_values(["date", "commit"])["commit"]
        self._age = {commit[:8]: age for age, commit in enumerate(commits[::-1])}
        self._history: dict[System, dict[str, list[Row]]] = {}  # The inner key is a cell.
        self._shown: dict[tuple[System, str], list[Outcome]] = defaultdict(list)
        # These are newer than the outcomes that are shown, but partial or flawed.
        self.passed_over: list[Outcome] = []
        groups = frame.groupby(names.names(frame))
        self.systems = [self._add(str(name), rows) for name, rows in groups]
        place = {machine: i for i, machine in enumerate(dict.fromkeys(first))}

        def order(system: System) -> tuple[Any, ...]:
            current = [
                outcome
                for outcome in self.of(system)
                if outcome.measured and "earlier version" not in outcome.remarks
            ]
            chosen = place.get(system.machine, len(place))
            if system.own:
                return chosen, 0, -system.last_measured.timestamp()
            has_gpu = any(outcome.params.get("device") == "gpu" for outcome in current)
            return chosen, 1 if has_gpu else 2, -len(current)

        self.systems.sort(key=order)
        for system in self.systems[:1]:
            system.leads = True

    def _add(self, name: str, frame: pd.DataFrame) -> System:
        label, machine, setup, own = frame[["label", *names.SYSTEM]].iloc[0]
        moments = frame["measured_at"].fillna(frame["date"])
        first, last = moments.min(), moments.max()
        facts = names.facts_of(frame)
        system = System(name, label, machine, setup, bool(own), facts, first, last)
        self._history[system] = defaultdict(list)
        rows = list(frame.astype(object).itertuples())  # Typed columns are slower to iterate.
        for row in rows:
            self._history[system][row.cell].append(row)
        for attempts in choosing.histories(rows):
            shown, newest = choosing.shown(attempts), choosing.last_tried(attempts)
            self._shown[system, shown[0].benchmark] += _outcomes(system, shown)
            if newest is not shown and not newest[0].superseded:
                ran = [row for row in newest if row.status != "skipped"]
                self.passed_over += _outcomes(system, ran)
        return system

    def older(self, commits: Iterable[str | None]) -> list[bool]:
        """Tell for each row of a table or chart whether another row has a newer commit."""
        ages = [self._age[commit[:8]] if commit else None for commit in commits]
        newest = min((age for age in ages if age is not None), default=0)
        return [age is not None and age > newest for age in ages]

    def marked(self, texts: Iterable[str], commits: Iterable[str | None]) -> list[str]:
        """Add a remark to each label, or list of remarks, that has an `older` commit."""
        return [
            ", ".join(filter(None, [text, wording.OLDER * older]))
            for text, older in zip(texts, self.older(commits), strict=True)
        ]

    def all(self, benchmark: str, system: System | None = None, **params: Any) -> list[Outcome]:
        return [
            outcome
            for own in (self.systems if system is None else [system])
            for outcome in self._shown[own, benchmark]
            if params.items() <= outcome.params.items()
        ]

    def measured(
        self, benchmark: str, system: System | None = None, **params: Any
    ) -> list[Outcome]:
        return [outcome for outcome in self.all(benchmark, system, **params) if outcome.measured]

    def of(self, system: System) -> list[Outcome]:
        return [outcome for name in self.benchmarks for outcome in self.all(name, system)]

    def one(self, benchmark: str, system: System, **params: Any) -> Outcome:
        """Return the first outcome that matches, or an empty one if none does."""
        found = self.all(benchmark, system, **params)
        return found[0] if found else Outcome(system, benchmark, params)

    def together(self, system: System, *queries: Query) -> list[list[Outcome]]:
        """Return each query's outcomes, from one commit that measured something for them all."""
        cells = self._history[system].values()
        found = [[row for rows in cells if _matches(q, rows[0]) for row in rows] for q in queries]
        rows = list(chain(*found)) if all(found) else []
        with_all = [
            attempt
            for attempt in choosing.attempts(rows)
            if all(any(has_value(r) and _matches(q, r) for r in attempt) for q in queries)
        ]
        chosen = list(filter(has_value, choosing.shown(with_all))) if with_all else []
        return [_outcomes(system, (r for r in chosen if _matches(q, r))) for q in queries]

    def pair(self, system: System, *queries: Query) -> list[Outcome]:
        """Return one outcome for each query, from one commit.

        If no commit measured them all, every outcome is empty.
        """
        found = zip(queries, self.together(system, *queries), strict=True)
        return [outcomes[0] if outcomes else Outcome(system, *query) for query, outcomes in found]

    def epoch_queries(self, system: System, network: str, precision: str) -> list[Query]:
        """Return the queries for a table's CPU row and GPU row.

        If the GPU has no time with graphs, its time with plain launches is used.
        """
        cpu, graph = (
            epoch_as_in_paper(network, device) | {"precision": precision}
            for device in ("cpu", "gpu")
        )
        plain = graph | {"launch": "plain"}
        has_graph, has_plain = (self.measured("paper.Epoch", system, **c) for c in (graph, plain))
        gpu = plain if has_plain and not has_graph else graph
        return [("paper.Epoch", cpu), ("paper.Epoch", gpu)]
