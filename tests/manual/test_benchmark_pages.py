"""Run the commands and programs in the README and on the pages about the benchmarks.

Each command is run, or else it is listed in APART or NOT_RUN and is parsed by its real program. The
`text` block after a `python` block is that program's output.
"""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
from itertools import product, takewhile
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
import typer
from asv.commands import make_argparser

from conftest import ROOT, stand_in_python
from fenced import blocks
from foldeddbn import cli
from foldeddbn.harness.site_history import jumps, levels
from foldeddbn.host import cards
from foldeddbn.records import folders
from foldeddbn.report import compare, load_results, noise
from foldeddbn.report.peers import is_peer
from invented import epochs, record
from manual.transcripts import (
    assert_prints,
    commands,
    commands_in,
    run_foldeddbn,
    run_program,
    variables_and_words,
    wording,
)
from stand_in import environment

NAMES = ("benchmarks", "results", "comparing", "peers", "gpu", "stand-in")
PAGES = ["README.md"] + [f"docs/{name}.md" for name in NAMES]
WALK_THROUGH = "docs/walk-through.md"
# These commands run in a test of their own, which first prepares what they need.
APART = {
    "test_from_a_clone_to_a_paper": ["foldeddbn reproduce"],
    "test_an_archived_tree_knows_its_commit": [
        "git archive --prefix=tree/ -o tree.tar HEAD",
        "tar xf tree.tar && cd tree",
    ],
    "test_the_stand_in_shows_a_card": ["python -m tests.stand_in -- -m foldeddbn info"],
    "tests/peers/test_own_implementation.py": [
        'FOLDEDDBN_FULL=1 asv run -b "EpochContest.*mnist.*cpu.*float32"',
        "foldeddbn compare foldeddbn mine",
        'asv rm "benchmark=*track_mine"',
    ],
}
NOT_RUN = {
    "It needs a card, or the results from one.": [
        "foldeddbn gpu-suite",
        "foldeddbn gpu-suite --offline",
        "foldeddbn merge gpu-results.zip",
    ],
    "It needs the network.": [
        "foldeddbn fetch",
        'pip install ".[cuda13]"',
        'pip install ".[peers]"',
        "pip wheel -w wheels .",
        "python -m tests.stand_in",
        "python -m tests.stand_in --card P100",
        "python run.py install cuda12",
    ],
    "It needs the wheels that pip downloaded.": [
        "python -m venv .venv && .venv/bin/pip install --no-index ../wheels/*.whl",
        "FOLDEDDBN_DATA=../data .venv/bin/foldeddbn reproduce --offline --out ../away",
    ],
    "It trains for 200 epochs on the real data.": [
        "foldeddbn replicate mnist",
        "foldeddbn replicate olivetti --dtype float32",
    ],
    "It measures, which is slow even on tiny networks. tests/commands runs `reproduce`.": [
        "foldeddbn reproduce --quick",
        "foldeddbn reproduce --out ../mine",
        "foldeddbn reproduce --layers 500,100,10 --data data.csv --batch-size 64",
        "OMP_NUM_THREADS=1 foldeddbn reproduce",
    ],
    "It measures for minutes. tests/harness runs asv on a toy benchmark.": [
        "asv run",
        'asv run "main^!"',
        'asv run "HEAD^!"',
        'FOLDEDDBN_FULL=1 asv run -b "paper.Epoch.*cpu.*exact"',
        "asv continuous -b paper.Relative main HEAD",
    ],
    "It needs the results of the `asv run` before it.": [
        "foldeddbn compare main HEAD",
        "asv compare main HEAD",
        "asv show HEAD -b paper.Epoch --details",
        "asv publish",
    ],
    "It serves the site until it is stopped.": ["asv preview"],
    "It runs these tests.": [
        "pytest",
        "pytest tests/test_stand_in.py tests/commands/test_first_card.py tests/test_notebook.py",
        "python -m tests.stand_in -- -m pytest -m gpu -k replay",
    ],
}
UNRUN = [line for lines in NOT_RUN.values() for line in lines]
LISTED = UNRUN + [line for lines in APART.values() for line in lines]
HARMLESS = re.compile(
    r"(\w+=\S+ )?foldeddbn (report|compare|merge|info|--version)\b|(ls|head|mkdir|cp|cd|pdflatex) "
)
posix = pytest.mark.skipif(os.name != "posix", reason="the manual's commands are for a POSIX shell")
no_card = pytest.mark.skipif(
    bool(cards.gpus() or cards.problem()), reason="the page shows a machine without a card"
)


