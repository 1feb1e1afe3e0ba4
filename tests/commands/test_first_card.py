"""These tests run whole commands on the stand-in for common GPUs, whose times measure nothing."""

import csv
import shutil
import zipfile
from functools import partial

import pytest

from conftest import ROOT, stand_in_python
from foldeddbn import UserError
from foldeddbn.commands.gpu_tests import FILES
from foldeddbn.records.merge import merge
from foldeddbn.report import load_results
from stand_in.host import HOSTS, Host

SECOND_OF_TWO = Host([("P4", 6.1), ("L4", 8.9)])  # We use the L4, which CUDA would put first.
MISMATCH = "Failed to initialize NVML: Driver/library version mismatch"
# This takes the place of the GPU tests, which tests/test_stand_in.py runs.
GPU_TEST = """
import os
import pytest

@pytest.mark.gpu
def test_planted():
    import cupy
    cupy.cuda.Stream(non_blocking=True)
    print("tests", file=open(os.environ["TOY_LOG"], "a"))
    assert "TESTS_FAIL" not in os.environ, "planted failure"
"""


def with_card(project, host):
    project.foldeddbn = partial(project.run, stand_in_python(host.cuda), "-m", "foldeddbn")
    for name in FILES:
        (project.path / name).parent.mkdir(parents=True, exist_ok=True)
        (project.path / name).write_text(GPU_TEST if name == FILES[0] else "")
    project.env |= host.install(project.path) | {"CUDA_VISIBLE_DEVICES": str(len(host.cards) - 1)}
    project.env.pop("CUDA_DEVICE_ORDER", None)
    project.shorten()


def assert_speedup(path, card, status, launch="graph"):
    rows = csv.DictReader(path.read_text("utf-8").splitlines())
    table = {row["platform"]: row for row in rows if row["source"] != "paper"}
    assert {row["status"] for row in table.values()} == {status}
    cpu, gpu, speedup = (float(table[row]["Overall"]) for row in ("CPU", "GPU", "Speedup"))
    assert speedup == pytest.approx(cpu / gpu, rel=1e-4) and table["GPU"]["launch"] == launch
    assert table["GPU"]["source"].endswith(f"{card.lower()}-stand-in")
    assert table["Speedup"]["hardware"].startswith(f"{card} stand-in over")


@pytest.mark.parametrize(
    ("card", "host"), [("L4", SECOND_OF_TWO), ("P100", HOSTS["P100"])], ids=["L4", "P100"]
)
def test_a_quick_run_gives_speedups(project, card, host):
    with_card(project, host)
    project.foldeddbn("reproduce", "--quick", "--offline")
    for name in ("table3.csv", "table4.csv"):
        assert_speedup(project.path / "plots" / name, card, "estimate")
    timed = load_results(project.path / "quick/results").query("status == 'estimate'")
    assert set(timed.query("n == 128")["device"]) == {"cpu", "gpu"}


def slow_down(project):
    """Make each measurement add a line to the log, and end the time limit by the log's length."""
    note = """print(given["device"], name, *(given[axis] for axis in self.axes), file=log)"""
    logging = f'with open(__import__("os").environ["TOY_LOG"], "a") as log: {note}\n        '
    project.rewrite("benchmarks/__init__.py", "taken = signature", logging + r"\g<0>")
    late = 'len(open(os.environ["TOY_LOG"]).readlines()) >= int(os.environ["LINES_IN_TIME"])'
    project.rewrite("foldeddbn/measure/options.py", r"time.time\(\) > self.deadline", late)
    project.commit(0)
    project.log.touch()


def test_the_suite_finishes_on_a_slow_host_and_repeats_nothing(project, tmp_path):
    with_card(project, Host([("T4", 7.5)], exclusive=True))
    slow_down(project)

    def call(steps, **options):
        """Run the suite so that its time runs out during this many steps, and return those."""
        done = len(project.log.read_text().splitlines())
        project.foldeddbn("gpu-suite", "--offline", LINES_IN_TIME=str(done + steps), **options)
        return project.log.read_text().splitlines()[done:]

    def packed(name):
        return zipfile.ZipFile(project.path / "gpu-results.zip").read(name).decode()

    first = call(3)
    assert [step.split()[1].partition(":")[2] for step in first] == ["paper_epoch"] * 2 + ["gemm"]
    second = call(4, TESTS_FAIL="1", expect=1)  # It ends within the group of variations.
    assert second[0] == "tests" and len(second) == 4
    assert "planted failure" in packed("logs/tests.log")
    third = call(6)  # Tests that failed get another try, unlike those that passed.
    assert third.count("tests") == 1 and "1 passed" in packed("logs/tests.log")
    last = call(99)
    assert "tests" not in last
    measured = [step for step in first + second + third + last if step != "tests"]
    assert len(set(measured)) == len(measured)
    assert [step.split()[0] for step in measured] == ["gpu"] * 9 + ["cpu"] * 3

    assert "580.65.06" in packed("logs/versions.txt")
    shutil.unpack_archive(project.path / "gpu-results.zip", unpacked := tmp_path / "unpacked")
    for name in ("table3.csv", "table4.csv"):
        assert_speedup(unpacked / "plots" / name, "T4", "measured")
    results = load_results(unpacked)
    tf32 = results["precision"] == "tf32"
    assert set(results[~tf32]["status"]) == {"measured"}
    assert set(results[tf32]["status"]) == {"skipped"}
    assert results[tf32]["reason"].str.contains("no tf32").all()

    for sidecar in unpacked.glob("*/*.sidecar"):  # The machine's description must be enough.
        sidecar.unlink()
    for source in (project.path / "gpu-results.zip", unpacked):
        with pytest.raises(UserError, match="stand-in for a GPU"):
            merge(source, project.path / "results", "another-name")
    assert not (project.path / "results").exists()


