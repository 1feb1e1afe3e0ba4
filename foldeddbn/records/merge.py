"""Brings results from another machine home, a cell at a time. What is here is never replaced."""

import math
import shutil
import tempfile
from itertools import product
from pathlib import Path

from ..errors import UserError
from ..files import reading
from . import index, sidecar
from .asv_json import read_result, write_json, write_result
from .load import load_results


def _is_value(stored: float | None) -> bool:
    return stored is not None and not math.isnan(stored)


def _merge_result(theirs: Path, ours: Path) -> int:
    """Returns how many of their values were left out because we have one."""
    new = read_result(theirs)
    result = read_result(ours) if ours.exists() else new | {"results": {}}
    notes = sidecar.read(theirs)
    by_cell = [c for c in new["result_columns"] if c.startswith(("result", "samples", "stats_"))]
    clashes = 0
    for name, other in new["results"].items():
        own = result["results"].setdefault(name, other)
        if own is other:
            continue
        cells = list(product(*other["params"]))
        alike = (own["params"], own["version"]) == (other["params"], other["version"])
        for i, value in enumerate(other["result"] or [None] * len(cells)):
            if not alike or _is_value((own["result"] or [None] * len(cells))[i]):
                clashes += _is_value(value)
                notes.pop(sidecar.key(name.rpartition(".")[0], cells[i]), None)
            elif value is None or _is_value(value):
                for column in by_cell:
                    own[column] = own.get(column) or [None] * len(cells)
                    own[column][i] = other[column][i] if other.get(column) else None
    sidecar.update(ours, notes)
    write_result(ours, result)
    return clashes


def merge(source: Path, results: Path) -> int:
    """`source` is a results folder or a .zip of one. Returns the number of values left out."""
    if not source.is_dir():
        with tempfile.TemporaryDirectory() as folder:
            with reading(source, "a .zip of results"):
                shutil.unpack_archive(source, folder, "zip")
            return merge(Path(folder), results)
    frame = load_results(source)  # refuses damaged or foreign files before anything is written
    if frame["gpu"].astype(str).str.contains("stand-in").any():
        raise UserError("These times are from the tests' stand-in for a GPU, and measure nothing.")
    results.mkdir(parents=True, exist_ok=True)
    ours = index.read(results) if (results / index.NAME).exists() else {}
    write_json(results / index.NAME, index.read(source) | ours, 2, indent=4, sort_keys=True)
    clashes = 0
    for path in sorted(source.glob("*/*.json")):
        target = results / path.relative_to(source)
        target.parent.mkdir(exist_ok=True)
        if path.name != "machine.json":
            clashes += _merge_result(path, target)
        elif not target.exists():
            shutil.copyfile(path, target)
    return clashes
