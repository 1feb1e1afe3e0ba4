"""The report, on invented results that never leave a temporary folder."""

import csv
import io
import math
import re

import pytest

from benchmarks import complexity, learning, paper
from conftest import ROOT
from foldeddbn.report import load_results
from foldeddbn.report.claims import claims
from foldeddbn.report.complexity import complexity as complexity_sections
from foldeddbn.report.latest import Latest
from foldeddbn.report.write import write_report
from invented import epochs, gemm, record

AWKWARD = "=<b>&_%=1$x^$"


def table(folder, name):
    rows = csv.DictReader(io.StringIO((folder / name).read_text()))
    return {(row["source"], row["platform"]): row for row in rows}


def verdicts(folder):
    return {
        row["Claim"]: [row["Measured"], row["Verdict"], row["Basis"]]
        for row in claims(Latest(load_results(folder))).rows
    }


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
    (row,) = next(complexity_sections(Latest(load_results(tmp_path)))).rows
    assert (row["Unseen shapes"], row["Median gap"], row["Worst gap"]) == ("10", "0.0%", "0.0%")


@pytest.mark.skipif(not (ROOT / "plots").exists(), reason="this copy has no plots/")
def test_the_committed_results_make_a_whole_report(tmp_path):
    write_report(ROOT / "results", tmp_path)
    assert {"learning.png", "peers.png", "cost_model.png", "ranks.png"} <= {
        p.name for p in tmp_path.iterdir()
    }
    assert load_results(ROOT / "results").query("status == 'measured'")["samples"].notna().all()
