"""The report, on invented results that never leave a temporary folder."""

import csv
import io
import json
import math
import re
from itertools import product

import pytest

from benchmarks import complexity, learning, paper
from conftest import ROOT
from foldeddbn import UserError
from foldeddbn.harness import sidecar
from foldeddbn.report import load_results
from foldeddbn.report.cells import Latest
from foldeddbn.report.claims import claims
from foldeddbn.report.complexity import complexity as complexity_sections
from foldeddbn.report.write import write_report

AWKWARD = "=<b>&_%=1$x^$"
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


def table(folder, name):
    rows = csv.DictReader(io.StringIO((folder / name).read_text()))
    return {(row["source"], row["platform"]): row for row in rows}


def verdicts(folder):
    return {row[0]: row[2:5] for row in claims(Latest(load_results(folder))).rows}


def test_tables_page_and_figures(tmp_path, browser):
    results, out = tmp_path / "results", tmp_path / "plots"
    record(
        results,
        AWKWARD,
        1,
        epochs(mnist_cpu=8, mnist_gpu=0.5, olivetti_cpu=None) | {paper.Gemm: gemm},
    )
    write_report(results, out)
    three, four, name = table(out, "table3.csv"), table(out, "table4.csv"), f"'{AWKWARD}"
    assert list(three["paper", "CPU"].values())[2:7] == [
        "7.4648",
        "3.8836",
        "3.3239",
        "14.6724",
        "published",
    ]
    assert list(three[name, "Speedup"].values())[5:8] == ["16", "measured", "real"]
    assert [(four[name, p]["status"], four[name, p]["FP"]) for p in ("CPU", "GPU")] == [
        ("failed", ""),
        ("skipped", ""),
    ]
    markdown, latex = ((out / f"table4.{kind}").read_text() for kind in ("md", "tex"))
    assert (
        r"=&lt;b&gt;&amp;\_%=1\$x^\$ | CPU | failed" in markdown
        and "GPU | not measured" in markdown
    )
    assert r"=\textless{}b\textgreater{}\&\_\%=1\$x\textasciicircum{}\$ & CPU" in latex
    page = browser(out)
    assert "<b>" not in page and "=&lt;b&gt;&amp;_%=1" in page and "Some GPU over Some CPU" in page
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.*?)"', page)
    )
    write_report(results, tmp_path / "again")
    for path in out.iterdir():
        assert path.read_bytes() == (tmp_path / "again" / path.name).read_bytes(), path.name


def test_verdicts_follow_the_results(tmp_path):
    def errors(series, cell):
        wanted = (cell["device"], cell["precision"]) == ("cpu", "float64")
        return {"before": 12.0, "after": 5.3}.get(series, 1) if wanted else math.nan

    record(
        tmp_path,
        "m",
        1,
        epochs(mnist_cpu=7, mnist_gpu=1, olivetti_cpu=9)
        | {paper.Gemm: gemm, learning.Replicate: errors},
    )
    found = [row[1] for row in verdicts(tmp_path).values()]
    assert found[:4] == ["differs", "differs", "holds", "not tested"]
    assert found[4:] == ["differs", "holds", "not comparable", "not comparable"]


def test_mixed_commits_estimates_and_stand_ins_are_said(tmp_path):
    record(tmp_path, "m", 1, epochs(mnist_cpu=8, mnist_gpu=1))
    record(
        tmp_path,
        "m",
        2,
        epochs(mnist_cpu=9),
        lambda cell: {"status": "estimate", "data": "stand-in"},
    )
    value, verdict, basis = verdicts(tmp_path)["GPU speedup on fine-tuning, MNIST"]
    assert (value, verdict) == ("9.0×", "not tested")
    assert basis.endswith("00000001, 00000002, different commits, estimate, stand-in data")


def test_the_cost_model_recovers_a_known_law(tmp_path):
    def sizes(cell):
        return [784, cell["width"], 30]

    def seconds(series, cell):
        weights = 814 * cell["width"]
        work = (
            2000 * (12 * weights - 2 * 784 * cell["width"])
            + 90 * weights * 2000 / cell["batch_size"]
        )
        return work / 1e11 if cell["device"] == "cpu" else math.nan

    def note(cell):
        return {
            "sizes": sizes(cell),
            "batch_size": cell["batch_size"],
            "rows": 2000,
            "ceiling": 1e11,
        }

    record(tmp_path, "m", 1, {complexity.Shape: seconds}, note)
    assert next(complexity_sections(Latest(load_results(tmp_path)))).rows[0][3:6] == [
        10,
        "0.0%",
        "0.0%",
    ]


def test_empty_truncated_and_foreign_files_are_named(tmp_path):
    with pytest.raises(UserError, match=f"{tmp_path.name} holds no results"):
        load_results(tmp_path)
    result = record(tmp_path, "m", 1, epochs(mnist_cpu=8))
    for path in (result, result.with_suffix(".sidecar"), tmp_path / "benchmarks.json"):
        whole = path.read_text()
        for content in (whole[:-9], "[1]", '{"name": "foreign"}'):
            path.write_text(content)
            with pytest.raises(UserError, match=path.name):
                load_results(tmp_path)
        path.write_text(whole)


@pytest.mark.skipif(not (ROOT / "plots").exists(), reason="this copy has no plots/")
def test_the_committed_results_make_a_whole_report(tmp_path):
    write_report(ROOT / "results", tmp_path)
    assert {"learning.png", "peers.png", "cost_model.png", "scaling.png"} <= {
        p.name for p in tmp_path.iterdir()
    }
    assert load_results(ROOT / "results").query("status == 'measured'")["samples"].notna().all()
