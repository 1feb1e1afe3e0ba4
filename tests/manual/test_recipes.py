"""Follow the recipes of CONTRIBUTING.md, in a scratch copy of the project or by patching.

A `python` block whose first line names a file is added to that file, and a `diff` block is applied.
"""

import re
import sys

import pytest

from benchmarks.peers import contests, dropped
from conftest import ROOT
from fenced import blocks
from foldeddbn.measure import sampling
from foldeddbn.measure.options import Options
from foldeddbn.report import load_results, wording
from manual.transcripts import variables_and_words

FIRST_LINES = {  # These are the blocks that each recipe consists of.
    "benchmark": [
        "# foldeddbn/measure/decoding.py",
        "# benchmarks/decoding.py",
        "$ FOLDEDDBN_FULL=1 asv run --python=same --set-commit-hash=HEAD -b Decode",
    ],
    "section": [
        "# foldeddbn/report/decoding.py",
        "--- foldeddbn/report/write.py",
        "foldeddbn report",
    ],
    "peer": ["# benchmarks/peers/autograd.py"],
    "optimizer": [
        "--- foldeddbn/core/optimizers.py",
        "# foldeddbn/measure/reference.py",
        "--- foldeddbn/measure/step_checks.py",
        "from foldeddbn import Recipe",
    ],
}
NOT_RUN = {"python run.py test": "It would run these tests again. .ci/run runs it."}
BLOCKS = blocks("CONTRIBUTING.md")


def recipe(name):
    by_first_line = {text.partition("\n")[0]: text for _, text in BLOCKS}
    return [by_first_line[line] for line in FIRST_LINES[name]]


def edit(project, block):
    """Make the change that a block shows."""
    head, _, body = block.partition("\n")
    mark, name = head.split()
    path = project.path / name
    text = path.read_text("utf-8") if path.exists() else ""
    if mark == "#":
        text += body
    else:
        for hunk in body.split("@@\n"):
            lines = hunk.splitlines(keepends=True)
            old = "".join(line[1:] for line in lines if line[0] != "+")
            new = "".join(line[1:] for line in lines if line[0] != "-")
            assert text.count(old) == 1, f"{name} must hold this once:\n{old}"
            text = text.replace(old, new)
    path.write_text(text, "utf-8")


def run(project, line):
    """Run a command, which may begin with settings of the environment."""
    variables, words = variables_and_words(line)
    return project.run(sys.executable, "-m", *words, **variables)


def without_times(output):
    return " ".join(re.sub(r"[\d.±]+\w?s\b", "TIME", output).split())


def test_every_block_is_run_or_listed():
    known = [*NOT_RUN, *(line for lines in FIRST_LINES.values() for line in lines)]
    assert [text.partition("\n")[0] for language, text in BLOCKS if language != "text"] == known
    assert [language for language, _ in BLOCKS].count("text") == 1  # It is the optimizer's output.


def test_the_layout_names_every_part_of_the_package():
    layout = (ROOT / "CONTRIBUTING.md").read_text("utf-8").partition("## Layout")[2]
    first_column = "".join(re.findall(r"(?m)^\| (`[^|]*)", layout))
    package = ROOT / "foldeddbn"
    parts = [path.name for path in package.glob("[!_]*.py")]
    parts += [f"{path.parent.name}/" for path in package.glob("*/__init__.py")]
    assert sorted(re.findall(r"`(.*?)`", first_column)) == sorted(parts)


def test_a_benchmark_and_its_section(project):
    function, benchmark, session = recipe("benchmark")
    edit(project, function)
    edit(project, benchmark)
    line, _, shown = session.removeprefix("$ ").partition("\n")
    assert without_times(shown.strip(".\n")) in without_times(run(project, line))
    results = load_results(project.path / "results").set_index("rows")
    assert results["status"].to_dict() == {100: "measured", 1000: "measured"}

    section, listing, line = recipe("section")
    edit(project, section)
    edit(project, listing)
    run(project, line)
    page = (project.path / "plots/index.html").read_text("utf-8")
    assert f"On your machine, 100 rows take {wording.duration(results['value'][100])}." in page
    assert wording.number(results["value"][1000]) in page and "decoding.csv" in page


def test_a_peer(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(dropped, "FOLDER", tmp_path)
    monkeypatch.setattr(contests, "LIBRARIES", {})
    monkeypatch.setitem(contests.OTHER_SHAPES, "small", ((12, 9, 3), 10, 30))
    monkeypatch.setattr(sampling, "CEILING_SIZE", 64)
    (tmp_path / "autograd.py").write_text(*recipe("peer"))
    result = contests.epoch("small", "cpu", "float32", Options(samples=2))
    assert set(result.series) == {"foldeddbn", "autograd"} and not result.failed


def test_an_optimizer(project):
    *changes, program = recipe("optimizer")
    for change in changes:
        edit(project, change)
    (shown,) = (text for language, text in BLOCKS if language == "text")
    output = project.run(sys.executable, "-c", program)
    errors = [float(word) for word in output.split()]
    assert errors == pytest.approx([float(word) for word in shown.split()], abs=0.0011)
