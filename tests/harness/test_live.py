"""These tests check what a command prints while a benchmark runs."""

import io
from collections import Counter
from types import SimpleNamespace

import numba
import pytest
from rich.console import Console

from foldeddbn.harness.groups import groups
from foldeddbn.harness.live import Live, minutes
from foldeddbn.host import load
from foldeddbn.measure import news, sampling
from foldeddbn.measure.options import Options


@pytest.fixture
def printed(tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDEDDBN_NEWS", str(tmp_path / "news"))
    output = io.StringIO()
    live = Live(tmp_path / "news", Console(file=output, soft_wrap=True))
    live.start(cells=2)

    def lines():
        live.catch_up()
        return [line.strip() for line in output.getvalue().splitlines()]

    lines.live = live
    return lines


def test_compiling_is_said_once(printed):
    news.tell_of_compiling()
    assert numba.njit(lambda: 1)() + numba.njit(lambda: 2)() == 3
    assert printed() == ["Compiling the CPU's kernels for this step. Later runs reuse them."]


def test_waiting_for_a_busy_machine_is_said_once(printed, monkeypatch):
    answers = iter([True, True, False])
    monkeypatch.setattr(load.Load, "disturbs", lambda *_: next(answers))
    monkeypatch.setattr(sampling, "LONGEST_WAIT", 0)
    monkeypatch.setattr(sampling, "RETAKE_SECONDS", 60)
    sampling.Watch(SimpleNamespace(describe=dict), Options()).take(int, Counter())
    assert printed() == ["Other work is using the cores. Waiting, and taking that sample again."]


def test_results_skips_and_warnings_are_printed_and_only_what_is_done_is_settled(printed):
    def land(key, note, series=None):
        cell = {"key": key, "cell": {"precision": key}, "note": note, "series": series or {}}
        news.tell(cells=[cell], units={"bytes": "bytes"})

    land("a", {"status": "measured", "warnings": ["Busy: 1 core."]}, {"bytes": [3 * 2**20]})
    land("b", {"status": "measured", "warnings": ["Busy: 2 cores."]}, {"bytes": [2**20]})
    land("c", {"status": "skipped", "reason": "It is too large."})
    land("d", {"status": "skipped", "reason": "Time was up.", "late": True})
    land("e", {"status": "failed", "reason": "It was planted."})
    assert printed() == [
        "a: 3.00 MiB",
        "Warning: Busy: 1 core.",
        "b: 1.00 MiB",
        "c: Skipped. It is too large.",
        "d: Skipped. Time was up.",
        "e: Failed. It was planted.",
    ]
    assert printed.live.settled == {"a", "b", "c"}


@pytest.mark.parametrize(("gflops", "text"), [(90, "about 5 minutes"), (180, "about 4 minutes")])
def test_the_expected_time_follows_the_cpus_rate(gflops, text):
    on_the_cpu = groups(lambda _, cell: cell.get("device") == "cpu", gflops=gflops)
    assert minutes(sum(group.cost for group in on_the_cpu if group.part)) == text
