"""A damaged, full or contended cache costs a compilation, and never an error or a wrong result."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from foldeddbn.backends.cpu.compiling import cached


def total(x):
    return x[0] + x[1]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def use(dtype="f8"):
    """A first use in a new process. Returns whether it had to compile."""
    kernel = cached()(total)
    assert kernel(np.array([1.25, 2.5]).astype(dtype)) == (3.75 if dtype == "f8" else 3)
    return not kernel.stats.cache_hits


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"",
        lambda whole: whole[:-100],
        lambda whole: whole[:-1] + b"x",
        lambda _: b"\0" * 99,
    ],
    ids=["empty", "truncated", "changed", "zeros"],
)
def test_a_damaged_entry_is_compiled_again_once(damage, folder):
    assert [use(), use()] == [True, False]
    (entry,) = folder.rglob("*.nbc")
    entry.write_bytes(damage(entry.read_bytes()))
    assert [use(), use()] == [True, False]


def test_a_full_disk_costs_only_the_compilation(folder, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert [use(), use()] == [True, True] and not any(p.is_file() for p in folder.rglob("*"))


def test_a_save_in_the_middle_of_another_spoils_neither(monkeypatch):
    write, others = Path.write_bytes, ["i8"]

    def interrupted(path, content):
        if others:
            assert use(others.pop())
        write(path, content)

    monkeypatch.setattr(Path, "write_bytes", interrupted)
    assert [use("f8"), use("f8"), use("i8")] == [True, False, False]


def test_another_copy_of_the_source_finds_the_entry(tmp_path):
    hits = []
    for copy in ("first", "second"):
        (tmp_path / copy).mkdir()
        (source := tmp_path / copy / "same.py").write_text("def double(x): return 2 * x")
        kernel = cached()(runpy.run_path(source, run_name=__name__)["double"])
        assert kernel(3) == 6
        hits.append(bool(kernel.stats.cache_hits))
    assert hits == [False, True]


def test_without_the_compiler_there_is_a_message():
    line = [sys.executable, "-m", "foldeddbn", "info"]
    env = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(line, env=env, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.endswith("unset NUMBA_DISABLE_JIT.\n")
    assert "Traceback" not in done.stderr
