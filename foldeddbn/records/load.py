"""asv's files and their sidecars as one tidy DataFrame."""

import math
from ast import literal_eval
from collections.abc import Iterator
from functools import cache
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import UserError
from ..files import reading
from . import index, sidecar
from .asv_json import read_json, read_result

NOISY = 0.05  # the interval's half-width over the median
AXES = ("n", "network", "device", "precision", "update", "launch")  # always columns
COLUMNS = (
    "machine", "commit", "date", "benchmark", "series", "cell", "params", "value", "low", "high",
    "unit", "samples", "status", "reason", "data", "dirty", "flops", "ceiling", "notes",
)  # fmt: skip


@cache
def _cells(suite: str, names: tuple[str, ...], *axes: tuple[str, ...]) -> list[tuple[str, Any]]:
    return [
        (sidecar.key(suite, reprs), dict(zip(names, map(literal_eval, reprs), strict=True)))
        for reprs in product(*axes)
    ]


def _records(path: Path, benchmarks: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    result = read_result(path)
    notes = sidecar.read(path)
    origin = (result["params"]["machine"], result["commit_hash"], result["date"])
    for name, stored in result["results"].items():
        benchmark = benchmarks.get(name)
        if not benchmark or stored.get("version") != benchmark["version"]:
            continue  # as in asv: another version measured something else
        suite, _, series = name.rpartition(".track_")
        cells = _cells(suite, tuple(benchmark["param_names"]), *map(tuple, stored["params"]))
        tiers = benchmark.get("tiers", "") if stored["params"] == benchmark["params"] else ""
        columns = ("result", "stats_ci_99_a", "stats_ci_99_b", "samples")
        values, lows, highs, samples = (stored.get(c) or [None] * len(cells) for c in columns)
        for i, ((key, params), value) in enumerate(zip(cells, values, strict=True)):
            note = notes.get(key, {})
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
                samples[i], status, reason, note.get("data"), note.get("dirty"),
                note.get("flops", {}).get(series), note.get("ceiling"), note,
            )  # fmt: skip


def _as_columns(dicts: pd.Series, groups: pd.Series, always: tuple[str, ...]) -> pd.DataFrame:
    """A column for each key of `dicts`, which are equal within each of the `groups`."""
    distinct = pd.DataFrame(list(dicts.groupby(groups).first()))
    distinct = distinct.reindex(columns=list(dict.fromkeys([*always, *distinct])))
    return distinct.iloc[dicts.groupby(groups).ngroup()].reset_index(drop=True)


def load_results(folder: str | PathLike[str] = "results") -> pd.DataFrame:
    """One row for each machine, commit, series and cell. `docs/results.md` lists the columns."""
    root = Path(folder)
    paths = sorted(p for p in root.rglob("*.json") if p.name not in ("machine.json", index.NAME))
    if not paths:
        raise UserError(f"{root} holds no results: run `foldeddbn reproduce` or `asv run` first.")
    for path in sorted(root.glob("*/machine.json")):
        read_json(path, "asv's description of a machine", 1)
    benchmarks = index.read(root)
    records: list[tuple[Any, ...]] = []
    for path in paths:
        with reading(path, "an asv result"):
            records += _records(path, benchmarks)
    if not records:
        raise UserError(f"{root} holds none of the benchmarks in {root / index.NAME}.")
    frame = pd.DataFrame(records, columns=COLUMNS)
    frame = frame.astype(dict.fromkeys(("value", "low", "high", "flops", "ceiling"), float))
    frame["date"] = pd.to_datetime(frame["date"], unit="ms", utc=True)
    width = frame["high"] - frame["low"]
    frame["noisy"] = width.between(2 * NOISY * frame["value"], math.inf, "neither")
    frame["gflops"] = frame["flops"] / frame["value"] / 1e9
    frame["ceiling_share"] = frame["flops"] / frame["value"] / frame["ceiling"]
    facts = frame["notes"].map(lambda note: note.get("facts", {}))
    fact_values = facts.map(lambda known: hash(tuple(known.items())))
    facts = _as_columns(facts, fact_values, ("cpu", "gpu")).drop(columns="threads", errors="ignore")
    return pd.concat([frame, _as_columns(frame["params"], frame["cell"], AXES), facts], axis=1)
