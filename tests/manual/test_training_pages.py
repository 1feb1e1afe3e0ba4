"""Run the examples on the pages about training, and compare their output with the pages.

A `python` block is run, and the `text` block after it is its output. A `console` block holds
commands after "$ ", each followed by its output. Any other block must be listed in NOT_RUN.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import ROOT, pixels
from fenced import blocks
from foldeddbn.data import paper
from manual.transcripts import commands_in, run_foldeddbn, run_program

PAGES = ("docs/api.md", "docs/your-data.md", "docs/method.md", "docs/scale.md")
NOT_RUN = {  # Each key is the first line of a block, and its value is the reason.
    'pip install ".[mpi]" mpich': "It downloads packages, which the test extra installs too.",
    "#!/bin/bash": "It needs Slurm.",
    "FOLDEDDBN_FULL=1 asv run -b complexity": "It takes many minutes.",
    'FOLDEDDBN_FULL=1 FOLDEDDBN_MPIEXEC="srun -n" asv run -b Scaling': "It needs Slurm.",
}
DECIMAL = re.compile(r"(?<![\d.])\d+\.\d+(?:e[+-]\d+)?")
PROGRESS = re.compile(r"(?m)^\d+/\d+ (Pre-training|Fine-tuning).*\n")  # The clock decides on these.
ROUNDING = 0.1  # Another CPU's rounding may move a trained network's error by this share.


def run_command(line):
    words = shlex.split(line)
    if words[0] == "foldeddbn":
        return run_foldeddbn(words[1:])[0]
    program = shutil.which(words[0], path=Path(sys.executable).parent) or shutil.which(words[0])
    if not program:
        pytest.skip(f"{words[0]} is not installed")
    arguments = words[1:]
    if "foldeddbn" in arguments:  # A launcher must start it with the Python that runs the tests.
        at = arguments.index("foldeddbn")
        arguments[at:at] = [sys.executable, "-m"]
    done = subprocess.run([program, *arguments], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def outputs(page):
    """Run the page's examples in order, and yield the shown and the real output of each."""
    names = {}
    printed = None
    for language, text in blocks(page):
        if language == "text":
            assert printed is not None, f"No program comes before this output:\n{text}"
            yield text, printed
        printed = run_program(text, names) if language == "python" else None
        if language == "console":
            for line, shown in commands_in(language, text):
                yield shown, run_command(line)


def steady(output):
    """Return the words that are the same on every CPU, and the numbers that are nearly so."""
    output = PROGRESS.sub("", output).replace("\n...\n", "\n")
    output = re.sub(r"after epoch \d+ of \d+", "after some epoch", output)
    return DECIMAL.sub("#", output).split(), [float(n) for n in DECIMAL.findall(output)]


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(paper, "load", lambda name, split="train": pixels(128, 784))  # for MNIST
    compared = 0
    for shown, real in outputs(page):
        (shown_words, shown_numbers), (words, numbers) = steady(shown), steady(real)
        assert words == shown_words
        assert numbers == pytest.approx(shown_numbers, rel=ROUNDING)
        compared += 1
    assert compared >= 2


def test_every_block_is_run_or_listed():
    others = [
        text
        for page in PAGES
        for language, text in blocks(page)
        if language not in ("python", "text", "console")
    ]
    assert sorted(text.splitlines()[0] for text in others) == sorted(NOT_RUN)


def test_the_changelog_has_no_block_to_run():
    assert blocks("CHANGELOG.md") == []


def test_the_benchmarks_that_are_not_run_exist():
    suite = json.loads((ROOT / "results/benchmarks.json").read_text("utf-8"))
    patterns = re.findall(r"asv run -b (\S+)", "\n".join(NOT_RUN))
    assert patterns == ["complexity", "Scaling"]
    assert all(any(re.search(pattern, name) for name in suite) for pattern in patterns)
