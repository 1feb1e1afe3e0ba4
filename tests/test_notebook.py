"""The notebook's cells, from an empty folder to the archive, without a network."""

import site
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from conftest import ROOT


def test_the_notebook_installs_runs_and_shows(project, tmp_path):
    project.shorten()
    (empty := tmp_path / "empty").mkdir()
    # An environment that already has the libraries, so that pip needs no network.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (packages,) = (tmp_path / "env").glob("[Ll]ib/**/site-packages")
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    before = {path for folder in site.getsitepackages() for path in Path(folder).glob("*")}
    env = project.env | {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_DEPS": "1"}
    env |= {"FOLDEDDBN_VENV": str(tmp_path / "env"), "MPLBACKEND": "only the notebook has this"}
    notebook = nbformat.read(ROOT / "notebooks/reproduce.ipynb", 4)
    notebook.cells[
        1
    ].source += f"\nSOURCE = {str(project.path)!r}\nFLAGS = ['--quick', '--offline']"
    client = NotebookClient(notebook, timeout=600, resources={"metadata": {"path": empty}})
    client.execute(env=env)
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    tables = [data["text/markdown"] for data in shown if "text/markdown" in data]
    assert len(tables) == 2 and all("estimate" in table for table in tables)
    assert any("image/png" in data for data in shown)
    assert "foldeddbn-results.zip" in shown[-1]["text/html"]
    assert "benchmarks.json" in zipfile.ZipFile(empty / "foldeddbn-results.zip").namelist()
    assert before == {path for folder in site.getsitepackages() for path in Path(folder).glob("*")}
