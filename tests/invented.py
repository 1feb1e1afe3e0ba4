"""Invented results, which never leave a temporary folder."""

import json
import math
from itertools import product

from benchmarks import paper
from foldeddbn.records import sidecar

COLUMNS = ["result", "params", "version", "stats_ci_99_a", "stats_ci_99_b"]


def record(
    folder,
    machine,
    commit,
    values,
    note=lambda cell: {},
    setup="py",
    cpu="Some CPU",
    interval=(0.99, 1.01),
):
    """`values` maps a benchmark class to a function from a series and a cell to seconds."""
    (folder / machine).mkdir(parents=True, exist_ok=True)
    index, path = folder / "benchmarks.json", folder / machine / f"{commit:08d}-{setup}.json"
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
                *([s and s * f for s in seconds] for f in interval),
            ]
            for cell, reprs, s in zip(cells, product(*params), seconds, strict=True):
                if s is None or s > 0:
                    facts = {"cpu": cpu, "gpu": "Some GPU", "threads": 2, "usable_cores": 2}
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
        "env_name": setup,
        "params": {"machine": machine},
    }
    path.write_text(json.dumps(header | {"result_columns": COLUMNS, "results": results}))
    path.with_suffix(".sidecar").write_text(sidecar.as_text(notes))
    described = {"machine": machine, "cpu": cpu, "version": 1}
    (folder / machine / "machine.json").write_text(json.dumps(described))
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
