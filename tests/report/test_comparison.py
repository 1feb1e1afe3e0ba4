"""Test `compare` on invented results."""

import math

import numpy as np
import pandas as pd
import pytest

from benchmarks import paper, rivals
from foldeddbn.report import compare, load_results
from foldeddbn.report.comparison import geometric_mean, remarks, standing
from invented import epochs, record, sweep

SAME = "no clear difference"


def phases(scale=1, **slower):
    """Invent MNIST's epoch, `scale` times as long as usual, with some series `slower` still."""
    usual = epochs(mnist_cpu=10)[paper.Epoch]
    return {paper.Epoch: lambda series, cell: usual(series, cell) * scale * slower.get(series, 1)}


def yardsticks(scale):
    """Invent the note of a run whose fixed work took `scale` times as long as usual."""
    return lambda cell: {"ceiling": 1e11 / scale, "peak": 2e11 / scale}


def sides(tmp_path, a, b, note_a=lambda cell: {}, note_b=lambda cell: {}, machine="box", **more):
    record(tmp_path / "a", "box", 1, a, note_a)
    record(tmp_path / "b", machine, 2, b, note_b, **more)
    return load_results(tmp_path / "a"), load_results(tmp_path / "b")


def verdicts(table):
    return dict(zip(table["series"], table["verdict"], strict=True))


def test_two_machines_give_the_ratio_of_the_stored_times(tmp_path):
    a, b = sides(tmp_path, phases(), phases(0.5, wu=1.8), yardsticks(1), yardsticks(0.5), "other")
    table = compare(a, b)
    assert list(table["series"]) == ["fp", "bp", "wu", "overall"]
    assert list(table["ratio"]) == pytest.approx([0.5, 0.5, 0.9, 0.5])
    assert list(table["verdict"]) == ["faster", "faster", SAME, "faster"]
    margin = math.exp(math.hypot(math.log(1.25), math.sqrt(2) * math.log(1.01 / 0.99) / 2))
    assert (table["ratio_low"][0], table["ratio_high"][0]) == pytest.approx(
        (0.5 / margin, 0.5 * margin)
    )
    assert geometric_mean(table) == pytest.approx((0.5**3 * 0.9) ** 0.25)
    assert verdicts(compare(b, a))["fp"] == "slower"
    assert remarks(table) == [
        "A and B were measured at different commits, so the code may differ too."
    ]


@pytest.mark.parametrize("machine", [0.85, 1, 1.4])
def test_a_slower_phase_is_told_from_a_change_in_the_machine(tmp_path, machine):
    later = phases(machine, bp=1.3)
    table = compare(*sides(tmp_path, phases(), later, yardsticks(1), yardsticks(machine)))
    assert verdicts(table) == {"fp": SAME, "bp": "slower", "wu": SAME, "overall": SAME}
    assert list(table["machine_ratio"]) == pytest.approx([machine] * 4)
    assert (table["ratio_low"] <= table["ratio"]).all()
    assert (table["ratio"] <= table["ratio_high"]).all()
    said = " ".join(remarks(table))
    assert (f"fixed work took {machine:.2f} times as long" in said) == (machine != 1)
    assert ("itself was faster" in said) == (machine < 1)


def test_a_great_change_in_the_machine_is_its_own_margin(tmp_path):
    later = phases(1.8, bp=1.3, wu=2)
    table = compare(*sides(tmp_path, phases(), later, yardsticks(1), yardsticks(1.8)))
    assert verdicts(table) == {"fp": SAME, "bp": SAME, "wu": "slower", "overall": SAME}
    assert list(table["swing"]) == pytest.approx([1.8] * 4)
    assert list(table["ratio_low"]) == pytest.approx(np.array([1, 1.3, 2, 1]) / 1.8, rel=1e-3)
    assert remarks(table)[1].startswith(
        "The machine's speed changed by a factor of up to 1.80, which is too much to correct for. "
        "For 3 rows, this comparison cannot tell"
    )


