"""Read and write `benchmarks.json`, which says what each benchmark's stored numbers mean.

A benchmark stays listed after it leaves the suite, because its results remain. Where git tracks the
file, a list that differs from it is written to `benchmarks.local` instead.
"""

import re
from pathlib import Path
from typing import Any

from .asv_json import read_json, write_json
from .folders import holds_recorded

NAME, LOCAL = "benchmarks.json", "benchmarks.local"
# A benchmark's `tiers` has one of these letters for each cell, which says when that cell runs.
DEFAULT, OPT_IN, NEVER = "d", "o", "-"
Listed = dict[str, Any]  # It maps asv's name for each series to the series' definition.
# This is the definition of a series that is not listed.
UNKNOWN: dict[str, Any] = {"version": None, "params": [], "param_names": []}


def _read(path: Path) -> Listed:
    return read_json(path, "asv's list of benchmarks", 2)


def read(results: Path) -> Listed:
    listed = _read(results / NAME)
    return combined(_read(results / LOCAL), listed) if (results / LOCAL).exists() else listed


def read_if_any(results: Path) -> Listed:
    return read(results) if (results / NAME).exists() else {}


def write(results: Path, listed: Listed) -> None:
    if (results / NAME).exists() and holds_recorded(results) and _read(results / NAME) != listed:
        write_json(results / LOCAL, listed, 2)
    else:
        write_json(results / NAME, listed, 2)
        (results / LOCAL).unlink(missing_ok=True)


def age(definition: dict[str, Any]) -> tuple[int, int]:
    """Return a key by which later definitions sort last: the version, then the count of axes."""
    number = re.match(r"\d+", definition["version"] or "")
    return int(number[0]) if number else 0, len(definition["params"])


def combined(ours: Listed, theirs: Listed) -> Listed:
    """Join two lists, keeping the later definition of each series, or ours if neither is later."""
    later = {
        name: own for name, own in theirs.items() if name in ours and age(own) > age(ours[name])
    }
    return theirs | ours | later


def axis_names(definition: dict[str, Any], params: list[list[str]]) -> list[str]:
    """Name the axes of a stored result, for which asv stores only the values.

    Axes may have been added, removed or moved since it was stored, so each one takes the name of
    the axis in `definition` with which it shares the most values. An axis that matches none is
    numbered.
    """
    names = definition["param_names"]
    unclaimed = dict(zip(names, map(set, definition["params"]), strict=True))
    found = []
    for place, values in enumerate(params):
        in_place = names[place] if len(params) == len(names) else None
        fits = {
            name: (len(known.intersection(values)), name == in_place)
            for name, known in unclaimed.items()
        }
        best = max(fits, key=fits.__getitem__, default=None)
        if best and any(fits[best]):
            found.append(best)
            del unclaimed[best]
        else:
            found.append(f"axis_{place + 1}")
    return found


def is_current(definition: dict[str, Any], about: dict[str, Any]) -> bool:
    """Tell whether a stored series, described by `about`, has today's version and axes."""
    same_axes = axis_names(definition, about["params"]) == definition["param_names"]
    return same_axes and about["version"] == definition["version"]


def users_networks(results: Path) -> list[str]:
    """List the classes that `benchmarks/custom.py` has defined so far."""
    listed = read_if_any(results)
    return sorted({name.split(".")[1] for name in listed if name.startswith("custom.")})
