"""One result, asv's file and its sidecar together, as an entry for each series and cell."""

import json
import math
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from ..files import reading, replacing
from . import sidecar
from .asv_json import read_result

Params = tuple[str, ...]  # a cell, as the reprs that asv stores


@dataclass
class Entry:
    columns: dict[str, Any] = field(default_factory=lambda: {"result": math.nan})
    note: sidecar.Note = field(default_factory=dict)

    @property
    def failed(self) -> bool:
        return self.columns["result"] is None

    @property
    def has_value(self) -> bool:
        return not self.failed and not math.isnan(self.columns["result"])


@dataclass
class Series:
    about: dict[str, Any]  # asv's columns that hold one thing for all cells, such as the version
    entries: dict[Params, Entry]


def _by_cell(column: str) -> bool:
    return column.startswith(("result", "samples", "stats_"))


def _suite(name: str) -> str:
    return name.rpartition(".")[0]


@dataclass
class Result:
    header: dict[str, Any]
    series: dict[str, Series] = field(default_factory=dict)  # by asv's name

    @staticmethod
    def read(path: Path, notes: dict[str, sidecar.Note] | None = None) -> "Result":
        """By default with the notes of its sidecar."""
        notes = sidecar.read(path) if notes is None else notes
        result = Result(read_result(path))
        with reading(path, "an asv result"):
            for name, row in result.header.pop("results").items():
                entries = {}
                for i, cell in enumerate(product(*row["params"])):
                    columns = {c: row[c] and row[c][i] for c in row if _by_cell(c)}
                    shared = notes.get(sidecar.key(_suite(name), cell), {})
                    entries[cell] = Entry(columns, notes.get(sidecar.key(name, cell), shared))
                result.series[name] = Series({c: row[c] for c in row if not _by_cell(c)}, entries)
        return result

    def _row(self, series: Series) -> list[Any]:
        entries = [series.entries.get(cell, Entry()) for cell in product(*series.about["params"])]
        row = []
        for column in self.header["result_columns"]:
            values = [entry.columns.get(column) for entry in entries]
            filled = values if any(value is not None for value in values) else None
            row.append(filled if _by_cell(column) else series.about.get(column))
        return row

    def _notes(self) -> dict[str, sidecar.Note]:
        notes: dict[str, sidecar.Note] = {}
        for name, series in self.series.items():
            for cell, entry in series.entries.items():
                if entry.note or entry.failed or entry.has_value:
                    shared = notes.setdefault(sidecar.key(_suite(name), cell), entry.note)
                    if entry.note != shared:
                        notes[sidecar.key(name, cell)] = entry.note
        return notes

    def write(self, path: Path) -> None:
        """Neither file is replaced until both are whole."""
        rows = {name: self._row(series) for name, series in self.series.items()}
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft, replacing(path.with_suffix(sidecar.SUFFIX)) as notes:
            draft.write_text(json.dumps(self.header | {"results": rows, "version": 2}))
            notes.write_text(sidecar.as_text(self._notes()))
