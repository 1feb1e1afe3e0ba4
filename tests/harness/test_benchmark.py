"""These tests check what a benchmark's process records and refuses, without running asv."""

import json
import os
import sys
from itertools import count
from types import SimpleNamespace

import pytest

import benchmarks
from benchmarks import paper
from foldeddbn import Recipe, UserError
from foldeddbn.backends import open_backend
from foldeddbn.backends.cpu.plain import PlainBackend
from foldeddbn.backends.interface import Backend
from foldeddbn.core import optimizers
from foldeddbn.data.published import part_of_paper
from foldeddbn.harness import machine
from foldeddbn.harness.benchmark import DEFAULT, Benchmark, _shared, possible
from foldeddbn.host import conditions, hardware
from foldeddbn.measure import CheckError, Measurement
from foldeddbn.measure.options import Options
from foldeddbn.measure.workloads import Workload


def toy(cell, facts):
    """Return a toy that is not a subclass of Benchmark, so that no other test finds it."""
    rounds = count(1)
    return SimpleNamespace(
        axes={axis: [value] for axis, value in cell.items()},
        series={"fp": "seconds", "bp": "seconds"},
        swept="",
        suite=lambda: "toy.Toy",
        threads=lambda cell: Benchmark.threads(None, cell),
        measure=lambda **_: Measurement(dict.fromkeys(("fp", "bp"), [next(rounds)]), {}, facts),
    )


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDEDDBN_NOTES", str(tmp_path))
    monkeypatch.setenv("FOLDEDDBN_SETUP", json.dumps({"threads": 8, "blas_threads": 8}))


def test_each_round_is_measured_once_for_all_series():
    benchmark = toy({"n": 1}, {})
    seen = [_shared(benchmark, name, [1])["series"][name] for name in ("fp", "bp", "fp", "bp")]
    assert seen == [[1], [1], [2], [2]]


@pytest.mark.parametrize(
    ("cell", "facts", "refusal"),
    [
        ({"n": 1}, {"threads": 8, "blas_threads": 8}, None),
        ({"threads": 2}, {"threads": 2, "blas_threads": 2}, None),
        ({"n": 1}, {"threads": 1}, "threads = 8 and got 1"),
        ({"n": 1}, {"threads": 8, "blas_threads": 4}, "blas_threads = 8 and got 4"),
        ({"threads": 2}, {"threads": 8}, "threads = 2 and got 8"),
        ({"device": "cpu", "launch": "plain"}, {"launched": "fused"}, "= plain and got fused"),
    ],
)
def test_a_result_that_got_something_else_than_was_asked_is_refused(cell, facts, refusal):
    found = _shared(toy(cell, facts), "fp", list(cell.values()))
    if refusal:
        assert found["note"]["status"] == "failed" and refusal in found["note"]["reason"]
    assert bool(found["series"]) == (not refusal)


def test_a_result_that_lost_cores_is_refused(monkeypatch):
    monkeypatch.setenv("FOLDEDDBN_SETUP", json.dumps({"usable_cores": 999}))
    assert "usable_cores = 999" in _shared(toy({"n": 1}, {}), "fp", [1])["note"]["reason"]


def test_an_axis_that_nothing_reads_is_an_error():
    with pytest.raises(TypeError, match="does not read the axis network, so 'olivetti' cannot"):
        paper.Relative().measure(network="olivetti", options=Options())
    with pytest.raises(TypeError, match="axis layout"):
        benchmarks.call("foldeddbn.measure.memory:streaming")(None, copies=1, layout="rows")


def test_the_papers_cells_are_all_in_the_default_run():
    found = {}
    for suite in (paper.Gemm, paper.FusedGemm, paper.Epoch, paper.Rbm):
        for cell in filter(possible, suite.cells()):
            if part := part_of_paper(suite.suite(), cell):
                assert suite().tier(cell) == DEFAULT
                found.setdefault(part, []).append(tuple(cell.values()))
    assert len(found["figure4"]) == 17 * 4 and len(found["table4"]) == 2
    assert found["table3"] == [
        ("mnist", "cpu", "float64", "decoder", "plain"),
        ("mnist", "gpu", "float64", "decoder", "graph"),
    ]


def test_a_back_end_that_lacks_a_method_cannot_be_made():
    methods = {name: getattr(PlainBackend, name) for name in Backend.__abstractmethods__ - {"adam"}}
    with pytest.raises(TypeError, match="adam"):
        type("Incomplete", (Backend,), methods)("float32", None)


def test_an_optimizer_that_is_half_added_is_an_error(monkeypatch):
    with pytest.raises(UserError, match="optimizer must be one of"):
        Recipe(optimizer="lion")
    lion = type("Lion", (optimizers.Momentum,), {})
    monkeypatch.setitem(optimizers.OPTIMIZERS, "lion", lion)
    work, recipe = Workload.of_noise((30, 20, 4), 20, 100), Recipe(optimizer="lion", momentum=0.5)
    assert type(work.tuner(open_backend(), "exact", recipe).optimizer) is lion
    with pytest.raises(CheckError, match="no step for 'lion'"):
        work.check(open_backend(), recipe)


@pytest.mark.parametrize(
    ("text", "on"), [("false", False), ("No", False), ("0", False), ("TRUE", True), ("1", True)]
)
def test_a_switch_means_what_it_says(text, on, monkeypatch):
    monkeypatch.setenv("FOLDEDDBN_FULL", text)
    assert Options.from_environment().full is on
    monkeypatch.setenv("FOLDEDDBN_FULL", "maybe")
    with pytest.raises(UserError, match="FOLDEDDBN_FULL must be one of"):
        Options.from_environment()


@pytest.mark.parametrize("other", [{"cpu": "Other CPU"}, {"num_cpu": "9999"}, {}])
def test_another_hosts_name_is_taken_only_for_the_same_hardware(other, tmp_path, monkeypatch):
    here = hardware.describe()
    entry = {"machine": "login", "cpu": here["cpu"], "num_cpu": str(os.cpu_count())} | other
    (tmp_path / "file").write_text(json.dumps({"login": entry, "version": 1}))
    monkeypatch.setattr(
        machine.MachineCollection, "get_machine_file_path", lambda: tmp_path / "file"
    )
    assert machine.describe()["machine"] == (here["machine"] if other else "login")


def test_windows_names_its_cpu_without_pywin32(monkeypatch):
    class Key(str):
        __enter__ = lambda self: self  # noqa: E731
        __exit__ = lambda *_: None  # noqa: E731

    values = {(r"HARDWARE\DESCRIPTION\System\CentralProcessor\0", "ProcessorNameString"): "Ryzen"}
    winreg = SimpleNamespace(
        HKEY_LOCAL_MACHINE=0,
        OpenKey=lambda _, name: Key(name),
        QueryValueEx=lambda key, name: (values[key, name], 1),
    )
    monkeypatch.setitem(sys.modules, "winreg", winreg)
    monkeypatch.setattr(hardware, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(hardware, "get_cpu_info", lambda: "")
    assert hardware.cpu_model.__wrapped__() == "Ryzen"


def test_a_library_that_stops_at_64_threads_is_announced():
    (warning,) = conditions.warnings({"threads": 96, "blas_threads": 64}, 0)
    assert "Figure 4 has 64 and the tables have 96" in warning and "OMP_NUM_THREADS=64" in warning
