"""A result is asv's file and its sidecar together, with an entry for each series and cell."""

import hashlib
import json
import math
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from ..files import reading, replacing
from . import sidecar
from .asv_json import read_result

Params = tuple[str, ...]  # asv stores a cell as the reprs of its values.
STAMP = "sidecar"  # asv's file holds its sidecar's stamp under this key.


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
    """A series is one version of one of a benchmark's numbers, such as an epoch's FP."""

    name: str  # This is asv's name, such as "paper.Epoch.track_fp".
    about: dict[str, Any]  # These columns, such as the version, are the same for all cells.
    entries: dict[Params, Entry]  # A cell that never ran has no entry.

    @property
    def has_value(self) -> bool:
        return any(entry.has_value for entry in self.entries.values())


def _by_cell(column: str) -> bool:
    return column.startswith(("result", "samples", "stats_"))


def _suite(name: str) -> str:
    return name.rpartition(".")[0]


@cache
def _keys(name: str, *axes: Params) -> list[tuple[Params, str, str]]:
    """List each cell with two keys: of this series' own note, and of the one all series share."""
    return [
        (cell, sidecar.key(name, cell), sidecar.key(_suite(name), cell)) for cell in product(*axes)
    ]


def _from_row(name: str, row: dict[str, Any], notes: dict[str, sidecar.Note]) -> Series:
    about = {"version": None} | {column: row[column] for column in row if not _by_cell(column)}
    by_cell = [column for column in row if _by_cell(column)]
    entries = {}
    for i, (cell, own, shared) in enumerate(_keys(name, *map(tuple, row["params"]))):
        note = notes.get(own, notes.get(shared, {}))
        value = row["result"] and row["result"][i]
        if note or value is None or not math.isnan(value):
            entries[cell] = Entry({c: row[c] and row[c][i] for c in by_cell}, note)
    return Series(name, about, entries)


def _from_sidecar(other: dict[str, Any]) -> Series:
    entries = {tuple(cell): Entry(columns, note) for cell, columns, note in other["entries"]}
    return Series(other["name"], other["about"], entries)


def _for_sidecar(series: Series) -> dict[str, Any]:
    entries = [(cell, entry.columns, entry.note) for cell, entry in series.entries.items()]
    return {"name": series.name, "about": series.about, "entries": entries}


@dataclass
class Result:
    """asv's file has room for one version of each series, and the sidecar holds the `others`."""

    header: dict[str, Any]
    series: dict[str, Series] = field(default_factory=dict)
    others: list[Series] = field(default_factory=list)

    @staticmethod
    def read(path: Path, notes: dict[str, sidecar.Note] | None = None) -> "Result":
        """Read a result. Its notes come from its sidecar, unless `notes` is given."""
        header = read_result(path)
        beside = sidecar.read(path, header.pop(STAMP, None))
        notes = beside.notes if notes is None else notes
        with reading(path, "an asv result"):
            rows = header.pop("results")
            series = {name: _from_row(name, row, notes) for name, row in rows.items()}
            return Result(header, series, list(map(_from_sidecar, beside.others)))

    def every_series(self) -> list[Series]:
        return [*self.series.values(), *self.others]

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
                shared = notes.setdefault(sidecar.key(_suite(name), cell), entry.note)
                if entry.note != shared:
                    notes[sidecar.key(name, cell)] = entry.note
        return notes

    def write(self, path: Path) -> None:
        """Write both files. If this is cut short, the result on disk still finds its sidecar."""
        rows = {name: self._row(series) for name, series in self.series.items()}
        content = self.header | {"results": rows, "version": 2}
        notes = self._notes()
        others = list(map(_for_sidecar, self.others))
        stamp = hashlib.sha256(json.dumps([content, notes, others]).encode()).hexdigest()[:16]
        beside, replaced = map(path.with_suffix, (sidecar.SUFFIX, sidecar.REPLACED))
        in_use = path.exists() and sidecar.read(path, read_result(path).get(STAMP)).path
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft, replacing(beside) as draft_beside:
            draft.write_text(json.dumps(content | {STAMP: stamp}))
            draft_beside.write_text(sidecar.as_text(notes, others, stamp))
            if in_use == beside:
                beside.replace(replaced)
        replaced.unlink(missing_ok=True)