def test_the_whole_run_shows_a_change_that_a_cells_own_yardstick_missed(tmp_path):
    def peak(scale):
        return lambda cell: {"peak": 2e11 / scale} if "network" in cell else {}

    a, b = phases() | sweep(cpu=100), phases(1.8) | sweep(cpu=50)
    table = compare(*sides(tmp_path, a, b, peak(1), peak(1.2))).query("part == 'table3'")
    assert list(table["machine_ratio"]) == pytest.approx([1.2] * 4)
    assert list(table["swing"]) == pytest.approx([2] * 4) and set(table["verdict"]) == {SAME}


def test_a_yardstick_alone_makes_no_difference(tmp_path):
    table = compare(*sides(tmp_path, phases(), phases(), yardsticks(1), yardsticks(0.5)))
    assert set(table["verdict"]) == {SAME}


def test_cells_without_a_yardstick_borrow_those_of_their_run(tmp_path):
    def run(scale):
        def encoding(series, cell):
            return scale if cell["device"] == "cpu" else math.nan

        return sweep(cpu=100 / scale) | {paper.Encode: encoding}

    table = compare(*sides(tmp_path, run(1), run(2)))
    assert list(table["ratio"]) == pytest.approx([2] * 36)
    assert set(table["verdict"]) == {SAME}
    assert "itself was slower" in remarks(table)[0]


def test_samples_that_disagree_widen_the_margin(tmp_path):
    a, b = sides(tmp_path, phases(), phases(1.4), machine="other")
    assert set(compare(a, b)["verdict"]) == {"slower"}
    scattered = b.assign(samples=[[v / 1.5, v, 1.5 * v] for v in b["value"]])
    notch = 1.58 * math.log(2.5 / (1 + 1 / 1.5)) / math.sqrt(3)
    margin = math.exp(math.hypot(math.log(1.25), notch, math.log(1.01 / 0.99) / 2))
    assert list(compare(a, scattered)["ratio_low"]) == pytest.approx([1.4 / margin] * 4)


@pytest.mark.parametrize(
    ("note", "caveat", "reason"),
    [
        ({"status": "estimate"}, "one is an estimate", "an estimate and the other a measurement"),
        ({"taken": 7, "disturbed": 4}, "disturbed", "other work disturbed the machine"),
    ],
)
def test_unlike_values_get_no_verdict(tmp_path, note, caveat, reason):
    table = compare(*sides(tmp_path, phases(), phases(9), note_b=lambda cell: note))
    assert set(table["verdict"]) == {SAME} and set(table["caveat"]) == {caveat}
    assert math.isnan(geometric_mean(table))
    assert remarks(table)[-1].startswith("4 rows have no verdict") and reason in remarks(table)[-1]


@pytest.mark.parametrize(("machine", "verdict"), [("box", "slower"), ("other", SAME)])
def test_a_phase_over_a_fixed_product_compares_only_commits(tmp_path, machine, verdict):
    a, b = ({paper.Relative: lambda series, cell, v=value: v} for value in (2, 2.3))
    assert set(compare(*sides(tmp_path, a, b, machine=machine))["verdict"]) == {verdict}


def test_two_folders_may_each_be_current_in_another_version(tmp_path, monkeypatch):
    record(tmp_path / "a", "box", 1, phases())
    monkeypatch.setattr(paper.Epoch, "version", "99")
    record(tmp_path / "b", "box", 2, phases(9))
    table = compare(load_results(tmp_path / "a"), load_results(tmp_path / "b"))
    assert set(table["verdict"]) == {SAME} and set(table["caveat"]) == {"different versions"}


