"""The one rule for keeping a value. Runs and merges both go through it."""

from collections import Counter
from collections.abc import Container
from typing import Any

from asv_runner.statistics import compute_stats

from .result import Entry, Params, Result, Series


def is_disturbed(note: dict[str, Any]) -> bool:
    """Whether other work spoiled enough samples to reach the median."""
    return bool(2 * note.get("disturbed", 0) >= note.get("taken", 1))


def grade(entry: Entry) -> tuple[int, ...]:
    """Nothing replaces an entry of a higher grade."""
    if not entry.has_value:
        return (2 if entry.failed else 1 if entry.note else 0,)  # 1 is a skip, and 0 never ran
    note = entry.note
    flaws = (  # the worst first
        note.get("status") == "estimate",
        note.get("dirty"),
        note.get("data") == "stand-in",
        note.get("facts", {}).get("graph_fault"),
        is_disturbed(note),
    )
    return (3, *(not flaw for flaw in flaws))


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


def add(
    stored: Result, new: Result, newer: bool, pool: Container[tuple[str, Params]] = ()
) -> Counter[str]:
    """Put `new` into `stored`. Between equals a `newer` entry wins, or joins the old if in `pool`.

    Counts the entries "added", and the values or failures "refused" for a stored value.
    """
    counts = Counter[str]()
    for name, series in new.series.items():
        own = stored.series.get(name)
        if own is None or own.about["version"] != series.about["version"]:
            if own and not newer:  # asv's file has one place for both versions
                counts["refused"] += sum(entry.has_value for entry in series.entries.values())
                continue
            own = stored.series[name] = Series(series.about, {})
        axes = zip(series.about["params"], own.about["params"], strict=True)
        params = [list(dict.fromkeys(theirs + ours)) for theirs, ours in axes]
        own.about = (series.about if newer else own.about) | {"params": params}
        for cell, entry in series.entries.items():
            old = own.entries.get(cell, Entry())
            equal = grade(entry) == grade(old)
            if grade(entry) > grade(old) or (equal and newer and grade(entry) > (0,)):
                pooled = equal and (name, cell) in pool and entry.columns.get("samples")
                own.entries[cell] = _pooled(old, entry) if pooled else entry
                counts["added"] += 1
            elif old.has_value and (entry.has_value or entry.failed):
                counts["refused"] += 1
    return counts
