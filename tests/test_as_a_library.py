"""The library works after a fork, among threads, read-only, in limited memory and on any BLAS."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

from conftest import command, parameters, pixels
from foldeddbn import UserError, memory, pretrain
from foldeddbn.backends import open_backend
from foldeddbn.backends.cpu import blas, compiling, threads

LAUNCHES = pytest.mark.parametrize("launch", ["plain", "fused"])
FORKING = """
import multiprocessing, sys
import numpy as np
from foldeddbn import pretrain

X = np.random.default_rng(0).random((300, 200))

def weights(_=None):
    return pretrain(X, (200, 300, 5), 1, launch=sys.argv[1]).weights[0]

before = weights()
with multiprocessing.get_context("fork").Pool(2) as pool:
    after = pool.map_async(weights, range(2)).get(60)
assert all(np.allclose(before, found, atol=1e-3) for found in [*after, weights()])
"""


@LAUNCHES
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_a_forked_pool_trains_after_its_parent_has(launch):
    subprocess.run([sys.executable, "-c", FORKING, launch], check=True, timeout=200)


@LAUNCHES
def test_python_threads_train_side_by_side_with_every_core(launch):
    def train(_):
        net = pretrain(pixels(300, 200), (200, 300, 5), 2, launch=launch)
        return open_backend(launch=launch).describe(), parameters(net)

    facts, alone = train(None)
    with ThreadPoolExecutor(3) as pool:
        for own_facts, found in pool.map(train, range(6)):
            assert own_facts == facts
            assert_array_equal(found, alone)


@pytest.mark.skipif(not blas.facts() or threads.usable_cores() < 2, reason="needs two threads")
def test_the_library_is_told_our_count_and_gets_its_own_back(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with threadpool_limits(1, "blas"):  # BLIS starts with one thread.
        facts = open_backend(launch="plain", threads=2).describe()
        assert (facts["threads"], facts["blas_threads"]) == (2, 2)
        assert blas._libraries()[0].num_threads == 1
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    facts = open_backend(launch="plain").describe()
    assert (facts["threads"], facts["blas_threads"]) == (1, 1)


@pytest.mark.skipif(threads.usable_cores() < 2, reason="needs two threads")
def test_a_library_that_cannot_be_limited_is_never_recorded_as_one_thread(monkeypatch):
    monkeypatch.setattr(blas, "_libraries", list)
    monkeypatch.setattr(blas, "facts", dict)
    with pytest.raises(UserError, match="chooses its own threads"):
        open_backend(launch="plain", threads=1)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert open_backend(launch="plain").describe()["threads"] == threads.usable_cores()
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", "1")
    assert open_backend(launch="plain", threads=1).describe()["threads"] == 1


def test_kernels_compile_where_nothing_can_be_cached(monkeypatch):
    monkeypatch.setattr("foldeddbn.backends.cpu.caching.Storage._locator_classes", [])
    assert compiling.cached()(lambda x: x + 1)(2) == 3


@pytest.mark.parametrize("controller", memory.GROUP_FILES)
def test_a_containers_memory_limit_counts(controller, tmp_path, monkeypatch):
    limit, use, cache = memory.GROUP_FILES[controller]
    (tmp_path / "own").write_text(f"3:cpu:/\n0:{controller}:/job/step\n")
    for name, value in (("job", 2**26), ("job/step", "max")):
        (folder := tmp_path / controller / name).mkdir(parents=True)
        (folder / limit).write_text(f"{value}\n")
        (folder / use).write_text(f"{2**25}\n")
        (folder / "memory.stat").write_text(f"anon 5\n{cache} {2**24}\n")
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    assert memory.free_memory() == 3 * 2**24
    with pytest.raises(UserError, match="GiB of memory"):
        pretrain(pixels(9, 4), (4, 3000, 3000))


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -v")
def test_ulimit_gives_the_refusal(tmp_path):
    np.save(tmp_path / "x.npy", pixels(20, 4))
    limited = ("sh", "-c", 'ulimit -v 6000000; exec "$@"', "sh")
    train = ("train", "x.npy", "--layers", "20000,20000", "--out", "m.npz")
    env = os.environ | {"OMP_NUM_THREADS": "1"}
    done = command(*train, launcher=limited, cwd=tmp_path, env=env)
    assert "needs 6.0 GiB of memory" in done.stderr and "Traceback" not in done.stderr


def test_a_name_that_the_output_cannot_spell_does_not_stop_training(tmp_path):
    np.save(tmp_path / "Жанна.npy", pixels(20, 4))
    train = ("train", "Жанна.npy", "--layers", "2", "--epochs", "1", "--out", "m.npz")
    done = command(*train, cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0 and (tmp_path / "m.npz").exists(), done.stderr
