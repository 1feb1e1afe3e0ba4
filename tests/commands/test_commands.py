"""These tests run `train` and `encode` as users do, alone and under MPI."""

import os
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from conftest import command, parameters, pixels
from foldeddbn import Network, UserError
from foldeddbn.cli import app
from foldeddbn.measure.options import Options
from foldeddbn.measure.ranks import data_parallel, mpiexec

TRAIN = ("train", "x.npy", "--layers", "9,3", "--dtype", "float64", "--swap-noise", "0")
needs_mpi = pytest.mark.skipif(not mpiexec(), reason="mpiexec is not installed")


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X := pixels(224, 16) * np.logspace(0, 3, 16) - 5)  # 202 rows are for training.
    return X


def ranks(count):
    return (mpiexec(), "-n", str(count))


def succeeds(*args, **options):
    done = command(*args, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def train_here(*args):
    """Train in this process, for a model that the command under test is compared with."""
    app(list(args), standalone_mode=False)


def test_train_and_encode(data, tmp_path):
    np.savetxt(
        "x.csv",
        np.c_[np.arange(224) % 3, data],
        "%.17g",
        ";",
        header="Label" + ";p" * 16,
        comments="",
    )
    assert "Held-out error" in succeeds(*TRAIN, "--out", "m.npz")
    assert "Left out: Label" in succeeds("train", "x.csv", *TRAIN[2:], "--out", "c.npz")
    succeeds("encode", "m.npz", "x.csv", "--out", "codes.npy")
    net = Network.load("m.npz")
    assert_allclose(parameters(Network.load("c.npz")), parameters(net), atol=1e-6)
    assert Network.load("c.npz").columns == ("p",) * 16
    assert_allclose(np.load("codes.npy"), net.encode(data), atol=1e-9)
    assert (abs(net.decode(net.encode(data)) - data).mean(axis=0) < 0.3 * data.std(axis=0)).all()
    assert Image.open("m-training.png").width > 600 and not list(tmp_path.glob("*.checkpoint"))


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("--out", "nowhere/m.npz"), f"Cannot write nowhere{os.sep}m.npz"),
        (("--out", "."), "it is a folder"),
        (("--out", "x.npy"), "also an input"),
        (("--out", "m.npz", "--layers", "9,,x"), "--layers takes"),
        (("--out", "m.npz", "--layers", "9999999,9999999"), "GiB"),
        (("--out", "m.npz", "--learning-rate", "1e5"), "diverged in epoch 1"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(args, message, tmp_path):
    done = command(*TRAIN, *args)
    assert done.returncode == 1 and message in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr and [p.name for p in tmp_path.iterdir()] == ["x.npy"]


def test_help_loads_no_numerical_library():
    line = [sys.executable, "-X", "importtime", "-m", "foldeddbn", "--help"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert "reproduce" in done.stdout and "numpy" not in done.stderr


def test_info_shows_what_a_run_records():
    assert {"cpu", "blas_kernel", "usable_cores", "mnist", "dirty"} <= set(succeeds("info").split())


def killed_midway(tmp_path, launcher, *args):
    line = [*launcher, sys.executable, "-m", "foldeddbn", *args]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while not (tmp_path / "m.npz.checkpoint").exists():
        assert process.poll() is None
        time.sleep(0.01)
    time.sleep(0.2)
    if not launcher:
        with pytest.raises(UserError, match="Another run is training m.npz"):
            train_here(*args)
    [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)][-1].kill()
    assert process.wait(60) != 0 and not (tmp_path / "m.npz").exists()


LONG = (*TRAIN, "--epochs", "1500", "--patience", "1500", "--learning-rate", "1e-4")


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    killed_midway(tmp_path, (), *LONG, "--out", "m.npz")
    assert "Resuming" in succeeds(*LONG, "--out", "m.npz")
    train_here(*LONG, "--out", "whole.npz")
    assert_array_equal(parameters(Network.load("m.npz")), parameters(Network.load("whole.npz")))


@needs_mpi
@pytest.mark.parametrize("count", [2, 3])
def test_ranks_give_the_single_process_weights(count):
    options = (*TRAIN, "--epochs", "3", "--batch-size", "25")  # The last batch has two rows.
    train_here(*options, "--out", "one.npz")
    assert succeeds(*options, "--out", "many.npz", launcher=ranks(count)).count("Wrote") == 1
    assert_allclose(
        *(parameters(Network.load(f"{n}.npz")) for n in ("one", "many")), rtol=0, atol=1e-10
    )


@needs_mpi
def test_a_dead_rank_ends_the_job_and_fewer_ranks_resume(tmp_path):
    killed_midway(tmp_path, ranks(2), *LONG, "--out", "m.npz")
    assert "Resuming" in succeeds(*LONG, "--out", "m.npz")
    train_here(*LONG, "--out", "whole.npz")
    assert_allclose(*(parameters(Network.load(f"{n}.npz")) for n in ("m", "whole")), atol=1e-8)


@needs_mpi
@pytest.mark.parametrize(
    ("out", "message"), [("m.npz", "nan at row 200"), ("no/m.npz", "Cannot write")]
)
def test_bad_input_on_any_rank_gives_one_message(data, out, message):
    data[200, 3] = np.nan if out == "m.npz" else 0
    np.save("x.npy", data)
    done = command(*TRAIN, "--out", out, launcher=ranks(2))
    assert done.returncode and done.stderr.count("Error:") == done.stderr.count(message) == 1


@needs_mpi
def test_ranks_have_communication_as_a_phase(project, monkeypatch):
    project.shorten()
    monkeypatch.chdir(project.path)  # The ranks import this copy, whose MNIST is tiny.
    monkeypatch.setattr(os, "environ", project.env)
    run = subprocess.run

    def chattering(*args, **options):
        done = run(*args, **options)
        done.stdout = f"NCCL INFO init {done.stdout} NCCL INFO destroy\n"
        return done

    monkeypatch.setattr(subprocess, "run", chattering)
    result = data_parallel("strong", 2, "cpu", Options(quick=True, mpiexec=f"{mpiexec()} -n"))
    assert list(result.series) == ["fp", "bp", "wu", "communication", "overall"]
    assert min(map(min, result.series.values())) > 0 and result.notes["hosts"] == 1