def run(line):
    """Run a command that measures nothing, and return its output."""
    assert HARMLESS.match(line), f"List `{line}` in NOT_RUN with its reason, or give it a test."
    variables, (program, *arguments) = variables_and_words(line)
    if program == "cd":
        os.chdir(*arguments)
        return ""
    if program != "foldeddbn":
        return subprocess.check_output(line, shell=True, text=True, stdin=subprocess.DEVNULL)
    with mock.patch.dict(os.environ, variables):
        output, passed = run_foldeddbn(arguments)
    assert passed, output
    return output


def copy_recorded(results):
    """Copy the results that come with a clone, without any that its user has added."""
    names = {Path("benchmarks.json")}
    for name in map(Path, folders.RECORDED):
        names |= {name, name.with_suffix(".sidecar"), name.with_name("machine.json")}
    for name in names:
        (results / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / "results" / name, results / name)


def has_ieee_latex():
    line = ["kpsewhich", "IEEEtran.cls"]
    return shutil.which("pdflatex") and subprocess.run(line, capture_output=True).stdout


@posix
@pytest.mark.parametrize(
    "page", [pytest.param(page, marks=no_card if "gpu" in page else ()) for page in PAGES]
)
def test_a_fresh_clone_prints_what_the_page_shows(page, tmp_path, monkeypatch):
    copy_recorded(tmp_path / "results")
    record(tmp_path / "away/results", "away", 1, epochs(mnist_cpu=8))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FOLDEDDBN_DATA", "none")
    printed = None
    for language, text in blocks(page):
        if not language:  # The README quotes the report's screen, which results.md has in full.
            assert text in commands("docs/results.md")[0].shown
        for line, shown in commands_in(language, text):
            if line not in LISTED:
                assert_prints(shown, run(line))
        if language == "text" and printed:
            assert_prints(text, printed)
        printed = run_program(text, {}) if language == "python" else None


def recorded_on_two_threads():
    frame = load_results(ROOT / "results").query("machine == 'amd-epyc-f26m2-2cpu' and not own")
    return frame[frame["setup"].str.contains("-2t-")].sort_values("date", kind="stable")


def at_commit(frame, commit):
    return frame[frame["commit"].str.startswith(commit)]


def measured_figures():
    return " ".join((ROOT / "docs/measured.md").read_text("utf-8").split())


def regressions_in(frame):
    readings = noise.readings(frame.query("not superseded"))
    lines = (dict(enumerate(own.itertuples())) for _, own in readings.groupby(["cell", "series"]))
    return [line[0].benchmark for line in lines if jumps(levels(line))]


def test_the_measured_figures_count_the_alarms_between_the_recorded_commits():
    frame = recorded_on_two_threads()
    a, b = at_commit(frame, "e71fe4fc"), at_commit(frame, "3c70e8dd")
    rows = compare(a, b)
    (slower,) = rows[rows["verdict"] == "slower"].itertuples()
    unsteady = rows[(rows["swing"] > noise.CORRECTABLE) & (rows["caveat"] == "")]
    page = measured_figures()
    assert f"a factor of up to {rows['swing'].max():.2f}" in page
    assert f"Of {len(rows)} rows, `compare` cannot tell for {len(unsteady) - 1}" in page
    assert slower.series == "torch" and f"which took {slower.ratio:.2f} times as long" in page
    assert not regressions_in(pd.concat([a, b]))


def test_the_measured_figures_count_the_alarms_on_a_host_that_wanders():
    frame = recorded_on_two_threads()
    a, b = at_commit(frame, "3c70e8dd"), at_commit(frame, "c08d116d")
    rows = compare(a, b)
    alarms = rows[rows["verdict"].isin(["faster", "slower"])]
    peers = sum(map(is_peer, alarms.itertuples()))
    page = measured_figures()
    assert f"calls {len(alarms)} of their {len(rows)} rows faster or slower, and {peers} of" in page
    listed = regressions_in(frame)
    assert f"the site lists {len(listed)} regressions" in page and "paper.Relative" not in listed


def test_the_measured_figures_open_with_real_output(tmp_path, monkeypatch):
    copy_recorded(tmp_path / "results")
    monkeypatch.chdir(tmp_path)
    ((line, shown),) = commands("docs/measured.md")
    assert_prints(shown, run(line))


