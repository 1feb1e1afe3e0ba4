"""These tests check with real commands that nothing recorded is lost."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from conftest import ROOT
from foldeddbn.report import load_results
from scratch import PLAIN, Project

EXISTING = ("--python=same", "--set-commit-hash=HEAD")
FULL_DISK = """
import pathlib, resource, runpy, signal, sys
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
limit, name = sys.argv[1:3]
def limited(event, args):
    if event == "open" and isinstance(args[1], str) and "w" in args[1]:
        full = pathlib.Path(str(args[0])).resolve().parent.name == limit
        resource.setrlimit(resource.RLIMIT_FSIZE, (20 if full else -1, -1))
sys.addaudithook(limited)
sys.argv = sys.argv[2:]
runpy.run_module(name, run_name="__main__")
"""


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, one_setup=True)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_nothing_worse_replaces_a_clean_value(project):
    project.asv("run", *PLAIN)
    before = contents(project.path / "results")
    assert "Kept" in project.asv("run", *PLAIN, expect=2, TOY_FAIL="plain")
    assert "Kept" in project.asv("run", *PLAIN, TOY_DATA="stand-in", TOY_SCALE="7")
    (project.path / "foldeddbn/toy.py").write_text("FP = 9\n")
    assert "Kept" in project.asv("run", *PLAIN, *EXISTING)
    assert contents(project.path / "results") == before
    project.asv("run", *PLAIN, TOY_SCALE="3")
    assert round(project.toy().loc["plain", "value"]) == 6


def test_each_series_keeps_the_note_of_its_own_run(project):
    project.asv("run", *PLAIN, TOY_DATA="stand-in")
    project.asv("run", "-b", "Toy.track_bp.*plain")
    frame = load_results(project.path / "results").query("kind == 'plain'")
    assert frame.set_index("series")["data"].to_dict() == {"fp": "stand-in", "bp": "real"}


def test_runs_at_once_lose_nothing(project):
    project.only_toy()
    slow = {"TOY_SLEEP": "1", "FOLDEDDBN_FULL": "1"}
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(project.asv, "run", "-b", f"Toy.*{k}", **slow) for k in ("plain", "long")
        ]
        assert "Waiting for another run" in "".join(run.result() for run in runs)
    assert list(project.toy().query("status == 'measured'").index) == ["plain", "long"]


def test_a_quick_run_does_not_redirect_a_real_one(project):
    project.only_toy()
    project.rewrite("benchmarks/toy.py", r'"absent"[)]}', '"absent"), "n": (128,)}')
    project.rewrite("benchmarks/toy.py", "kind, options", "kind, n, options")
    with ThreadPoolExecutor() as pool:
        line = (project.foldeddbn, "reproduce", "--all", "--offline")
        for run in (pool.submit(*line, TOY_SLEEP="1"), pool.submit(*line, "--quick")):
            run.result()
    assert project.toy().loc["plain", "status"] == "measured"
    assert project.toy("quick/results").loc["plain", "status"] == "estimate"


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
def test_a_full_disk_truncates_nothing(project):
    project.asv("run", *PLAIN, FOLDEDDBN_MACHINE="box")
    project.foldeddbn("report")
    # The new value changes benchmarks.json.
    project.rewrite("benchmarks/toy.py", '"long", ', '"long", "new", ')
    project.rewrite("results/box/machine.json", '"ram": "', '"ram": "1')
    commands = {"box": ("asv", "run", *PLAIN), "results": ("asv", "run", *PLAIN)}
    for folder, line in (commands | {"plots": ("foldeddbn", "report")}).items():
        watched = next(project.path.glob(f"**/{folder}"))
        before = {p: text for p, text in contents(watched).items() if p.parent == watched}
        output = project.run(
            sys.executable, "-c", FULL_DISK, folder, *line, expect=1, FOLDEDDBN_MACHINE="box"
        )
        assert "Could not write" in output and before.items() <= contents(watched).items()


def test_find_keeps_samples_and_notes(project):
    project.asv("run", *PLAIN)
    project.commit(2.01)
    slow = project.commit(4)
    project.commit(4.01)
    assert slow[:8] in project.asv("find", "HEAD", "Toy.track_fp.*plain").splitlines()[-1]
    timed = project.toy().loc["plain"]
    assert (
        len(timed) > 2 and set(timed["samples"].map(len)) == {7} and set(timed["data"]) == {"real"}
    )


def test_skip_existing_goes_by_cell(project):
    project.asv("run", *PLAIN)
    project.asv("run", "--skip-existing", "-b", "Toy.*(plain|long)", FOLDEDDBN_FULL="1")
    assert project.log.read_text().split() == ["plain", "long"]


def test_skip_existing_measures_a_dirty_value_again(project):
    (project.path / "foldeddbn/toy.py").write_text("FP = 9\n")
    project.asv("run", *PLAIN, *EXISTING)
    project.asv("run", "--skip-existing", *PLAIN)
    assert round(project.toy().loc["plain", "value"]) == 2


def test_rm_takes_the_notes_along(project):
    project.asv("run", *PLAIN)
    project.asv("rm", "-y", "benchmark=*track_bp")
    assert set(load_results(project.path / "results")["series"]) == {"fp"}
    project.asv("rm", "-y", f"commit_hash={project.first[:8]}")
    assert {path.name for path in contents(project.path / "results")} == {
        "machine.json",
        "benchmarks.json",
    }


def test_attributes_are_honoured_or_refused(project):
    project.asv("run", *PLAIN, "-a", "repeat=11")
    assert len(project.toy().loc["plain", "samples"]) == 11
    project.asv("run", *PLAIN, "-a", "repeat=2", "-a", "rounds=2", "--interleave-rounds")
    assert len(project.toy().loc["plain", "samples"]) == 4
    assert "-a number does not apply" in project.asv("run", *PLAIN, "-a", "number=3", expect=1)


def test_memory_is_measured_without_the_data(project):
    project.asv("run", "-b", "Memory.*mnist.*float32", FOLDEDDBN_DATA=str(project.path / "none"))
    (row,) = load_results(project.path / "results").query("status == 'measured'").itertuples()
    assert row.data == "stand-in" and row.value > 60_000 * 784


def test_a_run_leaves_results_of_the_first_release_whole(project):
    shutil.copytree(ROOT / "tests/fixtures/results-format-1", project.path / "results")
    columns = ["commit", "cell", "series", "value", "low", "samples", "data", "blas_kernel"]
    before = load_results(project.path / "results").query("status == 'measured'")[columns]
    project.asv("run", *PLAIN)
    after = load_results(project.path / "results").query("status == 'measured' and kind != 'plain'")
    assert after[columns].reset_index(drop=True).equals(before.reset_index(drop=True))
    assert {name.split(".")[0] for name in before["cell"]} == {"paper", "custom"}


def test_a_new_version_or_axis_at_a_measured_commit_loses_nothing(project):
    project.asv("run", *PLAIN)
    project.rewrite("benchmarks/toy.py", 'axes = "1"', 'axes = "2"')
    project.asv("run", *PLAIN, expect=2, TOY_FAIL="plain")
    project.rewrite("benchmarks/toy.py", r'"broken"[)]}', '"broken"), "n": (128,)}')
    project.rewrite("benchmarks/toy.py", "kind, options", "kind, n, options")
    project.asv("run", *PLAIN, TOY_SCALE="3")
    found = {
        (row.version, len(row.params)): (row.status, row.dirty, row.superseded)
        for row in project.toy().loc["plain"].itertuples()
    }
    assert found == {
        ("1", 1): ("measured", False, True),
        ("2", 1): ("failed", True, True),
        ("2", 2): ("measured", True, False),
    }
