"""Merge the results from another machine into a results folder, a cell at a time.

What describes a result is written before the result, so a merge that is cut short leaves a
readable folder, and the same command finishes it.
"""

import filecmp
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from ..errors import UserError
from ..files import reading
from . import folders, identity, index, keeping, labels, locks, sidecar
from .asv_json import write_json
from .load import load_results
from .result import Result


def _results_in(source: Path, shown: Path) -> Path:
    """Return `source` itself, or the one results folder below it, preferring a full run's."""
    found = [path.parent for path in sorted(source.rglob(index.NAME))]
    found = [path for path in found if path.parent.name != "quick"] or found
    if source in found or len(found) == 1:
        return source if source in found else found[0]
    if not found:
        raise UserError(f"{shown} holds no results.")
    names = ", ".join(str(path.relative_to(source)) for path in found)
    raise UserError(f"{shown} holds several results folders ({names}): merge each one by itself.")


def _is_known(theirs: Path, results: Path) -> bool:
    """Tell whether `results` has this very file already, as another clone's often does."""
    ours = results / theirs.parent.name / theirs.name
    pairs = [(ours, theirs), (ours.with_suffix(sidecar.SUFFIX), theirs.with_suffix(sidecar.SUFFIX))]
    return all(a.exists() and b.exists() and filecmp.cmp(a, b, shallow=False) for a, b in pairs)


def _drop_estimates(result: Result) -> int:
    """Remove a quick run's entries from the result, and count those that had a value."""
    dropped = 0
    for series in result.every_series():
        for cell, entry in list(series.entries.items()):
            if keeping.is_estimate(entry.note):
                dropped += series.entries.pop(cell).has_value
    return dropped


def _describe(home: Path, theirs: Path) -> None:
    """Copy a machine's description and label to its folder `home`, if they are missing there."""
    if not (home / "machine.json").exists():
        write_json(home / "machine.json", identity.read_machine(theirs) | {"machine": home.name}, 1)
    if not labels.chosen(home) and (label := labels.chosen(theirs)):
        labels.choose(home, label)


def _merge_folder(source: Path, results: Path, name: str | None) -> Counter[str]:
    paths = folders.result_paths(source)
    known = {path for path in paths if _is_known(path, results)}
    new = [path for path in paths if path not in known]
    homes = {path.parent: results / identity.as_folder(name or path.parent.name) for path in new}
    if name is not None and len(homes) > 1:
        names = ", ".join(folder.name for folder in homes)
        raise UserError(f"--as can rename only one machine, and these results have {names}.")
    for folder, home in homes.items():
        remedy = "merge it under another name, with --as NAME."
        hardware = (*identity.HARDWARE, "ram")
        identity.require_same_hardware(home, identity.read_machine(folder), remedy, hardware)
    counts = Counter[str]()
    incoming = {}
    for path in paths:
        theirs = Result.read(path)
        estimates = _drop_estimates(theirs)
        counts["estimates"] += estimates
        # A result that had only estimates is a quick run's, whose skips stay out too.
        if not estimates or any(series.has_value for series in theirs.every_series()):
            incoming[path] = theirs
    listed = index.combined(index.read_if_any(results), index.read(source))
    if incoming:
        index.write(results, listed)
    for path, theirs in incoming.items():
        home = results / path.parent.name if path in known else homes[path.parent]
        _describe(home, path.parent)
        if path not in known:
            theirs.header["params"]["machine"] = home.name
            ours = home / path.name
            stored = Result.read(ours) if ours.exists() else Result(theirs.header)
            outcome = keeping.add(stored, theirs, listed, newer=False)
            counts.update(outcome)
            if outcome["added"]:
                stored.write(ours)
    return counts


def merge(source: Path, results: Path, name: str | None = None) -> Counter[str]:
    """Merge `source`, which is a folder or a .zip, into `results`.

    `name` files the machine under another name. Return the counts of entries that were "added" and
    "refused", and of the "estimates" that were left out.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = source
        if not source.is_dir():
            folder = Path(scratch)
            with reading(source, "a .zip of results"):
                shutil.unpack_archive(source, folder, "zip")
        found = _results_in(folder, source)
        frame = load_results(found)  # This refuses damaged files before anything is written.
        cards = {*frame["gpu"], *(described.get("gpu") for described in frame["hardware"])}
        if any("stand-in" in str(card) for card in cards):
            raise UserError("These times are from the tests' stand-in for a GPU.")
        with locks.writing(results):
            return _merge_folder(found, results, name)
