"""Test the report on invented results, which never leave a temporary folder."""

import math
import re
import shutil
import subprocess

import pandas as pd
import pytest
from matplotlib.text import Text

import pages
from benchmarks import complexity, learning, paper, rivals
from conftest import ROOT
from foldeddbn.records import folders
from foldeddbn.records.result import Result
from foldeddbn.report import figure4, load_results, table3, table4
from foldeddbn.report.claims import claims
from foldeddbn.report.complexity import cost_models
from foldeddbn.report.fused import fused_mode
from foldeddbn.report.latest import Latest
from foldeddbn.report.learning import best, folding
from foldeddbn.report.peers import peers
from foldeddbn.report.products import products
from foldeddbn.report.terminal import summary
from foldeddbn.report.wording import duration, faster
from foldeddbn.report.write import write_report
from invented import epochs, every_state, gemm, record, sweep

AWKWARD = "=<b>&_%=1$x^$"
MNIST = "GPU speedup on MNIST"


def table(folder, name):
    return {(row["source"], row["platform"]): row for row in pages.file(folder, name)}


def latest(folder):
    return Latest(load_results(folder))


def verdicts(folder):
    rows = claims(latest(folder)).rows
    return {row["Claim"]: [row["Measured"].text, row["Verdict"], row["Reason"]] for row in rows}


def test_each_machine_has_its_own_verdict(tmp_path):
    record(tmp_path, "a", 2, epochs(mnist_cpu=8, mnist_gpu=0.5, olivetti_cpu=9, olivetti_gpu=1))
    record(tmp_path, "b", 1, epochs(mnist_cpu=8, mnist_gpu=0.5, olivetti_cpu=9, olivetti_gpu=3))
    section = claims(latest(tmp_path))
    found = [(row["Machine"].text, row["Verdict"]) for row in section.rows if row["Machine"]]
    assert found == [("a", "holds"), ("b", "holds"), ("a", "holds"), ("b", "differs")]
    assert section.lead.startswith(
        "Of the paper's 8 claims, 1 holds, 1 holds on some machines only"
    )


def test_tables_keep_text_as_text_and_the_same_results_give_the_same_bytes(tmp_path):
    results, out = tmp_path / "results", tmp_path / "plots"
    times = epochs(mnist_cpu=8, mnist_gpu=0.5, olivetti_cpu=None)
    record(results, AWKWARD, 1, times | {paper.Gemm: gemm})
    write_report(results, out)
    three, four, name = table(out, "table3.csv"), table(out, "table4.csv"), f"'{AWKWARD}"
    assert ",".join(three["paper", "CPU"]).startswith(
        "source,platform,FP,BP,WU,Overall,status,data,commit"
    )
    assert ",".join(three["paper", "CPU"].values()).startswith(
        "paper,CPU,7.4648,3.8836,3.3239,14.6724,published"
    )
    speedup, gpu = three[name, "Speedup"], three[name, "GPU"]
    assert [speedup[c] for c in ("Overall", "status", "unit", "precision")] == [
        "16",
        "measured",
        "ratio",
        "float64",
    ]
    assert [gpu[c] for c in ("Overall_low", "Overall_high", "hardware", "samples")] == [
        "0.495",
        "0.505",
        "Some GPU",
        "7",
    ]
    assert [(four[name, p]["status"], four[name, p]["FP"]) for p in ("CPU", "GPU")] == [
        ("failed", ""),
        ("skipped", ""),
    ]
    markdown, latex = (out / "table4.md").read_text("utf-8"), (out / "table3.tex").read_text()
    assert r"=&lt;b&gt;&amp;\_%=1\$x^\$ | CPU | failed" in markdown
    assert r"=\textless{}b\textgreater{}\&\_\%=1\$x\textasciicircum{}\$, float64" in latex
    assert "<b>" not in pages.source(out) and "<b>" not in (out / "methods.md").read_text("utf-8")
    assert pages.table(out, "table3")[3]["Source"] == AWKWARD
    write_report(results, tmp_path / "again")
    for path in out.iterdir():
        assert path.read_bytes() == (tmp_path / "again" / path.name).read_bytes(), path.name


