"""These tests run the notebook's cells without a network, from an empty folder to the archive."""

import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from conftest import ROOT
from foldeddbn.report import load_results
from stand_in import environment
from stand_in.host import HOSTS


def with_libraries(folder, sites):
    """Make an environment that borrows these site-packages, so that pip needs no network."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("[Ll]ib/**/site-packages")
    lines = [f"import site; site.addsitedir({str(path)!a})" for path in sites]
    (packages / "libraries.pth").write_text("\n".join(lines))
    if (nvidia := Path(sites[0], "nvidia")).exists():
        (packages / "nvidia").symlink_to(nvidia)  # CuPy looks for NVRTC nowhere else.
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_DEPS": "1"}
    return offline | {"FOLDEDDBN_VENV": str(folder)}


def test_the_notebook_installs_runs_and_shows(project, tmp_path):
    """The notebook uses the stand-in for a GPU where that is built, and otherwise only the CPU."""
    project.shorten()
    (empty := tmp_path / "empty").mkdir()
    # GitHub's "Download ZIP" has a top folder, as this does.
    project.run("git", "archive", "--prefix=foldeddbn-main/", "-o", empty / "right.zip", "HEAD")
    with zipfile.ZipFile(empty / "wrong.zip", "w") as wrong:
        wrong.writestr("something/else.txt", "")
    before = {path for folder in site.getsitepackages() for path in Path(folder).glob("*")}
    env = project.env | {"MPLBACKEND": "only the notebook has this"}
    with_card = not environment.obstacle() and environment.is_built(13)
    if with_card:
        env |= HOSTS["T4"].install(tmp_path)
    sites = [environment.packages(13)] if with_card else site.getsitepackages()
    env |= with_libraries(tmp_path / "env", sites)

    def execute(source):
        notebook = nbformat.read(ROOT / "notebooks/reproduce.ipynb", 4)
        notebook.cells[1].source += f"\nSOURCE = {source!r}\nFLAGS = ['--quick', '--offline']"
        client = NotebookClient(notebook, timeout=600, resources={"metadata": {"path": empty}})
        return client.execute(env=env)

    with pytest.raises(CellExecutionError, match="wrong.zip does not hold foldeddbn"):
        execute("wrong.zip")
    notebook = execute("right.zip")
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    tables = [data["text/markdown"] for data in shown if "text/markdown" in data]
    assert len(tables) == 2 and all("estimate" in table for table in tables)
    assert any("image/png" in data for data in shown)
    assert "foldeddbn-results.zip" in shown[-1]["text/html"]
    shutil.unpack_archive(empty / "foldeddbn-results.zip", tmp_path / "unpacked")
    timed = load_results(tmp_path / "unpacked").query("status == 'estimate'")
    assert set(timed["device"]) >= ({"cpu", "gpu"} if with_card else {"cpu"})
    assert before == {path for folder in site.getsitepackages() for path in Path(folder).glob("*")}
