"""asv's files and their sidecars as one tidy DataFrame."""

import math
from ast import literal_eval
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import UserError
from ..files import reading
from . import identity, index, sidecar
from .history import Stored, read_all, read_unless_superseded
from .keeping import is_disturbed

NOISY = 0.05  # how far from the median either end of the interval may lie
AXES = ("n", "network", "device", "precision", "update", "launch")  # always columns
COLUMNS = (
    "machine", "setup", "commit", "date", "benchmark", "series", "cell", "params", "value", "low",
    "high", "unit", "samples", "sample_count", "status", "reason", "data", "dirty", "flops",
    "ceiling", "peak", "superseded", "retakes", "disturbed", "title", "measured_at", "notes",
)  # fmt: skip


@cache
def _cells(suite: str, names: tuple[str, ...], *axes: tuple[str, ...]) -> list[tuple[str, Any]]:
    return [
        (sidecar.key(suite, reprs), dict(zip(names, map(literal_eval, reprs), strict=True)))
        for reprs in product(*axes)
    ]


def _records(path: Path, result: Stored, benchmarks: Stored) -> Iterator[tuple[Any, ...]]:
    notes = sidecar.read(path)
    by_series: dict[str, list[str]] = {}
    for key in notes:
        by_series.setdefault(key.partition("(")[0], []).append(key)
    origin = (
        result["params"]["machine"],
        result["env_name"],
        result["commit_hash"],
        result["date"],
    )
    for name, stored in result["results"].items():
        benchmark = benchmarks.get(name)
        if not benchmark or len(stored["params"]) != len(benchmark["params"]):
            continue  # what its axes meant is not known
        superseded = stored.get("version") != benchmark["version"]
        suite, _, series = name.rpartition(".track_")
        cells = _cells(suite, tuple(benchmark["param_names"]), *map(tuple, stored["params"]))
        own_notes = {suite + key.removeprefix(name): notes[key] for key in by_series.get(name, ())}
        tiers = benchmark.get("tiers", "") if stored["params"] == benchmark["params"] else ""
        columns = ("result", "stats_ci_99_a", "stats_ci_99_b", "samples", "stats_repeat")
        values, lows, highs, samples, counts = (
            stored.get(c) or [None] * len(cells) for c in columns
        )
        for i, ((key, params), value) in enumerate(zip(cells, values, strict=True)):
            note = own_notes.get(key) or notes.get(key, {})
            if value is None:
                status = "failed"
            elif not math.isnan(value):
                status = "estimate" if note.get("status") == "estimate" else "measured"
            elif note or tiers[i : i + 1] == index.DEFAULT:
                status = "skipped"
            else:
                continue  # opt-in, and nobody opted in
            reason = note.get("reason") or note.get(status, {}).get(series)
            yield (
                *origin, suite, series, key, params, value, lows[i], highs[i], benchmark["unit"],
                samples[i], counts[i], status, reason, note.get("data"), note.get("dirty"),
                note.get("flops", {}).get(series), note.get("ceiling"), note.get("peak"),
                superseded, note.get("retakes"), is_disturbed(note),
                benchmark.get("title", suite), stored.get("started_at"), note,
            )  # fmt: skip


def _as_columns(dicts: pd.Series, groups: pd.Series, always: tuple[str, ...]) -> pd.DataFrame:
    """A column for each key of `dicts`, which are equal within each of the `groups`."""
    distinct = pd.DataFrame(list(dicts.groupby(groups).first()))
    distinct = distinct.reindex(columns=list(dict.fromkeys([*always, *distinct])))
    return distinct.iloc[dicts.groupby(groups).ngroup()].reset_index(drop=True)


def load_results(folder: str | PathLike[str] = "results") -> pd.DataFrame:
    """A row for each machine, setup, commit, series and cell. docs/results.md has the columns."""
    return _load(Path(folder), read_all)


def load_newest(folder: Path) -> pd.DataFrame:
    """`load_results` without the history that no report would show, which is far quicker."""
    return _load(folder, read_unless_superseded)


def _load(root: Path, read: Callable[[list[Path]], Iterator[tuple[Path, Stored]]]) -> pd.DataFrame:
    paths = index.result_paths(root)
    if not paths:
        raise UserError(f"{root} holds no results: run `foldeddbn reproduce` or `asv run` first.")
    for path in sorted(root.glob("*/machine.json")):
        identity.read_machine(path.parent)
    benchmarks = index.read(root)
    records: list[tuple[Any, ...]] = []
    for path, result in read(paths):
        with reading(path, "an asv result"):
            records += _records(path, result, benchmarks)
    if not records:
        raise UserError(f"{root} holds none of the benchmarks in {root / index.NAME}.")
    frame = pd.DataFrame(records, columns=COLUMNS)
    frame = frame.astype(
        dict.fromkeys(
            ("value", "low", "high", "flops", "ceiling", "peak", "sample_count", "retakes"), float
        )
    )
    for moment in ("date", "measured_at"):
        frame[moment] = pd.to_datetime(frame[moment].astype(float), unit="ms", utc=True)
    reach = np.maximum(frame["high"] - frame["value"], frame["value"] - frame["low"])
    frame["noisy"] = (reach > NOISY * frame["value"]) & (
        frame["sample_count"] != 1
    )  # one has no interval
    frame["gflops"] = frame["flops"] / frame["value"] / 1e9
    frame["ceiling_share"] = frame["flops"] / frame["value"] / frame["ceiling"]
    frame["peak_share"] = frame["flops"] / frame["value"] / frame["peak"]
    facts = frame["notes"].map(lambda note: note.get("facts", {}))
    fact_values = facts.map(lambda known: hash(tuple(known.items())))
    facts = _as_columns(facts, fact_values, ("cpu", "gpu")).drop(columns="threads", errors="ignore")
    return pd.concat([frame, _as_columns(frame["params"], frame["cell"], AXES), facts], axis=1)