def test_scripts_get_the_files_numbers(tmp_path):
    every_state(tmp_path / "results")
    record(tmp_path / "results", "single", 3, epochs("float32", olivetti_cpu=3))
    write_report(tmp_path / "results", tmp_path)
    frame = load_results(tmp_path / "results")
    for name, made in {"table3": table3(frame), "table4-float32": table4(frame, "float32")}.items():
        stored = pd.read_csv(tmp_path / f"{name}.csv")
        assert list(stored) == list(made) and stored["Overall"].notna().any()
        pd.testing.assert_frame_equal(
            *(x.select_dtypes("float").dropna(axis=1, how="all") for x in (made, stored))
        )
    points = pd.read_csv(tmp_path / "figure4.csv").query("machine == 'laptop'")
    (axes,) = figure4(frame.query("machine == 'laptop'")).axes
    assert [y for line in axes.lines for y in line.get_ydata()] == pytest.approx(
        list(points["gflops"]), rel=1e-5
    )
    small = figure4(frame, "column")
    texts = " ".join(text.get_text() for text in small.findobj(Text))
    assert (
        small.get_figwidth() == 3.48
        and "big-box" in texts
        and not re.search("0000000|3d4e5f", texts)
    )


def test_figure_4_fits_its_sizes_and_takes_ratios_at_one_size(tmp_path):
    def falling(series, cell):
        known = (cell["device"], cell["precision"]) == ("cpu", "float64") and cell["n"] <= 512
        return 2 * cell["n"] ** 3 / (9e10 if cell["n"] == 64 else 5e10) if known else math.nan

    record(
        tmp_path,
        "a",
        1,
        {
            paper.Gemm: lambda s, c: (
                gemm(s, c) if c["n"] <= 1024 and c["device"] == "cpu" else math.nan
            )
        },
    )
    record(tmp_path, "b", 1, {paper.Gemm: falling})
    row = products(latest(tmp_path)).rows[-1]
    assert (row["Best (GFLOPS)"].text, row["At n"].text) == ("90.0", "64")
    assert row["Best (GFLOPS)"].spread == pytest.approx((90 / 1.01, 90 / 0.99))
    assert (row["Ratio"].text, row["Ratio"].note) == ("0.50×", "at n = 512")
    assert figure4(load_results(tmp_path)).axes[0].get_xlim()[1] == 1280


def test_no_file_is_empty_or_stale(tmp_path):
    record(tmp_path / "whole", "m", 1, epochs(mnist_cpu=8, olivetti_cpu=9) | sweep(cpu=9))
    record(tmp_path / "part", "m", 1, epochs(mnist_cpu=8))
    write_report(tmp_path / "whole", out := tmp_path / "plots")
    (out / "figure4-mine.png").write_text("a user's own")
    write_report(tmp_path / "part", out)
    assert {path.stem for path in out.glob("[!.]*")} == {
        "index", "methods", "table1", "table2", "table3", "phases-mnist", "figure4-mine"
    }  # fmt: skip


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


