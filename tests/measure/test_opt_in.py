"""The long measurements, on a tiny problem in MNIST's place."""

import time

import numpy as np
import pytest

from benchmarks.peers import contests, race
from conftest import pixels
from foldeddbn.backends.cpu import features
from foldeddbn.core.finetuning import FineTuner
from foldeddbn.data import paper, warps
from foldeddbn.host import revision
from foldeddbn.host.load import Load
from foldeddbn.measure import learning, memory, replication, sampling
from foldeddbn.measure.options import Options

TINY = paper.Experiment((16, 12, 8, 3), 100, 600)


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    X = (255 * pixels(TINY.rows, 16)).astype("u1")
    monkeypatch.setattr(paper, "load", lambda name, split="train": X)
    monkeypatch.setitem(paper.EXPERIMENTS, "mnist", TINY)
    monkeypatch.setattr(race, "SIZES", TINY.sizes)
    monkeypatch.setattr(sampling, "CEILING_SIZE", 64)
    for module in (contests, race):
        monkeypatch.setattr(module, "LIBRARIES", ["numpy"])


def test_a_finished_replication_is_recorded_without_training_again(tmp_path):
    options = Options(checkpoints=str(tmp_path))
    first = replication.replicate("mnist", "cpu", "float64", options)
    assert len(first.notes["curve"]) == 200 and first.series["after"] < first.series["before"]
    again = replication.replicate(
        "mnist", "cpu", "float64", options, lambda *_: pytest.fail("it trained")
    )
    assert again.series == first.series


def test_unfolding_doubles_the_weights():
    result = learning.folding("adam")
    counts, series = result.notes["parameters"], result.series
    assert counts["unfolded"] - counts["exact"] == 16 * 12 + 12 * 8 + 8 * 3
    assert series["unfolded_bytes"] > series["exact_bytes"] and len(series["decoder_seconds"]) == 10


def test_the_best_recipe_learns():
    result = learning.best_error("cpu")
    assert result.series["error"][0] < pixels(600, 16).var(axis=0).sum() / 2
    assert result.notes["precision"] == ("bfloat16" if features.BFLOAT16 else "float32")


def test_a_shift_moves_an_image_by_at_most_its_limit():
    y, x = np.indices((15, 15)) - 7
    blob = (255 * np.exp(-(x**2 + y**2) / 6)).round().astype("u1").reshape(1, -1)
    copies = warps.with_warped_copies(blob, 40 * warps.GROUP, 0, shift=0.5).astype(float)
    centres = copies @ np.stack([x.ravel(), y.ravel()], axis=1) / copies.sum(axis=1, keepdims=True)
    assert all(0.4 < farthest < 0.52 for farthest in abs(centres).max(axis=0))


def test_a_warp_of_no_strength_changes_nothing():
    X = paper.load("mnist")
    assert np.array_equal(warps.with_warped_copies(X, 2, 0), np.tile(X, (2, 1)))


HOARD = 200 * 2**20


def hoarding(function):
    """`function`, with HOARD more bytes in use for a moment."""

    def hoard(*args, **options):
        held = np.ones(HOARD, "u1")
        time.sleep(0.2)
        del held
        return function(*args, **options)

    return hoard


@pytest.mark.parametrize(
    "measure",
    [lambda: memory.peak_memory("mnist", "float32"), lambda: memory.streaming(2)],
    ids=["peak", "streaming"],
)
def test_memory_that_training_takes_for_a_moment_is_counted(measure, monkeypatch):
    measure()  # compiles
    (usual,) = measure().series["bytes"]
    monkeypatch.setattr(FineTuner, "assemble", hoarding(FineTuner.assemble))
    (more,) = measure().series["bytes"]
    assert more - usual == pytest.approx(HOARD, rel=0.1)


def test_memory_is_compared_with_what_training_needs():
    weights, units = 16 * 12 + 12 * 8 + 8 * 3, 16 + 12 + 8 + 3
    needed = 600 * 16 + 4 * (weights + 4 * 100 * units)
    assert memory.peak_memory("mnist", "float32").notes["needed"] == needed
    assert memory.streaming(2).notes["rows"] == 1200


def test_peers_take_turns_and_a_wrong_one_gets_no_time(monkeypatch):
    result = contests.rbm("cpu", "float64", Options(samples=7))
    assert {name: len(times) for name, times in result.series.items()} == dict.fromkeys(
        ("foldeddbn", "numpy", "sklearn"), 7
    )
    monkeypatch.setattr("benchmarks.peers.with_numpy._sigmoid", np.tanh)
    result = contests.epoch("mnist", "cpu", "float64", Options())
    assert list(result.series) == ["foldeddbn"] and "reference" in result.failed["numpy"]


def test_a_race_that_misses_the_error_has_no_time(monkeypatch):
    monkeypatch.setattr(race, "MNIST_FINAL_ERROR", 0)
    result = race.race("cpu")
    assert set(result.failed) == {"foldeddbn", "peer"}
    assert result.notes["errors"]["peer"] == pytest.approx(
        result.notes["errors"]["foldeddbn"], rel=0.1
    )


def test_a_slow_spell_does_not_put_the_best_peer_out_of_the_race(monkeypatch):
    slowdowns = iter([3] * 5 + [1] * 9)
    monkeypatch.setattr(race, "seconds", lambda lap: lap() * next(slowdowns))
    assert race.time_heat({"best": lambda: 1, "other": lambda: 2}) == {"best": 1, "other": 2}


def test_a_replication_keeps_its_load_and_commit_with_its_time(tmp_path, monkeypatch):
    def run(commit, busy_cores):
        monkeypatch.setattr(revision, "current", lambda: revision.Revision(commit * 40, 0, False))
        monkeypatch.setattr(
            Load, "seconds", lambda own: busy_cores * (time.perf_counter() - own.began)
        )
        return replication.replicate("mnist", "cpu", "float32", Options(checkpoints=str(tmp_path)))

    trained, again, later = run("a", 1.5), run("a", 0), run("b", 0)
    assert again.notes["busy_cores"] == trained.notes["busy_cores"] >= 1.5
    assert "seconds" not in later.series and "at aaaaaaaa" in later.notes["skipped"]["seconds"]
