"""Invented results, which never leave a temporary folder."""

import json
import math
from itertools import product

from benchmarks import paper
from foldeddbn.records import sidecar

COLUMNS = ["result", "params", "version", "stats_ci_99_a", "stats_ci_99_b"]


def record(folder, machine, commit, values, note=lambda cell: {}):
    """`values` maps a benchmark class to a function from a series and a cell to seconds."""
    (folder / machine).mkdir(parents=True, exist_ok=True)
    index, path = folder / "benchmarks.json", folder / machine / f"{commit:08d}-py.json"
    listed, results, notes = json.loads(index.read_text()) if index.exists() else {}, {}, {}
    for suite, value in values.items():
        params = [list(map(repr, axis)) for axis in suite.params]
        for series, unit in suite.series.items():
            name, cells = f"{suite.suite()}.track_{series}", suite.cells()
            listed[name] = {
                "params": params,
                "param_names": suite.param_names,
                "version": "1",
                "unit": unit,
            }
            seconds = [value(series, cell) for cell in cells]
            results[name] = [
                seconds,
                params,
                "1",
                *([s and s * f for s in seconds] for f in (0.99, 1.01)),
            ]
            for cell, reprs, s in zip(cells, product(*params), seconds, strict=True):
                if s is None or s > 0:
                    facts = {"cpu": "Some CPU", "gpu": "Some GPU"}
                    notes[sidecar.key(suite.suite(), reprs)] = {
                        "status": "measured",
                        "data": "real",
                        "facts": facts,
                    } | note(cell)
    index.write_text(json.dumps(listed | {"version": 2}))
    header = {
        "version": 2,
        "commit_hash": f"{commit:08d}" * 5,
        "date": commit,
        "params": {"machine": machine},
    }
    path.write_text(json.dumps(header | {"result_columns": COLUMNS, "results": results}))
    sidecar.update(path, notes)
    return path


def epochs(**seconds):
    """For "mnist_cpu" and the like, in the paper's setting."""

    def value(series, cell):
        in_paper = (cell["precision"], cell["update"], cell["launch"]) == (
            "float64",
            "decoder",
            "plain",
        )
        return (
            seconds.get(f"{cell['network']}_{cell['device']}", math.nan) if in_paper else math.nan
        )

    return {paper.Epoch: value}


def gemm(series, cell):
    known = cell["precision"] in ("float32", "float64")
    return 2 * cell["n"] ** 3 / {"cpu": 1e11, "gpu": 9e11}[cell["device"]] if known else math.nan
