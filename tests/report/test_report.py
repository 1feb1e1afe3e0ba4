"""The report, on invented results that never leave a temporary folder."""

import csv
import io
import math
import re
import shutil

import pytest

from benchmarks import complexity, learning, paper
from conftest import ROOT, command
from foldeddbn.report import load_results
from foldeddbn.report.claims import claims
from foldeddbn.report.complexity import complexity as complexity_sections
from foldeddbn.report.latest import Latest
from foldeddbn.report.products import figure4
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


MNIST = "GPU speedup on fine-tuning, MNIST"


def test_a_speedup_never_joins_two_commits_or_setups(tmp_path):
    record(tmp_path / "r", "m", 1, epochs(mnist_cpu=8, mnist_gpu=1, olivetti_gpu=1))
    record(tmp_path / "r", "m", 2, epochs(mnist_cpu=20, olivetti_cpu=30))
    record(tmp_path / "r", "m", 2, epochs(olivetti_gpu=2), setup="other")
    write_report(tmp_path / "r", tmp_path)
    found = {
        (name, row["setup"], row["platform"]): (row["Overall"], row["commit"][:8])
        for name in ("table3", "table4")
        for row in csv.DictReader(io.StringIO((tmp_path / f"{name}.csv").read_text()))
        if row["source"] == "m" and row["Overall"]
    }
    assert found == {
        ("table3", "py", "CPU"): ("20", "00000002"),
        ("table3", "py", "GPU"): ("1", "00000001"),
        ("table3", "py", "Speedup"): ("8", "00000001"),
        ("table4", "py", "CPU"): ("30", "00000002"),
        ("table4", "py", "GPU"): ("1", "00000001"),
        ("table4", "other", "GPU"): ("2", "00000002"),
    }


def test_a_row_borrows_no_phase_from_an_older_commit(tmp_path):
    record(tmp_path, "m", 1, epochs(mnist_cpu=8))
    whole = epochs(mnist_cpu=9)[paper.Epoch]
    record(
        tmp_path, "m", 2, {paper.Epoch: lambda s, cell: whole(s, cell) if s == "fp" else math.nan}
    )
    cpu, _ = Latest(load_results(tmp_path)).paper_epochs("m", "mnist")
    assert cpu.value("fp") == 9 and math.isnan(cpu.value("overall"))


def test_a_curve_borrows_no_point_and_marks_a_disturbed_one(tmp_path):
    def small(series, cell):
        return gemm(series, cell) if cell["n"] < 200 and cell["device"] == "cpu" else math.nan

    record(tmp_path, "m", 1, {paper.Gemm: gemm})
    record(
        tmp_path,
        "m",
        2,
        {paper.Gemm: small},
        lambda c: {"taken": 7, "disturbed": 4 * (c["n"] == 91)},
    )
    (axes,) = figure4(Latest(load_results(tmp_path))).axes
    drawn = {line.get_label(): list(line.get_xdata()) for line in axes.lines}
    assert drawn["CPU, double"] == [64, 91, 128, 181] and len(drawn["GPU, double"]) == 17
    assert drawn["disturbed by other work"] == [91]


@pytest.mark.parametrize(
    ("note", "reason"),
    [
        ({"status": "estimate"}, "needs a full run"),
        ({"dirty": True}, "needs a clean tree"),
        ({"facts": {"threads": 1, "usable_cores": 8}}, "needs all 8 cores, and had 1"),
    ],
)
def test_a_verdict_needs_a_clean_tree_and_all_the_cores(note, reason, tmp_path):
    record(tmp_path, "m", 1, epochs(mnist_cpu=9, mnist_gpu=1), lambda cell: note)
    value, verdict, basis = verdicts(tmp_path)[MNIST]
    assert (value, verdict) == ("9.0×", "not tested") and basis.startswith(reason)


@pytest.mark.parametrize(
    ("interval", "noisy"), [((0.96, 1.04), False), ((0.99, 1.07), True), ((0.93, 1), True)]
)
def test_the_star_marks_an_interval_that_reaches_past_five_percent(interval, noisy, tmp_path):
    record(tmp_path, "m", 1, epochs(mnist_cpu=8), interval=interval)
    cpu, _ = Latest(load_results(tmp_path)).paper_epochs("m", "mnist")
    assert cpu.text("overall") == "8.000" + "*" * noisy


def test_results_without_notes_make_a_report(tmp_path):
    shutil.copytree(
        ROOT / "results", tmp_path / "results", ignore=shutil.ignore_patterns("*.sidecar")
    )
    done = command("report", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    page = re.sub("base64,[^ ]*", "", (tmp_path / "plots/index.html").read_text())
    assert "measured" in {row["status"] for row in table(tmp_path / "plots", "table3.csv").values()}
    assert not re.search(r"\bnan\b", page)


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
            "flops": {},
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
