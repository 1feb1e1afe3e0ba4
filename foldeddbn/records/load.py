"""Load asv's files and their sidecars into one tidy DataFrame."""

import math
from ast import literal_eval
from collections.abc import Iterator
from functools import cache
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.published import part_of_paper
from ..errors import UserError
from ..files import reading
from . import folders, identity, index, labels, sidecar
from .keeping import is_disturbed, is_estimate
from .result import Entry, Params, Result, Series

NOISY = 0.05  # A value is noisy if its spread reaches further than this from the median.
ENOUGH_SAMPLES = 7  # A 99% interval for the median needs this many samples.
# These axes get a column even if no result has them.
AXES = ("n", "network", "device", "precision", "update", "launch")
COLUMNS = (
    "machine", "setup", "commit", "date", "benchmark", "series", "cell", "params", "value", "low",
    "high", "unit", "samples", "sample_count", "status", "reason", "data", "dirty", "flops",
    "ceiling", "peak", "superseded", "retakes", "disturbed", "title", "measured_at", "notes",
    "version", "part", "spread_low", "spread_high", "own", "label", "hardware", "skipped_flops",
)  # fmt: skip
NUMBERS = (
    "value", "low", "high", "spread_low", "spread_high", "flops", "ceiling", "peak",
    "sample_count", "retakes", "skipped_flops",
)  # fmt: skip
Record = dict[str, Any]


@cache
def _cell(suite: str, names: tuple[str, ...], reprs: Params) -> Record:
    params = dict(zip(names, map(literal_eval, reprs), strict=True))
    return {
        "cell": sidecar.key(suite, reprs),
        "params": params,
        "part": part_of_paper(suite, params),
    }


def _entries(series: Series, definition: dict[str, Any]) -> Iterator[tuple[Params, Entry]]:
    """Yield the stored entries, and an empty one for each default cell that never ran."""
    tiers = definition.get("tiers", "") if series.about["params"] == definition["params"] else ""
    for i, cell in enumerate(product(*series.about["params"])):
        if cell in series.entries:
            yield cell, series.entries[cell]
        elif tiers[i : i + 1] == index.DEFAULT:
            yield cell, Entry()


def _status(entry: Entry) -> str:
    if not entry.has_value:
        return "failed" if entry.failed else "skipped"
    return "estimate" if is_estimate(entry.note) else "measured"


def _spread(columns: dict[str, Any]) -> tuple[Any, Any]:
    """Return asv's 99% interval, or the range if the samples are few. One sample has neither."""
    if (columns.get("stats_repeat") or ENOUGH_SAMPLES) >= ENOUGH_SAMPLES:
        return columns.get("stats_ci_99_a"), columns.get("stats_ci_99_b")
    samples = columns.get("samples") or ()
    return (min(samples), max(samples)) if len(samples) > 1 else (math.nan, math.nan)


def _records(series: Series, definition: dict[str, Any]) -> Iterator[Record]:
    suite, _, name = series.name.rpartition(".track_")
    axes = tuple(index.axis_names(definition, series.about["params"]))
    shared = {
        "benchmark": suite,
        "series": name,
        "title": definition.get("title", suite),
        "unit": definition["unit"],
        "version": series.about["version"],
        "superseded": not index.is_current(definition, series.about),
    }
    for cell, entry in _entries(series, definition):
        note, columns = entry.note, entry.columns
        status = _status(entry)
        spread_low, spread_high = _spread(columns)
        own = {
            "value": columns["result"],
            "low": columns.get("stats_ci_99_a"),
            "high": columns.get("stats_ci_99_b"),
            "spread_low": spread_low,
            "spread_high": spread_high,
            "samples": columns.get("samples"),
            "sample_count": columns.get("stats_repeat"),
            "status": status,
            "reason": note.get("reason") or note.get(status, {}).get(name),
            "flops": note.get("flops", {}).get(name),
            # Where an epoch skipped work, it is not known in which of its phases.
            "skipped_flops": note.get("skipped_flops", {name: 0}).get(name),
            "disturbed": is_disturbed(note),
            "measured_at": note.get("measured_at", series.about.get("started_at")),
            "notes": note,
        }
        own |= {key: note.get(key) for key in ("data", "dirty", "ceiling", "peak", "retakes")}
        yield shared | _cell(suite, axes, cell) | own


