"""Brings results from another machine home, a cell at a time. What is here is never replaced."""

import json
import math
import shutil
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

from ..files import reading, replacing
from ..report import load_results
from . import sidecar


def _write(path: Path, content: Any, **style: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, **style))


def _is_value(cell: float | None) -> bool:
    return cell is not None and not math.isnan(cell)


def _merge_result(theirs: Path, ours: Path) -> int:
    """Returns how many of their values were left out because we have one."""
    new = json.loads(theirs.read_bytes())
    result = json.loads(ours.read_bytes()) if ours.exists() else new | {"results": {}}
    columns, notes, clashes = new["result_columns"], sidecar.read(theirs), 0
    per_cell = [c for c in columns if c in ("result", "samples") or c.startswith("stats_")]
    for name, row in new["results"].items():
        other = dict(zip(columns, row, strict=False))
        own = dict(zip(columns, result["results"].setdefault(name, row), strict=False))
        if result["results"][name] is row:
            continue
        cells = list(product(*other["params"]))
        alike = (own["params"], own["version"]) == (other["params"], other["version"])
        for i, value in enumerate(other["result"] or [None] * len(cells)):
            if not alike or _is_value((own["result"] or [None] * len(cells))[i]):
                clashes += _is_value(value)
                notes.pop(sidecar.key(name.rpartition(".")[0], cells[i]), None)
            elif value is None or _is_value(value):
                for column in per_cell:
                    own[column] = own.get(column) or [None] * len(cells)
                    own[column][i] = other[column][i] if other.get(column) else None
        result["results"][name] = [own.get(column) for column in columns]
    sidecar.update(ours, notes)
    _write(ours, result)
    return clashes


def merge(source: Path, results: Path) -> int:
    """`source` is a results folder or a .zip of one. Returns the number of values left out."""
    if not source.is_dir():
        with tempfile.TemporaryDirectory() as folder:
            with reading(source, "a .zip of results"):
                shutil.unpack_archive(source, folder, "zip")
            return merge(Path(folder), results)
    load_results(source)  # refuses damaged or foreign files before anything is written
    results.mkdir(parents=True, exist_ok=True)
    index, listed = (
        results / "benchmarks.json",
        json.loads((source / "benchmarks.json").read_bytes()),
    )
    ours = json.loads(index.read_bytes()) if index.exists() else {}
    _write(index, listed | ours, indent=4, sort_keys=True)
    clashes = 0
    for path in sorted(source.glob("*/*.json")):
        target = results / path.relative_to(source)
        target.parent.mkdir(exist_ok=True)
        if path.name != "machine.json":
            clashes += _merge_result(path, target)
        elif not target.exists():
            shutil.copyfile(path, target)
    return clashes
