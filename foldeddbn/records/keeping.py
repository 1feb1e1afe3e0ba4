"""Which of two values is kept. Runs, merges and the report all go by this order of flaws."""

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
    """Whether other work spoiled enough samples to reach the median."""
    return bool(2 * note.get("disturbed", 0) >= note.get("taken", 1))


def flaws(note: Note) -> dict[str, bool]:
    """Whether a value with this note has each flaw, the worst first. A clean value has none."""
    return {
        "estimate": is_estimate(note),
        "uncommitted changes": bool(note.get("dirty")),
        "stand-in data": note.get("data") == "stand-in",
        "notes lost": "status" not in note,
        "plain launches": bool(note.get("facts", {}).get("graph_fault")),
        "disturbed": is_disturbed(note),
    }


def soundness(note: Note) -> tuple[bool, ...]:
    """A sounder value compares as greater."""
    return tuple(not flawed for flawed in flaws(note).values())


def was_tried(note: Note) -> bool:
    """A cell that the deadline put off has a note, but was not tried."""
    return bool(note.get("status") and not note.get("late"))


def grade(entry: Entry) -> tuple[int, ...]:
    """Nothing replaces an entry of a higher grade. A skip and a failure have the same."""
    if entry.has_value:
        return (3, *soundness(entry.note))
    if entry.failed or was_tried(entry.note):
        return (2,)
    return (1,) if entry.note else (0,)


def _pooled(old: Entry, new: Entry) -> Entry:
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
    """The stored series with the same name, version and axes. It is added if there is none."""

    def meaning(own: Series) -> tuple[Any, ...]:
        return own.name, own.about["version"], index.axis_names(definition, own.about["params"])

    for own in stored.every_series():
        if own.name == series.name and meaning(own) == meaning(series):
            return own
    stored.others.append(Series(series.name, series.about, {}))
    return stored.others[-1]


def _show_to_asv(stored: Result, name: str, definition: dict[str, Any]) -> None:
    """asv's file gets the current version of a series, unless only another one has values."""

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
    """Put `new` into `stored`. Between equals a `newer` entry wins, or joins the old if in `pool`.

    Different versions of a benchmark never meet: both are kept. The result counts the entries
    that were "added", and the values and failures that were "refused" for a stored value.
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
