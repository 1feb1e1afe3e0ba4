"""Decide which of two values is kept. Runs, merges and the report all rank flaws this way."""

from collections import Counter
from collections.abc import Container
from typing import Any

from asv_runner.statistics import compute_stats

from . import index
from .result import Entry, Params, Result, Series
from .sidecar import Note


def is_estimate(note: Note) -> bool:
    return note.get("status") == "estimate"


def is_disturbed(note: Note) -> bool:
    """Tell whether other work spoiled half of the samples or more, and so may move the median."""
    return bool(2 * note.get("disturbed", 0) >= note.get("taken", 1))


def flaws(note: Note) -> dict[str, bool]:
    """Say which flaws a value with this note has, from the worst to the mildest."""
    return {
        "estimate": is_estimate(note),
        "uncommitted changes": bool(note.get("dirty")),
        "stand-in data": note.get("data") == "stand-in",
        "notes lost": "status" not in note,
        "plain launches": bool(note.get("facts", {}).get("graph_fault")),
        "disturbed": is_disturbed(note),
    }


def soundness(note: Note) -> tuple[bool, ...]:
    """Return a key by which a value with milder flaws compares as greater."""
    return tuple(not flawed for flawed in flaws(note).values())


def was_tried(note: Note) -> bool:
    """Tell whether the cell was attempted. One that the deadline put off has a note too."""
    return bool(note.get("status") and not note.get("late"))


def grade(entry: Entry) -> tuple[int, ...]:
    """Rank an entry, so that nothing replaces one of a higher grade.

    A value ranks above a failure or a skip, which rank alike. Those rank above a cell that the
    deadline put off, and a cell that never ran comes last.
    """
    if entry.has_value:
        return (3, *soundness(entry.note))
    if entry.failed or was_tried(entry.note):
        return (2,)
    return (1,) if entry.note else (0,)


def _pooled(old: Entry, new: Entry) -> Entry:
    """Join the samples of two entries, and compute their statistics again."""
    samples = (old.columns.get("samples") or []) + new.columns["samples"]
    median, stats = compute_stats(samples, 1)
    columns = {f"stats_{name}": value for name, value in stats.items()}
    counts = {
        name: old.note.get(name, 0) + new.note[name]
        for name in ("taken", "retakes", "disturbed")
        if name in new.note
    }
    return Entry(columns | {"result": median, "samples": samples}, new.note | counts)


def _counterpart(stored: Result, series: Series, definition: dict[str, Any]) -> Series:
    """Return the stored series with the same name, version and axes, adding it if need be."""

    def meaning(own: Series) -> tuple[Any, ...]:
        return own.name, own.about["version"], index.axis_names(definition, own.about["params"])

    for own in stored.every_series():
        if own.name == series.name and meaning(own) == meaning(series):
            return own
    stored.others.append(Series(series.name, series.about, {}))
    return stored.others[-1]


def _show_to_asv(stored: Result, name: str, definition: dict[str, Any]) -> None:
    """Put a series' current version in asv's file, unless only another version has values."""

    def claim(own: Series) -> tuple[Any, ...]:
        return own.has_value, index.is_current(definition, own.about), index.age(own.about)

    versions = [own for own in stored.every_series() if own.name == name]
    stored.series[name] = max(versions, key=claim)
    stored.others = [own for own in stored.others if own.name != name]
    stored.others += [own for own in versions if own.entries and own is not stored.series[name]]


def add(
    stored: Result, new: Result, listed: index.Listed, newer: bool,
    pool: Container[tuple[str, Params]] = (),
) -> Counter[str]:  # fmt: skip
    """Put the entries of `new` into `stored`, wherever they have a higher grade.

    If `newer` is true, an entry also replaces one of the same grade, or joins its samples if the
    cell is in `pool`. Different versions of a benchmark are never weighed against each other, so
    both are kept.

    Return the count of entries that were "added", and of values and failures that were "refused" in
    favour of a stored value.
    """
    counts = Counter[str]()
    for series in new.every_series():
        definition = listed.get(series.name, index.UNKNOWN)
        own = _counterpart(stored, series, definition)
        axes = zip(series.about["params"], own.about["params"], strict=True)
        params = [list(dict.fromkeys(theirs + ours)) for theirs, ours in axes]
        own.about = (series.about if newer else own.about) | {"params": params}
        for cell, entry in series.entries.items():
            old = own.entries.get(cell, Entry())
            equal = grade(entry) == grade(old)
            if grade(entry) > grade(old) or (equal and newer and grade(entry) > (0,)):
                pooled = equal and (series.name, cell) in pool and entry.columns.get("samples")
                own.entries[cell] = _pooled(old, entry) if pooled else entry
                counts["added"] += 1
            elif old.has_value and (entry.has_value or entry.failed):
                counts["refused"] += 1
        _show_to_asv(stored, series.name, definition)
    return counts
