"""Brings results from another machine home, a cell at a time."""

import filecmp
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from ..errors import UserError
from ..files import reading
from . import identity, index, keeping, locks
from .asv_json import write_json
from .load import load_results
from .result import Result


def _results_in(source: Path, shown: Path) -> Path:
    """`source` itself, or the one results folder below it, less that of a quick run."""
    found = [path.parent for path in sorted(source.rglob(index.NAME))]
    found = [path for path in found if path.parent.name != "quick"] or found
    if source in found or len(found) == 1:
        return source if source in found else found[0]
    names = ", ".join(str(path.relative_to(source)) for path in found)
    raise UserError(f"{shown} holds " + (f"{names}: merge each." if found else "no results."))


def _unknown_results(folder: Path, results: Path) -> list[Path]:
    """A clone's results include those that it was cloned with."""
    return [
        path
        for path in sorted(folder.glob("*.json"))
        if path.name != "machine.json"
        and not ((ours := results / folder.name / path.name).exists() and filecmp.cmp(path, ours))
    ]


def _merge_result(theirs: Path, ours: Path) -> Counter[str]:
    new = Result.read(theirs)
    new.header["params"]["machine"] = ours.parent.name
    counts = Counter[str]()
    for series in new.series.values():
        for cell, entry in list(series.entries.items()):
            if entry.note.get("status") == "estimate":
                counts["estimates"] += series.entries.pop(cell).has_value
    entries = [entry for series in new.series.values() for entry in series.entries.values()]
    if not counts or any(entry.has_value for entry in entries):  # a quick run's skips stay out too
        stored = Result.read(ours) if ours.exists() else Result(new.header)
        counts.update(keeping.add(stored, new, newer=False))
        if counts["added"]:
            stored.write(ours)
    return counts


def _merge_folder(source: Path, results: Path, name: str | None) -> Counter[str]:
    folders = [path.parent for path in sorted(source.glob("*/machine.json"))]
    new = {folder: paths for folder in folders if (paths := _unknown_results(folder, results))}
    if name is not None and len(new) > 1:
        raise UserError(f"--as names one machine, and these are {', '.join(f.name for f in new)}.")
    homes = {folder: results / identity.as_folder(name or folder.name) for folder in new}
    for folder, home in homes.items():
        remedy = "merge it under another name, with --as NAME."
        hardware = (*identity.HARDWARE, "ram")
        identity.require_same_hardware(home, identity.read_machine(folder), remedy, hardware)
    counts = Counter[str]()
    for folder, home in homes.items():
        for path in new[folder]:
            counts.update(_merge_result(path, home / path.name))
        if home.exists() and not (home / "machine.json").exists():
            described = identity.read_machine(folder) | {"machine": home.name}
            write_json(home / "machine.json", described, 1)
    listed = index.read_if_any(results)
    if counts["added"]:
        write_json(results / index.NAME, index.read(source) | listed, 2)
    return counts


def merge(source: Path, results: Path, name: str | None = None) -> Counter[str]:
    """`source` is a folder or a .zip. Counts "added" and "refused" entries, and "estimates"."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = source
        if not source.is_dir():
            folder = Path(scratch)
            with reading(source, "a .zip of results"):
                shutil.unpack_archive(source, folder, "zip")
        found = _results_in(folder, source)
        frame = load_results(found)  # refuses damaged files before anything is written
        if frame["gpu"].astype(str).str.contains("stand-in").any():
            raise UserError("These times are from the tests' stand-in for a GPU.")
        with locks.writing(results):
            return _merge_folder(found, results, name)