def _result_records(path: Path, listed: index.Listed) -> list[Record]:
    result = Result.read(path)
    header = result.header
    with reading(path, "an asv result"):
        origin = {
            "machine": header["params"]["machine"],
            "setup": header["env_name"],
            "commit": header["commit_hash"],
            "date": header["date"],
            "own": not folders.is_recorded(path),
            "hardware": header["params"],
        }
        return [
            origin | record
            for series in result.every_series()
            if series.name in listed
            for record in _records(series, listed[series.name])
        ]


def _labels(frame: pd.DataFrame, homes: dict[str, Path]) -> pd.Series:
    """Label each row. A chosen label goes to the user's rows, or to all if the user has none."""
    found = pd.Series("", frame.index)
    for machine, rows in frame.groupby("machine"):
        core = next(iter(rows["core"].dropna()), None)
        found[rows.index] = labels.default(rows["hardware"].iloc[-1], core)
        if chosen := labels.chosen(homes[machine]):
            found[rows.index[rows["own"] | (not rows["own"].any())]] = chosen
    return found


def _as_columns(dicts: pd.Series, always: tuple[str, ...]) -> pd.DataFrame:
    """Make a column for each key in `dicts`. Most are alike, so each is converted only once."""
    codes, distinct = pd.factorize(dicts.map(lambda own: tuple(own.items())))
    table = pd.DataFrame(list(map(dict, distinct)))
    table = table.reindex(columns=list(dict.fromkeys([*always, *table])))
    return table.iloc[codes].reset_index(drop=True)


def load_results(folder: str | PathLike[str] = "results") -> pd.DataFrame:
    """Return a row for each machine, setup, commit, series and cell in a results folder.

    docs/results.md describes the columns.
    """
    root = Path(folder)
    paths = folders.result_paths(root)
    if not paths:
        raise UserError(f"{root} holds no results: run `foldeddbn reproduce` or `asv run` first.")
    for path in folders.visible(root, "machine.json"):
        identity.read_machine(path.parent)  # asv would skip this machine if the file is damaged.
    listed = index.read(root)
    records = []
    homes = {}
    for path in paths:
        if found := _result_records(path, listed):
            records += found
            homes[found[0]["machine"]] = path.parent
    if not records:
        raise UserError(f"{root} holds none of the benchmarks in {root / index.NAME}.")
    frame = pd.DataFrame(records, columns=COLUMNS).astype(dict.fromkeys(NUMBERS, float))
    for moment in ("date", "measured_at"):
        frame[moment] = pd.to_datetime(frame[moment].astype(float), unit="ms", utc=True)
    reach = np.maximum(frame["spread_high"] - frame["value"], frame["value"] - frame["spread_low"])
    frame["noisy"] = reach > NOISY * frame["value"]
    frame["gflops"] = frame["flops"] / frame["value"] / 1e9
    rate_of_work_done = (frame["flops"] - frame["skipped_flops"]) / frame["value"]
    frame["ceiling_share"] = rate_of_work_done / frame["ceiling"]
    frame["peak_share"] = rate_of_work_done / frame["peak"]
    facts = frame["notes"].map(lambda note: note.get("facts", {}))
    facts = _as_columns(facts, ("cpu", "core", "gpu")).drop(columns="threads", errors="ignore")
    frame = pd.concat([frame, _as_columns(frame["params"], AXES), facts], axis=1)
    frame["label"] = _labels(frame, homes)
    return frame