@posix
@no_card
def test_from_a_clone_to_a_paper(project, monkeypatch):
    project.with_known_time()
    project.commit(1)
    monkeypatch.chdir(project.path)
    measuring, *later = commands(WALK_THROUGH)
    opening = commands("docs/benchmarks.md")[0]
    assert measuring.line == opening.line == "foldeddbn reproduce"
    output = project.foldeddbn("reproduce", "--offline", OMP_NUM_THREADS="1")

    # The first line names the machine. The last screen is `report`'s, which another test compares.
    progress = takewhile(lambda line: line not in ("", "..."), opening.shown.splitlines()[1:])
    for line in progress:
        if "Compiling" not in line:  # A run says this only if it finds no compiled kernels.
            assert wording(line) in wording(output)

    for line, shown in later:
        if line.startswith("pdflatex"):
            if not has_ieee_latex():
                pytest.skip("pdflatex or IEEEtran is not installed")
            Path("paper.tex").write_text(dict(blocks(WALK_THROUGH))["latex"])
        output = run(line)
        assert_prints(shown, output)
    assert "Lab server" in Path("table3.tex").read_text()
    log = output.replace("\n", "")  # pdflatex breaks its lines anywhere.
    assert "figure4-column.pdf" in log and "Output written on paper.pdf (1 page" in log
    assert "undefined" not in log and "Overfull" not in log


@posix
def test_an_archived_tree_knows_its_commit(project):
    for line in APART["test_an_archived_tree_knows_its_commit"]:
        project.run("sh", "-c", line)
    away = shutil.move(project.path / "tree", project.path.parent)
    assert f"({project.first[:8]})" in project.foldeddbn("--version", cwd=away)


def test_the_stand_in_shows_a_card():
    stand_in_python()
    line, shown = commands("docs/stand-in.md")[0]
    arguments = line.split()[1:]
    assert_prints(shown, subprocess.check_output([sys.executable, *arguments], cwd=ROOT, text=True))


def test_the_message_about_a_new_driver_is_the_real_one(monkeypatch):
    complaint = "Failed to initialize NVML: Driver/library version mismatch"
    monkeypatch.setattr(cards, "nvidia_smi", lambda *_: cards.Answer(False, complaint))
    monkeypatch.setattr(cards, "gpus", list)
    assert dict(blocks("docs/gpu.md"))["text"].split() == cards.problem().split()


def parse_foldeddbn(arguments):
    name, *rest = arguments
    typer.main.get_command(cli.app).commands[name].make_context(name, rest)


def parse_asv(arguments):
    """Parse the arguments, and check that each -b selects a cell of the suite."""
    options = make_argparser()[0].parse_args(arguments)
    suite = json.loads((ROOT / "results/benchmarks.json").read_text("utf-8"))
    del suite["version"]
    cells = [
        f"{name}({', '.join(cell)})" for name in suite for cell in product(*suite[name]["params"])
    ]
    for pattern in getattr(options, "bench", None) or ():
        assert any(re.search(pattern, cell) for cell in cells)


def require_extras(extras):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert set(extras) <= set(project["optional-dependencies"])


def parse_pip(arguments):
    """Let pip parse in its own process. Importing it here would break `torch.compile`."""
    line = [sys.executable, "-m", "pip", *arguments, "--help"]
    subprocess.run(line, check=True, stdout=subprocess.DEVNULL)
    require_extras(re.findall(r"\[(.*?)\]", " ".join(arguments)))


def parse_pytest(arguments):
    assert all((ROOT / path).is_file() for path in arguments)


def parse_python(arguments):
    match arguments:
        case ["run.py", "install", *extras]:
            require_extras(extras)
        case ["-m", "venv", folder]:
            assert not folder.startswith("-")
        case ["-m", "tests.stand_in", *rest]:
            with (
                mock.patch.object(environment, "obstacle", lambda: "It was parsed."),
                mock.patch("sys.argv", ["stand_in", *rest]),
                pytest.raises(SystemExit, match="It was parsed."),
            ):
                runpy.run_module("stand_in")
        case _:
            pytest.fail(f"Nothing checks `python {' '.join(arguments)}`.")


PARSERS = {
    "foldeddbn": parse_foldeddbn,
    "asv": parse_asv,
    "pip": parse_pip,
    "pytest": parse_pytest,
    "python": parse_python,
}


@pytest.mark.parametrize("line", UNRUN)
def test_a_command_that_is_not_run_is_still_valid(line):
    for part in line.split(" && "):
        _, (program, *arguments) = variables_and_words(part)
        PARSERS[Path(program).name](arguments)


def test_each_command_is_either_run_or_listed():
    lines = {line for page in (*PAGES, WALK_THROUGH) for line, _ in commands(page)}
    assert not {line for line in lines if not HARMLESS.match(line)} - set(LISTED)
    assert not set(LISTED) - lines
    languages = {language for page in PAGES for language, _ in blocks(page)}
    assert languages <= {"sh", "console", "python", "text", "json", ""}
