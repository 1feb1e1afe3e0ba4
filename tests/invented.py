"""Write invented results, which never leave a temporary folder."""

import json
import math
from itertools import product

from benchmarks import paper
from foldeddbn.records import sidecar
from foldeddbn.records.identity import as_folder

COLUMNS = [
    "result",
    "params",
    "version",
    "started_at",
    "stats_ci_99_a",
    "stats_ci_99_b",
    "stats_repeat",
    "samples",
]
STARTED_AT = 1_800_000_000_000  # This is 2027-01-15.


def record(
    folder, machine, date, values, note=lambda cell: {}, setup="py", cpu="Some CPU",
    interval=(0.99, 1.01), commit=None, hardware=None, samples=None,
):  # fmt: skip
    """Write a result and return its path.

    `values` maps a benchmark class to a function from a series and a cell to seconds. The
    `interval` and the `samples` are factors of each value.
    """
    home = folder / as_folder(machine)
    home.mkdir(parents=True, exist_ok=True)
    commit = commit or f"{date:08d}" * 5
    index, path = folder / "benchmarks.json", home / f"{commit[:8]}-{setup}.json"
    listed, results, notes = json.loads(index.read_text()) if index.exists() else {}, {}, {}
    for suite, value in values.items():
        params = [list(map(repr, axis)) for axis in suite.params]
        for series, unit in suite.series.items():
            name, cells = f"{suite.suite()}.track_{series}", suite.cells()
            about = {"params": params, "param_names": suite.param_names, "title": suite.title}
            listed.setdefault(name, about | {"version": suite.version, "unit": unit})
            seconds = [value(series, cell) for cell in cells]
            ends = [[s * factor if s and s > 0 else None for s in seconds] for factor in interval]
            results[name] = [seconds, params, suite.version, STARTED_AT, *ends]
            taken = [[s * f for f in samples] if samples and s and s > 0 else None for s in seconds]
            results[name] += [[len(samples) if samples else 7] * len(cells), taken]
            for cell, reprs, s in zip(cells, product(*params), seconds, strict=True):
                if s is None or s > 0:
                    facts = {"cpu": cpu, "threads": 2, "usable_cores": 2}
                    if cell.get("device") == "gpu":
                        facts = {"cpu": cpu, "gpu": "Some GPU"}
                    usual = {"status": "measured", "data": "real", "facts": facts}
                    notes[sidecar.key(suite.suite(), reprs)] = usual | note(cell)
    index.write_text(json.dumps(listed | {"version": 2}))
    header = {"version": 2, "commit_hash": commit, "date": date, "env_name": setup, "python": "3"}
    described = {"cpu": cpu} | (hardware or {}) | {"machine": machine}
    header |= {
        "params": (hardware or {}) | {"machine": machine, "setup": setup},
        "requirements": {},
    }
    path.write_text(json.dumps(header | {"result_columns": COLUMNS, "results": results}))
    path.with_suffix(".sidecar").write_text(sidecar.as_text(notes))
    (home / "machine.json").write_text(json.dumps(described | {"version": 1}))
    return path


def epochs(precision="float64", **seconds):
    """Invent the paper's epochs from their Overall times, given as `mnist_cpu=8` and the like."""

    def value(series, cell):
        launch = "graph" if cell["device"] == "gpu" else "plain"
        if (cell["precision"], cell["update"], cell["launch"]) != (precision, "decoder", launch):
            return math.nan
        overall = seconds.get(f"{cell['network']}_{cell['device']}", math.nan)
        return overall and overall * {"fp": 0.5, "bp": 0.3, "wu": 0.2, "overall": 1}[series]

    return {paper.Epoch: value}


def gemm(series, cell):
    known = cell["precision"] in ("float32", "float64")
    return 2 * cell["n"] ** 3 / {"cpu": 1e11, "gpu": 9e11}[cell["device"]] if known else math.nan


def sweep(**gflops):
    """Invent curves that rise to these rates in float64, by device, and twice that in float32."""

    def value(series, cell):
        rate = gflops.get(cell["device"], math.nan) * 1e9 * cell["n"] / (cell["n"] + 200)
        return (
            2
            * cell["n"] ** 3
            / rate
            / {"float32": 2, "float64": 1}.get(cell["precision"], math.nan)
        )

    return {paper.Gemm: value}


def every_state(folder, old=None, new=None):
    """Record two commits, two machines, two setups, a GPU, an estimate and a failure."""
    first = epochs(mnist_cpu=8, mnist_gpu=0.5, olivetti_cpu=40, olivetti_gpu=8) | sweep(
        cpu=131, gpu=2400
    )
    record(
        folder,
        "big-box",
        1,
        first,
        commit=old,
        setup="py3.11-mkl-2t-0a1b2c",
        note=lambda c: {"taken": 7, "disturbed": 5 * (c.get("n") == 256)},
    )
    record(
        folder,
        "big-box",
        2,
        epochs(mnist_cpu=6),
        commit=new,
        setup="py3.11-mkl-2t-0a1b2c",
        interval=(0.9, 1.1),
    )
    laptop = epochs(mnist_cpu=1234.5, olivetti_cpu=None) | sweep(cpu=240)
    record(
        folder, "laptop", 1, laptop, commit=old, setup="py3.11-openblas-2t-3d4e5f", cpu="Slow CPU"
    )
    estimate = {"setup": "py3.11-openblas-1t-6a7b8c", "cpu": "Slow CPU", "commit": new}
    record(
        folder, "laptop", 2, epochs(mnist_cpu=21), lambda cell: {"status": "estimate"}, **estimate
    )
