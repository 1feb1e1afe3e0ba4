"""asv's files and their sidecars as one tidy DataFrame."""

import json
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
from ..harness import sidecar
from ..harness.benchmark import DEFAULT

ASV_FORMAT = 2
NOISY = 0.05  # the interval's half-width over the median
AXES = ("n", "network", "device", "precision", "update", "launch")  # always columns
COLUMNS = (
    "machine", "commit", "date", "benchmark", "series", "params", "value", "low", "high", "unit",
    "samples", "status", "reason", "data", "dirty", "flops", "ceiling", "notes",
)  # fmt: skip


def _json(path: Path, kind: str, version: int) -> dict[str, Any]:
    with reading(path, kind):
        content = dict(json.loads(path.read_bytes()))
        if content.pop("version", None) != version:
            raise ValueError(f"it is not version {version} of asv's format")
        return content


@cache
def _cells(suite: str, names: tuple[str, ...], *axes: tuple[str, ...]) -> list[tuple[str, Any]]:
    return [
        (sidecar.key(suite, reprs), dict(zip(names, map(literal_eval, reprs), strict=True)))
        for reprs in product(*axes)
    ]


def _records(path: Path, benchmarks: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    result, notes = _json(path, "an asv result", ASV_FORMAT), sidecar.read(path)
    origin = (result["params"]["machine"], result["commit_hash"], result["date"])
    for name, row in result["results"].items():
        stored, benchmark = (
            dict(zip(result["result_columns"], row, strict=False)),
            benchmarks.get(name),
        )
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
            elif note or tiers[i : i + 1] == DEFAULT:
                status = "skipped"
            else:
                continue  # opt-in, and nobody opted in
            yield (
                *origin, suite, series, params, value, lows[i], highs[i], benchmark["unit"],
                samples[i], status, note.get("reason") or note.get("failed", {}).get(series),
                note.get("data"), note.get("dirty"), note.get("flops", {}).get(series),
                note.get("ceiling"), note,
            )  # fmt: skip


def _spread(column: pd.Series, always: tuple[str, ...]) -> pd.DataFrame:
    """A column for each key of a column of dicts, most of which are the same few objects."""
    codes, _ = pd.factorize(column.map(id))
    distinct = pd.DataFrame(list(column.groupby(codes).first()))
    return (
        distinct.reindex(columns=list(dict.fromkeys([*always, *distinct])))
        .iloc[codes]
        .reset_index(drop=True)
    )


def load_results(folder: str | PathLike[str] = "results") -> pd.DataFrame:
    """One row for each machine, commit, series and cell. `docs/results.md` lists the columns."""
    root = Path(folder)
    paths = sorted(
        p for p in root.rglob("*.json") if p.name not in ("machine.json", "benchmarks.json")
    )
    if not paths:
        raise UserError(f"{root} holds no results: run `foldeddbn reproduce` or `asv run` first.")
    for path in sorted(root.glob("*/machine.json")):
        _json(path, "asv's description of a machine", 1)
    index = root / "benchmarks.json"
    benchmarks = _json(index, f"the index of {paths[0]}", ASV_FORMAT)
    records: list[tuple[Any, ...]] = []
    for path in paths:
        with reading(path, "an asv result"):
            found = list(_records(path, benchmarks))
        records += found
    if not records:
        raise UserError(
            f"{paths[0]} and the rest of {root} hold none of the benchmarks in {index}."
        )
    frame = pd.DataFrame(records, columns=COLUMNS)
    frame = frame.astype(dict.fromkeys(("value", "low", "high", "flops", "ceiling"), float))
    frame["date"] = pd.to_datetime(frame["date"], unit="ms", utc=True)
    frame["noisy"] = (frame["high"] - frame["low"]).between(
        2 * NOISY * frame["value"], math.inf, "neither"
    )
    frame["gflops"] = frame["flops"] / frame["value"] / 1e9
    frame["ceiling_share"] = frame["flops"] / frame["value"] / frame["ceiling"]
    unknown: dict[str, Any] = {}
    facts = _spread(frame["notes"].map(lambda note: note.get("facts", unknown)), ("cpu", "gpu"))
    return pd.concat(
        [frame, _spread(frame["params"], AXES), facts.drop(columns="threads", errors="ignore")],
        axis=1,
    )
