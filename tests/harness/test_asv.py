"""These tests run real asv commands on a scratch copy of the project."""

import json
import os
import pkgutil
import re
import shutil
import signal
import socket
import subprocess
import sys
import zipfile

import pytest

import benchmarks
from conftest import ROOT, command
from foldeddbn.errors import UnavailableError
from foldeddbn.records.merge import merge
from foldeddbn.report import load_results
from scratch import PLAIN, Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, one_setup=True)


def test_a_plain_run_tells_measured_skipped_and_failed_apart(project):
    assert "planted" in project.asv("run", "-b", "Toy", expect=2)
    # Each cell is measured once for both of its series.
    assert project.log.read_text().split() == ["plain", "absent", "broken"]
    toy = project.toy()
    assert toy["status"].to_dict() == {"plain": "measured", "absent": "skipped", "broken": "failed"}
    plain = toy.loc["plain"]
    assert (len(plain["samples"]), plain["commit"], plain["dirty"]) == (7, project.first, False)
    assert plain["low"] < plain["value"] < plain["high"] and toy["value"].isna().sum() == 2
    stored = "".join(p.name + p.read_text() for p in (project.path / "results").rglob("*.*"))
    assert str(project.path) not in stored and sys.prefix not in stored
    assert socket.gethostname() != plain["machine"]


def test_default_quick_and_skipping_runs_leave_results_whole(project):
    project.asv("run", "-b", "Toy.*(plain|long)", FOLDEDDBN_FULL="1")
    before = project.toy()[["value", "status", "samples"]]
    assert "FOLDEDDBN_FULL=1" in project.asv("run", "-b", "Toy.*long", expect=1)
    project.asv("run", "--quick", *PLAIN)
    project.asv("run", "-b", "Toy.*(plain|long)", TOY_SKIP="1")
    assert project.toy()[["value", "status", "samples"]].equals(before)
    assert project.toy("quick/results").loc["plain", "status"] == "estimate"


def test_continuous_and_compare_name_the_phase_and_the_direction(project):
    faster = project.commit(1)
    output = project.asv("continuous", *PLAIN, project.first, faster)
    assert "PERFORMANCE INCREASED" in output
    project.commit(1.2)
    output = project.asv("continuous", *PLAIN, "HEAD~1", "HEAD", expect=1)
    assert [
        line.split("|")[-2].strip() for line in output.splitlines() if line.startswith("| +")
    ] == ["toy.Toy.track_fp('plain')"]
    other = project.path / "results/other"
    other.mkdir()
    (other / "machine.json").write_text('{"machine": "other", "version": 1}')
    assert "0.50" in project.asv("compare", project.first, faster)


def test_results_from_a_copy_without_git_come_home(project, tmp_path):
    project.run("git", "archive", "-o", tmp_path / "tree.zip", "HEAD")
    shutil.unpack_archive(tmp_path / "tree.zip", away := tmp_path / "away")
    project.asv("run", "-b", "Toy.*(plain|long)", cwd=away, FOLDEDDBN_FULL="1")
    project.asv("run", *PLAIN)
    archive = shutil.make_archive(tmp_path / "r", "zip", away / "results")
    counts = merge(tmp_path / archive, project.path / "results")
    # Both series of "long" are added, and both of "plain" are refused.
    assert (counts["added"], counts["refused"]) == (2, 2)
    toy = project.toy().query("status == 'measured'")
    assert toy["commit"].to_dict() == {"plain": project.first, "long": project.first}
    assert "Couldn't find" not in project.asv("publish")
    (away / "foldeddbn/COMMIT").write_text("$Format:%H %ct$\n")
    assert "git archive" in project.asv("run", *PLAIN, cwd=away, expect=1)


@pytest.mark.skipif(os.name == "nt", reason="needs process groups")
@pytest.mark.parametrize("first_fails", [False, True])
def test_reproduce_continues_after_ctrl_c(project, first_fails):
    project.only_toy()
    (project.path / "foldeddbn/toy.py").write_text("FP = 3\n")
    line = [sys.executable, "-m", "foldeddbn", "reproduce", "--all", "--offline"]
    with subprocess.Popen(
        line,
        cwd=project.path,
        env=project.env | {"TOY_FAIL": "plain" if first_fails else ""},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # CI may start the tests with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as first:
        assert any("[2/2]" in text for text in first.stdout)
        os.killpg(first.pid, signal.SIGINT)
        first.communicate()
    assert first.returncode == 130
    if first_fails:  # The failed cell is tried again.
        assert "Some benchmarks failed" in project.run(*line, expect=1, TOY_FAIL="plain")
        return
    output = project.run(*line)
    assert "1 of 2 groups are done" in output and "index.html" in output
    assert project.log.read_text().split().count("plain") == 1
    assert project.toy().loc["plain", "dirty"]


def test_a_wheel_times_a_users_network_in_an_empty_folder(project, tmp_path):
    project.run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(installed := tmp_path / "site")
    (empty := tmp_path / "empty").mkdir()
    env = project.env | {"PYTHONPATH": str(installed)}
    done = command("reproduce", "--layers", "40,20,5", "--batch-size", "2500", cwd=empty, env=env)
    assert done.returncode == 0 and "Your network: 40-20-5" in done.stdout, (
        done.stdout + done.stderr
    )
    timed = load_results(empty / "results").query("device == 'cpu'")
    assert (
        len(timed) == 8 and (timed["value"] > 0).all() and set(timed["commit"]) == {project.first}
    )
    assert set(timed["data"]) == {"stand-in"} and timed["blas"].notna().all()
    assert (empty / "html/index.json").exists() and not (empty / "plots/figure4.pdf").exists()
    later = command("reproduce", "--layers", "9,2", "--batch-size", "5000", cwd=empty, env=env)
    assert "Your network: 40-20-5" in later.stdout and "Your network: 9-2" in later.stdout


def test_every_cell_of_the_suite_is_discovered(project):
    project.asv("run", "-b", "just-discover")
    listed = json.loads((project.path / "results/benchmarks.json").read_text())
    sizes = listed["paper.Gemm.track_seconds"]["params"][0]
    assert (len(sizes), sizes[0], sizes[-1]) == (17, "64", "16384")
    assert listed["paper.Epoch.track_wu"]["tiers"].count("d") == 12


def test_every_benchmark_names_a_function_and_a_commit_without_it_skips():
    sources = "".join(path.read_text() for path in (ROOT / "benchmarks").glob("*.py"))
    names = re.findall(r'call[(]"(.*?)"', sources)
    assert len(names) > 15 and all(callable(pkgutil.resolve_name(name)) for name in names)
    for name in ("foldeddbn.measure.later:work", "foldeddbn.measure.epochs:later"):
        with pytest.raises(UnavailableError, match="This commit has no"):
            benchmarks.call(name)(None)
