"""These tests check which changes in a long history the site lists, and what its tiles show."""

from types import SimpleNamespace

import pytest

from foldeddbn.harness.site_history import jumps, levels, tile
from foldeddbn.report import load_results, noise
from invented import epochs, record


def listed(tmp_path, *seconds, disturbed=()):
    """Return the jumps in a history that has a measurement at every tenth commit."""
    for date, overall in enumerate(seconds):
        note = {"ceiling": 1e11, "taken": 7, "disturbed": 7 * (date in disturbed)}
        record(tmp_path, "box", date + 1, epochs(mnist_cpu=overall), lambda cell, note=note: note)
    rows = noise.readings(load_results(tmp_path).query("series == 'overall'"))
    return jumps(levels({10 * i: row for i, row in enumerate(rows.itertuples())}))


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


def test_a_tile_follows_the_same_cells_on_the_same_machine():
    def line(**seconds):
        return {int(at[1:]): SimpleNamespace(value=value) for at, value in seconds.items()}

    repeated = [line(r1=1, r2=2, r3=4), line(r2=8, r3=9), line(r3=1000), line(r1=0.001)]
    newer = [line(r4=0.5)]
    assert tile([newer, repeated]) == [(2, pytest.approx(4)), (3, pytest.approx(6))]
    assert tile([newer]) == [(4, pytest.approx(0.5))]
