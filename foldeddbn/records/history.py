"""Reads results, all of them or only those that are not yet history."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..files import reading
from .asv_json import read_result

Stored = dict[str, Any]


def read_all(paths: list[Path]) -> Iterator[tuple[Path, Stored]]:
    return ((path, read_result(path)) for path in paths)


def _coverage(result: Stored) -> dict[str, set[tuple[Any, ...]]]:
    """For each benchmark, the cells that each series tried, and those that gave a value."""
    covered: dict[str, set[tuple[Any, ...]]] = {}
    for name, row in result["results"].items():
        shape = hash((name, row.get("version"), *map(tuple, row["params"])))
        cells = covered.setdefault(name.rpartition(".")[0], set())
        values = row["result"] or [None]
        tried = [i for i, value in enumerate(values) if value is None or not math.isnan(value)]
        cells |= {(shape, i, False) for i in tried}
        cells |= {(shape, i, True) for i in tried if values[i] is not None}
    return covered


def read_unless_superseded(paths: list[Path]) -> Iterator[tuple[Path, Stored]]:
    """Leaves out a commit's benchmark if a newer one of the same setup did all that it did."""
    setups: dict[tuple[Path, str], list[Path]] = {}
    for path in paths:
        setups.setdefault((path.parent, path.name.partition("-")[2]), []).append(path)
    for own in setups.values():
        found = []
        for path, result in read_all(own):
            with reading(path, "an asv result"):
                found.append(
                    (result["date"], result["commit_hash"], path, result, _coverage(result))
                )
        newer: list[dict[str, set[tuple[Any, ...]]]] = []
        for _, _, path, result, covered in sorted(found, key=lambda item: item[:2], reverse=True):
            old = {s for s in covered if any(s in n and covered[s] <= n[s] for n in newer)}
            if len(old) < len(covered):
                newer.append(covered)
                rows = result["results"].items()
                yield (
                    path,
                    result
                    | {"results": {n: r for n, r in rows if n.rpartition(".")[0] not in old}},
                )
