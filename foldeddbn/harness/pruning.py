"""This module gives asv's site a scratch copy of the results, with only the measured cells.

Most cells of a benchmark are for another device or are opt-in, and asv would offer them all.
"""

import html
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from ..records import asv_json, identity, index

COLUMNS = ("result", "params", "version", "started_at")


def drawable(frame: pd.DataFrame, listed: index.Listed) -> pd.DataFrame:
    """Keep the values that the current benchmarks would measure again.

    The new columns `name` and `reprs` hold the series and the cell as asv writes them.
    """
    frame = frame[frame["value"].notna() & ~frame["superseded"]]
    names = list(frame["benchmark"] + ".track_" + frame["series"])
    reprs = [tuple(map(repr, params.values())) for params in frame["params"]]
    cells = {name: set(product(*listed[name]["params"])) for name in set(names)}
    still_defined = [cell in cells[name] for name, cell in zip(names, reprs, strict=True)]
    return frame.assign(name=names, reprs=reprs).loc[still_defined]


def _measured_benchmarks(frame: pd.DataFrame, listed: index.Listed) -> index.Listed:
    """List the measured benchmarks. Each axis keeps only the values that were measured."""
    benchmarks = {}
    for name, cells in frame.groupby("name")["reprs"]:
        axes = zip(listed[name]["params"], zip(*set(cells), strict=True), strict=True)
        params = [[value for value in axis if value in used] for axis, used in axes]
        benchmarks[name] = listed[name] | {"params": params}
    return benchmarks


def _result(rows: list[Any], benchmarks: index.Listed) -> dict[str, Any]:
    """Return the contents of asv's result file for one machine, setup and commit."""
    first = rows[0]
    values = {(row.name, row.reprs): row.value for row in rows}
    results = {}
    for name, row in {row.name: row for row in rows}.items():
        params = benchmarks[name]["params"]
        result = [values.get((name, cell), math.nan) for cell in product(*params)]
        started = row.date if pd.isna(row.measured_at) else row.measured_at
        results[name] = [result, params, row.version, round(1000 * started.timestamp())]
    return {
        "version": 2,
        "commit_hash": first.commit,
        "date": round(1000 * first.date.timestamp()),
        "env_name": first.setup,
        # asv makes a filter of each parameter, and these two imply all the others.
        "params": {"machine": first.machine, "setup": first.setup},
        "python": "",
        "requirements": {},
        "result_columns": COLUMNS,
        "results": results,
    }


def _description(row: Any) -> dict[str, str]:
    """Describe a machine for the site, which shows it when the pointer is on the machine's name.

    The site inserts the text as HTML, so it is escaped.
    """
    facts = {key: row.hardware[key] for key in identity.HARDWARE if key in row.hardware}
    facts["label"] = row.label
    return {key: html.escape(str(fact)) for key, fact in facts.items()} | {"machine": row.machine}


@contextmanager
def in_place_of_results(conf: Any, frame: pd.DataFrame, listed: index.Listed) -> Iterator[None]:
    """Point asv's `conf` at a scratch folder that holds `frame`, as `drawable` returned it."""
    results = conf.results_dir
    benchmarks = _measured_benchmarks(frame, listed)
    with TemporaryDirectory() as scratch:
        asv_json.write_json(Path(scratch, index.NAME), benchmarks, 2)
        for number, (_, own) in enumerate(frame.groupby(["machine", "setup", "commit"])):
            rows = list(own.itertuples())
            home = Path(scratch, identity.as_folder(rows[0].machine))
            asv_json.write_json(home / "machine.json", _description(rows[0]), 1)
            (home / f"{number}.json").write_text(json.dumps(_result(rows, benchmarks)))
        conf.results_dir = scratch
        try:
            yield
        finally:
            conf.results_dir = results