def test_a_speedup_never_joins_two_commits_or_setups(tmp_path):
    record(tmp_path / "r", "m", 1, epochs(mnist_cpu=8, mnist_gpu=1, olivetti_gpu=1))
    record(tmp_path / "r", "m", 2, epochs(mnist_cpu=20, olivetti_cpu=30))
    record(tmp_path / "r", "m", 2, epochs(olivetti_gpu=2), setup="other")
    write_report(tmp_path / "r", tmp_path)
    found = {
        (name, row["setup"], row["platform"]): (row["Overall"], row["commit"][:8])
        for name in ("table3", "table4")
        for row in pages.file(tmp_path, f"{name}.csv")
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
    assert pages.table(tmp_path, "table3")[-1]["Remarks"] == "other commit"
    assert "20.0 s on " in pages.text(tmp_path) and "a speedup of" not in pages.text(tmp_path)


def test_rows_from_an_older_commit_say_so(tmp_path):
    def race(on):
        return {rivals.Race: lambda series, cell: 1 if cell["device"] == on else math.nan}

    results = tmp_path / "results"
    first = epochs(mnist_cpu=8, olivetti_cpu=9) | sweep(cpu=9, gpu=90) | race("cpu")
    record(results, "a", 1, first)
    record(results, "b", 1, epochs(mnist_cpu=4) | sweep(cpu=5))
    write_report(results, tmp_path / "one")
    assert not re.search("(?i)older commit|two commits|2 commits", pages.text(tmp_path / "one"))

    record(results, "a", 2, epochs(mnist_cpu=7) | sweep(cpu=10) | race("gpu"))
    shown = write_report(results, out := tmp_path / "two")
    older = "older commit"
    for name, remarks in {
        "table3": ["", "", "", "", older],
        "figure4": ["", "", older, older, older, older],
        "peers": [older, ""],
        "machines": ["two commits"] * 3,
    }.items():
        assert [row["Remarks"] for row in pages.table(out, name)] == remarks
    assert "Remarks" not in pages.table(out, "table4")[0]  # Its one commit is old, but unmixed.
    for name in ("table3.md", "table3.tex"):
        assert "means that the row is from earlier code" in (out / name).read_text("utf-8")
    figures = figure4(load_results(results)), peers(shown).figures["peers"]
    assert {" ".join(text.get_text().split()) for f in figures for text in f.findobj(Text)} >= {
        "a (older commit for the GPU in float32 and GPU in float64)",
        "b, older commit",
        "MNIST to error 5.0891: the fastest peer",  # A remark would seem to be about the peer.
    }
    assert "The values come from 2 commits of foldeddbn." in pages.text(out, "methods")
    assert "These rows come from 2 different commits." in summary(shown, out)


def test_a_fast_cards_rates_have_commas_and_each_machine_has_its_contests(tmp_path):
    def products_of(series, cell):
        fast = (cell["device"], cell["precision"]) == ("gpu", "bfloat16")
        return 2 * cell["n"] ** 3 / 7e14 + 1e-5 * (cell["n"] < 4096) if fast else math.nan

    for machine, theirs in {"a": 2, "b": 0.5}.items():
        race = {rivals.Race: lambda series, cell, t=theirs: t if series == "peer" else 1}
        record(tmp_path, machine, 1, {paper.Gemm: products_of} | race)
    assert products(latest(tmp_path)).lead == "Your GPU reaches 700,000 GFLOPS in bfloat16."
    assert figure4(load_results(tmp_path)).axes[0].yaxis.get_major_formatter()(1e6) == "1,000,000"
    section = peers(latest(tmp_path))
    assert list(section.figures) == ["peers", "peers-2"]
    assert section.lead == (
        "Of 2 comparisons on your machine, foldeddbn wins 2, at 2.00 times the peer's speed. "
        "Of 2 comparisons on b, foldeddbn loses 2, at 0.50 times the peer's speed."
    )


def test_of_the_projects_machines_one_with_a_gpu_comes_first(tmp_path):
    record(tmp_path, "a", 1, epochs(mnist_cpu=8) | sweep(cpu=9))
    record(tmp_path, "b", 1, epochs(mnist_cpu=8, mnist_gpu=1))
    systems = Latest(load_results(tmp_path).assign(own=False)).systems
    assert [system.machine for system in systems] == ["b", "a"]


def test_a_partial_row_displaces_no_whole_one_and_the_reader_is_told(tmp_path):
    record(tmp_path, "m", 1, epochs(mnist_cpu=8))
    whole = epochs(mnist_cpu=9)[paper.Epoch]
    record(
        tmp_path, "m", 2, {paper.Epoch: lambda s, cell: whole(s, cell) if s == "fp" else math.nan}
    )
    assert list(table3(load_results(tmp_path)).loc[3, ["FP", "Overall"]]) == [4, 8]
    assert summary(latest(tmp_path), tmp_path).startswith("Warning: An earlier commit's values")


def test_a_cell_that_now_fails_is_shown_as_failed(tmp_path):
    record(tmp_path, "m", 1, epochs(mnist_cpu=8))
    record(tmp_path, "m", 2, epochs(mnist_cpu=None))
    assert table3(load_results(tmp_path)).loc[3, "status"] == "failed"


def test_the_fused_mode_is_paired_at_the_newest_commit_that_has_both(tmp_path):
    def both(plain, fused):
        def seconds(series, cell):
            usual = list(cell.values())[:4] == ["mnist", "cpu", "float64", "decoder"]
            return (
                {"plain": plain, "fused": fused}.get(cell["launch"], math.nan)
                if usual
                else math.nan
            )

        return {paper.Epoch: seconds}

    record(tmp_path, "m", 1, both(6, 8))
    record(tmp_path, "m", 2, both(5, math.nan))
    (row,) = fused_mode(latest(tmp_path)).rows
    assert (row["Library's time"].text, row["Ratio"].text) == ("6.00 s", "0.75×")
    assert row["Ratio"].spread == pytest.approx((0.75 * 0.99 / 1.01, 0.75 * 1.01 / 0.99))


@pytest.mark.parametrize(
    ("fused", "verdict", "tally"),
    [(4, "faster", "wins 1"), (5.5, "a tie", "ties 1"), (9, "slower", "loses 1")],
)
def test_the_fused_mode_ties_within_the_noise_between_runs(fused, verdict, tally, tmp_path):
    def seconds(series, cell):
        usual = list(cell.values())[:4] == ["mnist", "cpu", "float64", "decoder"]
        return {"plain": 6, "fused": fused}.get(cell["launch"], math.nan) if usual else math.nan

    record(tmp_path, "m", 1, {paper.Epoch: seconds})
    section = fused_mode(latest(tmp_path))
    assert section.rows[0]["Fused is"] == verdict
    assert section.lead.endswith(f"Of 1 comparison, it {tally}.")
    texts = [text.get_text() for text in section.figures["fused"].findobj(Text)]
    assert ("1.09×, a tie" in texts) == (verdict == "a tie")


def test_a_sentence_names_no_winner_within_the_noise_between_runs():
    assert faster("A", "B", 1.2) == "A is about as fast as B"
    assert faster("A", "B", 1 / 1.3) == "B is 1.3 times as fast as A"


@pytest.mark.parametrize(
    ("note", "precision"), [({"precision": "bfloat16"}, "bfloat16"), ({}, "float32")]
)
def test_the_lowest_error_comes_with_its_precision(note, precision, tmp_path):
    def value(series, cell):
        return {"error": 2.5, "seconds": 400}[series] if cell["device"] == "cpu" else math.nan

    record(tmp_path, "m", 1, {learning.Best: value}, lambda _: note)
    section = best(latest(tmp_path))
    assert [row["Precision"] for row in section.rows] == [precision]
    assert section.lead.endswith(f"error of 2.50 on MNIST, after training in {precision}.")


@pytest.mark.parametrize(
    ("contest", "unnoted"),
    [(rivals.RbmContest, "100"), (rivals.RecipeContest, "128"), (rivals.Race, "75")],
)
def test_a_contest_shows_its_batch_size_whether_or_not_it_was_noted(contest, unnoted, tmp_path):
    record(tmp_path, "m", 1, {contest: lambda series, cell: 1})
    assert {row["Batch"].text for row in peers(latest(tmp_path)).rows} == {unnoted}
    record(tmp_path, "m", 2, {contest: lambda series, cell: 1}, lambda _: {"batch_size": 64})
    assert {row["Batch"].text for row in peers(latest(tmp_path)).rows} == {"64"}


@pytest.mark.parametrize(
    ("theirs", "note", "verdict"),
    [
        (2, {}, "faster"),
        (1.03, {}, "a tie"),
        (0.5, {}, "slower"),
        (2, {"taken": 7, "disturbed": 7}, "no verdict"),
    ],
)
def test_the_fastest_peer_decides_a_contest(theirs, note, verdict, tmp_path):
    def seconds(series, cell):
        chosen = list(cell.values()) == ["mnist", "cpu", "float32"]
        return {"foldeddbn": 1, "jax": theirs}.get(series, 9) if chosen else math.nan

    record(tmp_path, "m", 1, {rivals.EpochContest: seconds}, lambda _: note)
    (row,) = peers(latest(tmp_path)).rows
    assert (row["Peer"].text, row["Ratio"].data, row["We are"]) == ("JAX", theirs, verdict)


def test_a_card_that_could_not_be_used_is_not_called_absent(tmp_path):
    skip = {"status": "skipped", "reason": "Its driver is too old.", "facts": {}}
    path = record(
        tmp_path,
        "m",
        1,
        epochs(mnist_cpu=8, mnist_gpu=777),
        lambda c: skip if c["device"] == "gpu" else {},
    )
    result = Result.read(path)
    for series in result.series.values():
        for cell, entry in series.entries.items():
            entry.columns["result"] *= math.nan if "'gpu'" in cell else 1
    result.write(path)
    assert verdicts(tmp_path)[MNIST][2] == "the GPU could not be used"
    assert "The GPU was skipped. Its driver is too old." in summary(latest(tmp_path), tmp_path)


@pytest.mark.parametrize(
    ("note", "reason"),
    [
        ({"status": "estimate"}, "needs a full run"),
        ({"dirty": True}, "needs a clean tree"),
        ({"taken": 7, "disturbed": 4}, "needs a quiet machine"),
        ({"facts": {"threads": 1, "usable_cores": 8}}, "needs all 8 cores, and had 1"),
    ],
)
def test_a_verdict_needs_a_clean_quiet_run_on_all_the_cores(note, reason, tmp_path):
    on_the_cpu = {"cpu": note, "gpu": {}}
    record(tmp_path, "m", 1, epochs(mnist_cpu=9, mnist_gpu=1), lambda c: on_the_cpu[c["device"]])
    value, verdict, basis = verdicts(tmp_path)[MNIST]
    assert (value, verdict) == ("9.0×", "not tested") and basis.startswith(reason)
    assert f"A verdict {reason}" in " ".join(summary(latest(tmp_path), tmp_path).split())


def test_a_library_that_stops_short_of_the_cores_is_named_and_earns_no_verdict(tmp_path):
    facts = {"threads": 96, "usable_cores": 96, "blas_threads": 64}
    record(tmp_path, "m", 1, sweep(cpu=1, gpu=99), lambda cell: {"facts": facts})
    assert (
        verdicts(tmp_path)["GPU speedup on float64 products"][2] == "needs all 96 cores, and had 64"
    )
    texts = [text.get_text() for text in figure4(load_results(tmp_path)).findobj(Text)]
    assert "m, the library stops at 64 threads" in texts


@pytest.mark.parametrize(
    ("interval", "noisy"), [((0.96, 1.04), False), ((0.99, 1.07), True), ((0.93, 1), True)]
)
def test_the_star_marks_an_interval_that_reaches_past_five_percent(interval, noisy, tmp_path):
    record(tmp_path, "m", 1, epochs(mnist_cpu=8), interval=interval)
    assert ("8.000*" in summary(latest(tmp_path), tmp_path)) == noisy


def test_results_without_notes_make_a_report(tmp_path):
    shutil.copytree(
        ROOT / "results", tmp_path / "results", ignore=shutil.ignore_patterns("*.sidecar")
    )
    write_report(tmp_path / "results", tmp_path / "plots")
    assert "measured" in {row["status"] for row in table(tmp_path / "plots", "table3.csv").values()}
    page = pages.text(tmp_path / "plots")
    assert not re.search(r"\bnan\b", page) and '"Notes lost" means' in page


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
    (row,) = cost_models(latest(tmp_path)).rows
    found = [row[name].text for name in ("Unseen shapes", "Median gap", "Worst gap", "a", "b")]
    assert found == ["10", "0.0%", "0.0%", "1.00", "90.0"]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs git")
def test_git_tracks_the_recorded_results_and_their_report_and_nothing_else():
    line = ["git", "ls-files", "plots", "results/*/*-*.json"]
    tracked = subprocess.check_output(line, cwd=ROOT, text=True).split()
    results = [name.removeprefix("results/") for name in tracked if name.startswith("results/")]
    assert sorted(results) == sorted(folders.RECORDED)
    assert all(name.startswith(("results/", "plots/recorded/")) for name in tracked)


def test_a_collapsed_run_is_called_so(tmp_path):
    errors = {"pca_error": 14, "exact_error": 53}
    record(tmp_path, "a", 1, {learning.Folding: lambda series, cell: errors.get(series, 7)})
    rows = folding(latest(tmp_path)).rows
    assert {row["Network"] for row in rows if row["Test error"].note == "collapsed"} == {
        "Folded, exact gradient"
    }


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(1.36e-5, "13.6 µs"), (0.25, "250 ms"), (9.9996, "10.0 s"), (821.3, "821 s")],
)
def test_a_time_has_the_unit_that_suits_it(seconds, text):
    assert duration(seconds) == text
