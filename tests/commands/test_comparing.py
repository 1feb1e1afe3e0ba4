"""These tests run `foldeddbn compare` on invented results."""

import math

import pandas as pd
import pytest
from typer.testing import CliRunner

from benchmarks import paper
from foldeddbn.cli import app
from foldeddbn.errors import UserError
from foldeddbn.records import labels
from invented import epochs, record, sweep

ONE, TWO = "py3.11-openblas-Haswell-1t-0a1b2c", "py3.11-openblas-Haswell-2t-3d4e5f"
OLD, NEW = "abcd1" * 8, "abcd2" * 8


@pytest.fixture
def results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "results"
    record(folder, "box", 1, epochs(mnist_cpu=8), setup=TWO, commit=OLD)
    record(folder, "box", 2, epochs(mnist_cpu=10), setup=TWO, commit=NEW)
    record(folder, "box", 2, epochs(mnist_cpu=19), setup=ONE, commit=NEW)
    record(folder, "laptop", 2, epochs(mnist_cpu=0.4, olivetti_cpu=None), setup=TWO, commit=NEW)
    labels.choose(folder / "laptop", "=Slim | light, <b>")
    return folder


def run(*args):
    return CliRunner().invoke(app, ["compare", *args], catch_exceptions=False).output


def test_it_prints_both_times_the_ratio_the_verdict_and_the_mean(results):
    assert run("1 thread", "box, 2 threads").splitlines() == [
        "A: box, 1 thread, at abcd2abc",
        "B: box, 2 threads, at abcd2abc",
        "",
        "                                        A         B    B/A  B is",
        "Table III: mnist, cpu, float64, decoder, plain",
        "  FP                               9.50 s    5.00 s   0.53  faster",
        "  BP                               5.70 s    3.00 s   0.53  faster",
        "  WU                               3.80 s    2.00 s   0.53  faster",
        "  Overall                          19.0 s    10.0 s   0.53  faster",
        "",
        "Of 4 rows, B is faster in 4 and slower in 0.",
        "Geometric mean of B's times over A's: 0.53",
    ]


@pytest.mark.parametrize(
    ("a", "b", "mean"),
    [
        ("abcd1", NEW, "1.25"),
        ("box, abcd1", "1t", "2.38"),
        (ONE, "box", "0.53"),
        ("=slim | light, <b>", "BOX", "25.00"),
        ("slim", "results, 1 thread", "47.50"),
    ],
)
def test_a_side_is_any_name(results, a, b, mean):
    assert run(a, b).endswith(f"A's: {mean}\n")


def test_a_side_can_be_a_branch_or_a_folder(project, tmp_path, monkeypatch):
    monkeypatch.chdir(project.path)
    record(project.path / "results", "box", 1, epochs(mnist_cpu=8), commit=project.first)
    record(project.path / "results", "box", 2, epochs(mnist_cpu=9), commit=project.commit(3))
    record(tmp_path / "away/results", "box", 3, epochs(mnist_cpu=2), commit=NEW)
    printed = run("HEAD~1", "../away")
    assert "B: box, at abcd2abc, in .." in printed and printed.endswith("A's: 0.25\n")


def test_it_says_what_it_left_out(results):
    printed = " ".join(run("box", "laptop").split())
    assert "A also matches these, which are left out: box, 1 thread." in printed
    assert "B has a failure in paper.Epoch('olivetti', 'cpu'" in printed


def test_everything_fits_80_columns(results):
    def memory(size):
        return {paper.Memory: lambda series, cell: size if "mnist" in cell.values() else math.nan}

    record(results, "a" * 90, 3, sweep(cpu=1, gpu=1e4) | memory(3 * 2**20))
    record(results, "b", 3, sweep(cpu=1e3, gpu=1e4) | memory(2**31), lambda cell: {"dirty": True})
    for machine, status in (("a" * 90, "estimate"), ("b", "measured")):
        record(results, machine, 4, epochs(mnist_cpu=1), lambda cell, s=status: {"status": s})
    lines = run("a" * 90, "b").splitlines()
    assert max(map(len, lines + run().splitlines())) == 80
    rows = [" ".join(line.split()) for line in lines]
    assert "n = 64, cpu, float64 2.16 ms 2.16 µs 0.001 faster" in rows
    assert "mnist, float32 3.00 MiB 2048 MiB 682.67 larger" in rows
    assert "Overall 1.00 s 1.00 s 1.00 (one is an estimate)" in rows
    assert "Values from a tree with uncommitted changes are among B's." in rows


def test_without_arguments_it_lists_the_choices(results):
    assert run().splitlines()[10:14] == [
        "box, 2 threads",
        "  machine          box",
        f"  setup            {TWO}",
        "  commits          abcd2abc, abcd1abc",
    ]


def test_it_writes_csv_and_markdown_in_which_a_label_stays_text(results, tmp_path):
    run("laptop", "1t", "--out", "table.csv")
    table = pd.read_csv(tmp_path / "table.csv")
    assert list(table["ratio"]) == [47.5] * 4 and list(table["value_b"]) == [9.5, 5.7, 3.8, 19]
    run("laptop", "1t", "--out", "table.md")
    text = (tmp_path / "table.md").read_text("utf-8")
    assert r"A: =Slim \| light, &lt;b&gt;, at" in text
    assert "| FP | 200 ms | 9.50 s | 47.50 | slower |" in text and text.endswith("47.50\n")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["box"], "two sides"),
        (["box", "bo"], "matches 'bo'"),
        (["box", "laptop, 1 thread"], "matches 'laptop, 1 thread'"),
        (["box", "abcd"], "Several commits"),
        (["box", ""], "empty name"),
        (["box", "laptop", "--out", "table.xlsx"], r"\.csv or \.md"),
        (["box", "laptop", "--results", "nowhere"], "nowhere holds no results"),
    ],
)
def test_bad_arguments_get_a_clear_error(results, args, message):
    with pytest.raises(UserError, match=message):
        run(*args)