def test_a_row_says_when_plain_launches_stood_in(project):
    with_card(project, Host())
    waiting = r"self.calls + [stream.synchronize]:\1"  # CUDA refuses that during a capture.
    project.rewrite("foldeddbn/backends/cuda/launching.py", r"self.calls:(\n {20}call)", waiting)
    project.foldeddbn("reproduce", "--quick", "--offline", "--only=table3")
    assert_speedup(project.path / "plots/table3.csv", "A100", "estimate", "plain")
    assert "capture failed" in (project.path / "plots/index.html").read_text("utf-8")


def test_a_failing_precision_stops_only_itself(project):
    with_card(project, Host())
    project.rewrite("benchmarks/__init__.py", r"NETWORKS = .*", 'NETWORKS = ("mnist",)')
    project.rewrite("foldeddbn/backends/cuda/cublas.py", "R_64F, R_64F, 70", "R_64F, R_64F, 68")
    project.foldeddbn("gpu-suite", "--offline", expect=1)
    frame = load_results(project.path / ".asv/gpu-suite/results").query("device == 'gpu'")
    statuses = frame.groupby("precision")["status"].agg(set).to_dict()
    assert statuses == {"float64": {"failed"}, "tf32": {"measured"}}
    with zipfile.ZipFile(project.path / "gpu-results.zip") as archive:
        assert b"CUBLAS_STATUS_NOT_SUPPORTED" in archive.read("logs/asv.log")


def test_a_card_that_cannot_open_leaves_its_reason_in_the_archive(project):
    with_card(project, Host(complaint=MISMATCH))
    output = project.foldeddbn("gpu-suite", "--offline", expect=1)
    assert MISMATCH in output and "restart the machine" in output and "Traceback" not in output
    with zipfile.ZipFile(project.path / "gpu-results.zip") as archive:
        assert MISMATCH in archive.read("logs/asv.log").decode()
        assert b"numpy==" in archive.read("logs/versions.txt")


def test_reproduce_starts_with_the_message_of_a_broken_driver(project):
    with_card(project, Host(complaint=MISMATCH))
    output = project.foldeddbn("reproduce", "--quick", "--offline", "--only=table3")
    before_the_first_step = " ".join(output.partition("[1/")[0].split())
    assert MISMATCH in before_the_first_step and "no NVIDIA GPU" not in output
    (reason,) = set(load_results(project.path / "quick/results")["reason"].dropna())
    assert MISMATCH in reason


def test_no_cell_starts_when_time_is_up(project):
    with_card(project, Host())
    project.foldeddbn("gpu-suite", "--offline", "--minutes", "0")
    assert set(load_results(project.path / ".asv/gpu-suite/results")["status"]) == {"skipped"}
    assert "logs/asv.log" in zipfile.ZipFile(project.path / "gpu-results.zip").namelist()


def test_replicate_leaves_an_exclusive_card_to_asv(project):
    with_card(project, Host(exclusive=True))
    shutil.copy(ROOT / "benchmarks/learning.py", project.path / "benchmarks")
    noise = 'np.random.default_rng(0).integers(256, size=(60, 25), dtype="u1")'
    project.rewrite("foldeddbn/data/paper.py", r"\(24, 9, 3\)", "(25, 9, 3)")
    project.rewrite("foldeddbn/data/paper.py", r"(def load\(.*\n)", rf"\1    return {noise}\n")
    output = project.foldeddbn("replicate", "mnist", "--device=gpu", "--offline", "--out=away")
    runs = load_results(project.path / "away/results").query("benchmark == 'learning.Replicate'")
    assert set(runs["status"]) == {"measured"} and set(runs["launched"]) == {"graph"}
    errors = runs.set_index("series")["value"]
    assert f"to {errors['after']:.4f}.\nThe test error is {errors['test']:.4f}." in output
