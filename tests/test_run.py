"""These tests run run.py as on a cluster, whose nodes share .venv but not their GPU or network."""

import os
import subprocess
import sys

import pytest

from conftest import ROOT
from stand_in.host import HOSTS, Host

pytestmark = pytest.mark.skipif(os.name == "nt", reason="its Python and nvidia-smi are scripts")
LOGIN_NODE = Host(complaint="No devices were found")
# This takes the place of an environment's Python. Its pip knows only of the two builds of CuPy.
PYTHON = """#!/bin/sh
home=$(dirname "$(dirname "$0")")
case "$*" in
*cuda12*]) cupy=$home/lib/python3/site-packages/cupy_cuda12x-14.dist-info ;;
*cuda13*]) cupy=$home/lib/python3/site-packages/cupy_cuda13x-14.dist-info ;;
*) cupy=$home ;;
esac
case "$*" in
*--isolated*--dry-run*) test -d "$cupy" ;;
*--dry-run*) true ;; # The wheels in PIP_FIND_LINKS would satisfy this.
*"pip install"*) test -z "$OFFLINE" && mkdir -p "$cupy" && touch "$home/ok" ;;
*"import foldeddbn"*) test -f "$home/ok" ;;
"-m foldeddbn"*) echo "ran in $(basename "$home")" ;;
esac
"""


@pytest.fixture
def run(tmp_path):
    for home in ("shared", "shared/cuda12"):
        (tmp_path / home / "bin").mkdir(parents=True)
        (tmp_path / home / "bin/python").write_text(PYTHON)
        (tmp_path / home / "bin/python").chmod(0o755)

    def run(host, *args, offline="", expect=0):
        env = os.environ | host.install(tmp_path)
        env |= {"FOLDEDDBN_VENV": str(tmp_path / "shared"), "OFFLINE": offline}
        env.pop("CUDA_VISIBLE_DEVICES", None)
        line = [sys.executable, ROOT / "run.py", *args]
        done = subprocess.run(line, env=env, capture_output=True, text=True)
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def test_a_login_node_installs_for_nodes_that_have_no_network(run):
    run(LOGIN_NODE, "install", "cuda12")
    for card in ("P100", "A100"):  # CUDA 12 runs on both.
        assert run(HOSTS[card], "gpu-suite", offline="1") == "ran in shared\n"


def test_unlike_nodes_keep_each_others_cupy(run):
    assert run(HOSTS["A100"], "info").endswith("ran in shared\n")
    assert run(HOSTS["P100"], "info").endswith("ran in cuda12\n")
    assert run(HOSTS["A100"], "info") == "ran in shared\n"
    assert run(HOSTS["P100"], "info") == "ran in cuda12\n"


def test_a_cupy_that_was_installed_by_hand_needs_no_network(run, tmp_path):
    run(LOGIN_NODE, "info")
    (tmp_path / "shared/lib/python3/site-packages/cupy_cuda13x-14.dist-info").mkdir(parents=True)
    assert run(HOSTS["A100"], "info", offline="1") == "ran in shared\n"


def test_when_pip_fails_the_remedy_names_the_extra(run):
    remedy = "`python run.py install cuda13`"
    assert remedy in run(HOSTS["A100"], "info", offline="1", expect=1)
    run(LOGIN_NODE, "info")
    output = run(HOSTS["A100"], "info", offline="1")
    assert remedy in output and output.endswith("ran in shared\n")


@pytest.mark.parametrize(
    ("extras", "message"),
    [(["cuda11"], "no extra called cuda11"), (["cuda12", "peers-cuda13"], "one version of CUDA")],
)
def test_install_refuses_what_cannot_work(run, extras, message):
    assert message in run(LOGIN_NODE, "install", *extras, expect=1)
