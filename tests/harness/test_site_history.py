"""These tests check which changes in a long history the site lists, and what its tiles show."""

from types import SimpleNamespace

import pytest

from benchmarks import rivals
from foldeddbn.harness.site_history import cannot_tell, jumps, levels, tile
from foldeddbn.report import load_results, noise
from invented import epochs, record


def line_of(rows):
    """Make a line that has a measurement at every tenth commit."""
    return {10 * i: row for i, row in enumerate(noise.readings(rows).itertuples())}


def history(tmp_path, *seconds, disturbed=(), busy=()):
    """Return the levels of a history. At the `busy` commits, fixed work takes 1.8 times as long."""
    for date, overall in enumerate(seconds):
        note = {"ceiling": 1e11 if date in busy else 1.8e11}
        note |= {"taken": 7, "disturbed": 7 * (date in disturbed)}
        record(tmp_path, "box", date + 1, epochs(mnist_cpu=overall), lambda cell, note=note: note)
    return levels(line_of(load_results(tmp_path).query("series == 'overall'")))


def listed(tmp_path, *seconds, **conditions):
    return jumps(history(tmp_path, *seconds, **conditions))


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        ((10, 11, 9.5, 10.5), []),
        ((10, 13), [[0, 10, 10, 13]]),
        ((20, 10, 13), [[10, 20, 10, 13]]),  # Only one commit had the gain.
        ((10, 13, 10.9), []),  # The slowdown was mended.
        ((10, 20, 14), [[0, 10, 10, 14]]),  # The slowdown was partly mended.
        # It slowed a little at a time.
        ((10, 11, 12, 13, 14.5), [[10, 20, 10, 12], [30, 40, 12, 14.5]]),
    ],
)
def test_a_slowdown_is_listed_while_it_lasts(tmp_path, seconds, expected):
    assert listed(tmp_path, *seconds) == expected


def test_a_disturbed_time_is_no_regression_and_hides_none(tmp_path):
    assert listed(tmp_path / "one", 10, 20, disturbed=[1]) == []
    assert listed(tmp_path / "two", 10, 20, 13, disturbed=[1]) == [[0, 20, 10, 13]]


@pytest.mark.parametrize(
    ("seconds", "busy", "expected", "undecided"),
    [
        ((10, 25), [1], [], True),  # The busy host may have slowed this work more than others.
        ((10, 25, 25), [1, 2], [], True),
        ((10, 25, 10), [1], [], False),
        ((10, 40), [1], [[0, 10, 10, 40]], False),  # The host cannot explain this much.
        ((10, 18, 24), [1, 2], [[10, 20, 18, 24]], False),  # Two busy commits can be compared.
        ((10, 18, 18, 13), [1, 2], [[0, 30, 10, 13]], False),  # The busy commits hide nothing.
        ((10, 13, 23, 23), [2, 3], [[0, 10, 10, 13]], True),  # Nor do they mend anything.
    ],
)
def test_a_busy_host_makes_no_regression_and_hides_none_for_good(
    tmp_path, seconds, busy, expected, undecided
):
    found = history(tmp_path, *seconds, busy=busy)
    assert (jumps(found), cannot_tell(found)) == (expected, undecided)


@pytest.mark.parametrize(("series", "expected"), [("foldeddbn", [[0, 10, 1, 2]]), ("peer", [])])
def test_a_slower_peer_is_no_regression_of_ours(tmp_path, series, expected):
    for date in (1, 2):
        record(tmp_path, "box", date, {rivals.Race: lambda series, cell, seconds=date: seconds})
    rows = load_results(tmp_path).query("series == @series and device == 'cpu'")
    assert jumps(levels(line_of(rows))) == expected


def test_a_tile_follows_the_same_cells_on_the_same_machine():
    def line(**seconds):
        return {int(at[1:]): SimpleNamespace(value=value) for at, value in seconds.items()}

    repeated = [line(r1=1, r2=2, r3=4), line(r2=8, r3=9), line(r3=1000), line(r1=0.001)]
    newer = [line(r4=0.5)]
    assert tile([newer, repeated]) == [(2, pytest.approx(4)), (3, pytest.approx(6))]
    assert tile([newer]) == [(4, pytest.approx(0.5))]
