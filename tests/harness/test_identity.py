"""These tests check with real asv commands that a result has a machine, a setup and a commit."""

import json
import os
import site
import subprocess
import sys
import zipfile

import pytest

from foldeddbn.backends.cpu import caching, features
from foldeddbn.host import conditions, hardware, load
from foldeddbn.measure import setup
from foldeddbn.records import identity
from foldeddbn.report import load_results
from scratch import PLAIN


@pytest.mark.skipif(len(load.cores()) < 2, reason="needs two cores")
def test_two_setups_are_two_results_and_never_pool(project):
    for threads, scale in (("2", "1"), ("1", "2"), ("1", "2")):
        project.asv(
            "run", *PLAIN, "--append-samples", OPENBLAS_NUM_THREADS=threads, TOY_SCALE=scale
        )
    toy = project.toy().loc[["plain"]]
    found = {
        row.setup.split("-")[-2]: (round(row.value), len(row.samples)) for row in toy.itertuples()
    }
    assert found == {"2t": (2, 7), "1t": (4, 14)}
    project.asv("publish")
    site = json.loads((project.path / "html/index.json").read_text())
    assert sorted(graph["setup"] for graph in site["graph_param_list"]) == sorted(toy["setup"])
    page = (project.path / "html/report/index.html").read_text("utf-8")
    assert all(name in page for name in (*toy["setup"], ", 1 thread", ", 2 threads"))


def test_a_matrix_of_variables_gives_a_result_for_each(project):
    project.configure(matrix={"env_nobuild": {"TOY_SCALE": ["3", "5"]}})
    project.asv("run", *PLAIN)
    found = {
        row.setup.split("-")[1]: round(row.value) for row in project.toy().loc["plain"].itertuples()
    }
    assert found == {"TOY_SCALE3": 6, "TOY_SCALE5": 10}


@pytest.mark.parametrize("flags", [(), ("-E", "virtualenv")])
def test_a_matrix_of_requirements_runs_what_it_records(project, flags, tmp_path):
    """To run offline, the project lists no dependencies, and each wheel points at our libraries."""
    for version in ("3", "5"):
        with zipfile.ZipFile(tmp_path / f"pace-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("pace.py", f"FP = {version}")
            wheel.writestr("pace.pth", "\n".join(site.getsitepackages()))
            info = f"pace-{version}.dist-info"
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: pace\nVersion: {version}"
            )
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
            wheel.writestr(f"{info}/RECORD", "")
    project.rewrite("pyproject.toml", r"(?s)\ndependencies = \[.*?\n\]", "\ndependencies = []")
    project.rewrite("benchmarks/toy.py", "foldeddbn.toy", "pace")
    project.configure(matrix={"req": {"pace": ["3", "5"]}})
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}
    project.asv("run", *PLAIN, *flags, **offline)
    found = {
        row.setup.split("-")[1]: round(row.value) for row in project.toy().loc["plain"].itertuples()
    }
    assert found == {"pace3": 3, "pace5": 5}


def test_asv_machine_names_the_machine(project):
    for name in ("first", "bench-7"):
        project.asv("machine", "--machine", name)
    project.asv("run", *PLAIN)
    assert set(project.toy()["machine"]) == {"bench-7"} and "bench-7" in project.foldeddbn("info")
    project.asv("run", *PLAIN, "-m", "by-flag")
    assert set(project.toy()["machine"]) == {"bench-7", "by-flag"}


def test_a_run_keeps_out_of_other_hardwares_folder_and_may_keep_an_old_name(project):
    old = {name: text for name, text in hardware.describe().items() if name != "generation"}
    for name, cpu in (("mine", old["cpu"]), ("theirs", "Another CPU")):
        (project.path / "results" / name).mkdir(parents=True)
        described = old | {"machine": name, "cpu": cpu, "version": 1}
        (project.path / "results" / name / "machine.json").write_text(json.dumps(described))
    assert "Another CPU" in project.asv("run", *PLAIN, expect=1, FOLDEDDBN_MACHINE="theirs")
    project.asv("run", *PLAIN, FOLDEDDBN_MACHINE="mine")
    assert set(project.toy()["machine"]) == {"mine"}


@pytest.mark.skipif(len(load.cores()) < 2, reason="needs two cores")
def test_openmps_binding_takes_no_core_and_changes_no_name(project):
    project.shorten()
    binding = {"OMP_PROC_BIND": "true", "GOMP_CPU_AFFINITY": str(load.cores()[0])}
    output = project.foldeddbn("reproduce", "--only", "table3", "--offline", **binding)
    assert "ignores OMP_PROC_BIND and GOMP_CPU_AFFINITY" in output
    project.asv("run", "-b", "Gemm.*128.*cpu", **binding)
    frame = load_results(project.path / "results").query("value > 0")
    assert set(frame["part"]) == {"table3", "figure4"}
    assert set(frame["machine"]) == {hardware.describe()["machine"]}
    assert set(frame["setup"]) == {
        identity.setup_name("py{}.{}".format(*sys.version_info), setup.loaded())
    }
    assert set(frame["usable_cores"]) == set(frame["blas_threads"]) == {len(load.cores())}


LOOK = """
from foldeddbn.backends.cpu import caching, features
print(caching.FINGERPRINT, features.SETTINGS)
"""


def test_each_setting_that_changes_the_compiled_code_changes_the_caches_key():
    settings = ["NUMBA_OPT=0", "NUMBA_LOOP_VECTORIZE=0", "NUMBA_CPU_FEATURES=+sse2"]
    settings += ["NUMBA_ENABLE_AVX=0"] * features.WIDE_FMA
    keys = {caching.FINGERPRINT}
    for setting in settings:
        env = os.environ | dict([setting.split("=")])
        key, seen = subprocess.check_output(
            [sys.executable, "-c", LOOK], env=env, text=True
        ).split()
        assert seen == setting and key not in keys
        keys.add(key)


def test_such_a_setting_is_another_setup_and_is_announced(monkeypatch):
    usual = setup.loaded()
    monkeypatch.setattr(features, "SETTINGS", "NUMBA_OPT=0")
    assert identity.setup_name("py", setup.loaded()) != identity.setup_name("py", usual)
    assert any("NUMBA_OPT=0" in warning for warning in conditions.warnings(setup.loaded(), 0))
