import subprocess
import sys
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from foldeddbn.backends import open_backend
from foldeddbn.host import load
from foldeddbn.measure import epochs, products, sampling
from foldeddbn.measure.options import Options
from foldeddbn.measure.workloads import Workload

BACKEND = SimpleNamespace(describe=dict)


def disturbed_in_turn(monkeypatch, answers):
    answers = iter(answers)
    monkeypatch.setattr(load.Load, "disturbs", lambda *_: next(answers, False))
    monkeypatch.setattr(sampling, "LONGEST_WAIT", 0)
    monkeypatch.setattr(sampling, "RETAKE_SECONDS", 60)


def test_sampling_goes_on_while_the_interval_is_wide(monkeypatch):
    times = iter([0.1] * 7 + [0.2, 0.05] + [0.1] * 99)
    monkeypatch.setattr(sampling, "timed", lambda *_: next(times))
    counts = []
    for _ in range(2):
        sampler = sampling.Sampler(sampling.Watch(BACKEND, Options()), None, None, 0.1)
        sampling.take_in_turn([sampler])
        counts.append(len(sampler.samples))
    assert counts[0] == 7 < counts[1] < 20


def test_a_sweep_takes_its_sizes_in_turn(monkeypatch):
    order, take = [], sampling.Sampler.take
    monkeypatch.setattr(sampling.Sampler, "take", lambda own: order.append(own) or take(own))
    products.gemm([64, 91, 128], "cpu", "float32", Options(samples=3))
    assert order == order[:3] * 3 and len(set(order)) == 3


def test_a_disturbed_sample_is_taken_again_and_counted(monkeypatch):
    disturbed_in_turn(monkeypatch, [True, True, False])
    values, counts = iter("abc"), Counter()
    assert sampling.Watch(BACKEND, Options()).take(values.__next__, counts) == "c"
    assert counts == {"taken": 1, "retakes": 2, "disturbed": 0}


def test_retakes_end_with_their_budget(monkeypatch):
    disturbed_in_turn(monkeypatch, [True] * 999)
    monkeypatch.setattr(sampling, "RETAKE_SECONDS", 0.05)
    watch, counts = sampling.Watch(BACKEND, Options()), Counter()
    for _ in range(4):
        watch.take(lambda: time.sleep(0.03), counts)
    assert counts["disturbed"] == 4 and 1 <= counts["retakes"] <= 2


def test_a_disturbed_epoch_is_taken_again(monkeypatch):
    monkeypatch.setattr(sampling, "CEILING_SIZE", 64)
    disturbed_in_turn(monkeypatch, [False, True])
    work = Workload.of_noise((30, 20, 4), 20, 100)
    result = epochs.fine_tuning(work, open_backend(), "decoder", Options())
    assert (result.notes["retakes"], len(result.series["fp"])) == (1, 7)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        (Options(), 3),
        (Options(full=True), 7),
        (Options(comparing=True), 7),
        (Options(samples=5), 5),
    ],
)
def test_slow_epochs_keep_to_a_budget_unless_told_otherwise(options, count, monkeypatch):
    monkeypatch.setattr(sampling, "CEILING_SIZE", 64)
    monkeypatch.setattr(epochs, "OTHER_SECONDS", 0)
    work = Workload.of_noise((30, 20, 4), 20, 100)
    assert len(epochs.fine_tuning(work, open_backend(), "decoder", options).series["fp"]) == count


def test_other_work_on_every_core_is_seen():
    spin = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    others = [subprocess.Popen(spin, stdout=subprocess.PIPE) for _ in load.cores()]
    try:
        for other in others:
            other.stdout.readline()
        watched = load.Load()
        time.sleep(0.5)
        assert watched.disturbs(threads=len(others)) and watched.cores() > 0.2
    finally:
        for other in others:
            other.kill()
            other.communicate()