def test_the_papers_cells_come_first_and_each_is_the_newest(tmp_path):
    both = (
        epochs("float32", mnist_cpu=1)[paper.Epoch],
        epochs(mnist_cpu=2, olivetti_cpu=3)[paper.Epoch],
    )

    def every(series, cell):
        return next((s for s in (value(series, cell) for value in both) if s > 0), math.nan)

    for machine in ("box", "other"):
        record(tmp_path, machine, 1, {paper.Epoch: every} | sweep(cpu=100))
    record(tmp_path, "other", 2, epochs(mnist_cpu=8))
    frame = load_results(tmp_path)
    table = compare(frame.query("machine == 'box'"), frame.query("machine == 'other'"))
    assert list(table["part"]) == ["figure4"] * 34 + ["table3"] * 4 + ["table4"] * 4 + [""] * 4
    assert [params["n"] for params in table["params"][:3]] == [64, 91, 128]
    assert list(table["ratio"][34:]) == pytest.approx([4] * 4 + [1] * 8)


def test_a_side_gives_the_values_that_the_report_shows(tmp_path):
    a, _ = sides(tmp_path, phases() | sweep(cpu=100), phases(2) | sweep(cpu=50), machine="other")
    whole = sweep(cpu=25)[paper.Gemm]
    partial = {paper.Gemm: lambda s, cell: whole(s, cell) if cell["n"] == 64 else math.nan}
    record(tmp_path / "b", "other", 3, partial)
    record(tmp_path / "b", "other", 4, phases(5), lambda cell: {"dirty": True})
    b = load_results(tmp_path / "b")
    assert list(compare(a, b)["ratio"]) == pytest.approx([2] * 38)
    assert list(compare(a, b[b["commit"].str.endswith("4")])["ratio"]) == pytest.approx([5] * 4)
    assert compare(pd.concat([a, a]), pd.concat([b, b])).equals(compare(a, b))


def test_two_setups_on_a_side_are_never_mixed(tmp_path):
    record(tmp_path, "box", 1, phases(2) | sweep(cpu=50), setup="one")
    record(tmp_path, "box", 1, phases(), setup="two")
    record(tmp_path, "box", 2, phases(1.01) | sweep(cpu=100), setup="two")
    frame = load_results(tmp_path)
    old, new = (rows for _, rows in frame.groupby("date"))
    table = compare(old, new)
    assert set(table["setup_a"]) == {"two"} and list(table["ratio"]) == pytest.approx([1.01] * 4)
    assert set(compare(frame.query("setup == 'one'"), frame)["setup_b"]) == {"two"}


def test_implementations_that_took_turns_need_a_smaller_difference(tmp_path):
    def contest(series, cell):
        wanted = cell == {"network": "mnist", "device": "cpu", "precision": "float32"}
        return (
            {"foldeddbn": 1, "jax": 1.05, "numpy": 1.15}.get(series, math.nan)
            if wanted
            else math.nan
        )

    record(tmp_path, "box", 1, {rivals.EpochContest: contest})
    of = dict(list(load_results(tmp_path).groupby("series")))
    assert verdicts(compare(of["foldeddbn"], of["jax"])) == {"jax over foldeddbn": SAME}
    assert verdicts(compare(of["foldeddbn"], of["numpy"])) == {"numpy over foldeddbn": "slower"}


@pytest.mark.parametrize(
    ("interval", "verdict", "in_the_report"),
    [((0.99, 1.01), "faster", "faster"), ((0.8, 1.2), SAME, "a tie")],
)
def test_compare_and_the_report_call_the_same_contests_ties(
    tmp_path, interval, verdict, in_the_report
):
    times = {rivals.Race: lambda series, cell: {"foldeddbn": 1, "peer": 1.35}[series]}
    record(tmp_path, "box", 1, times, interval=interval, samples=[1] * 7)
    ours, theirs = (rows for _, rows in load_results(tmp_path).groupby("series"))
    row = compare(theirs, ours).iloc[0]
    assert row["verdict"] == verdict
    assert row["ratio_high"] == pytest.approx(max(1.1, interval[1] / interval[0]) / 1.35)
    assert standing(next(ours.itertuples()), next(theirs.itertuples())) == in_the_report


def test_nothing_to_compare_is_an_error(tmp_path):
    a, b = sides(tmp_path, phases(), sweep(cpu=100))
    with pytest.raises(ValueError, match="no measured cell in common"):
        compare(a, b)
    with pytest.raises(ValueError, match="second side has no measured value"):
        compare(a, b[:0])
