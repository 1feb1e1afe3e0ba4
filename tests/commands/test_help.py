"""These tests read `--help` as a newcomer does, on a screen of 80 columns."""

import re

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from foldeddbn.cli import app

PROGRAM = get_command(app)
PAGES = {"": PROGRAM} | PROGRAM.commands
READING = "Reading a file, if its layout is not detected"
FILE_OPTIONS = [
    "--variable",
    "--sample-axis",
    "--encoding",
    "--delimiter",
    "--decimal",
    "--header",
    "--skip-rows",
    "--skip-footer",
    "--ignore",
    "--by-position",
]
# A program cannot parse English, so each help text must begin with a verb from this list.
VERBS = (
    "Add|Also|Choose|Compute|Do|Download|Encode|File|Fine-tune|Give|Keep|Leave|Make|Match|Measure|"
    "Name|Pack|Pre-train|Print|Put|Read|Rename|Reproduce|Run|Save|Say|Seed|Set|Show|Skip|Split|"
    "Start|Stop|Take|Time|Train|Turn|Use|Write"
)


def page(name):
    result = CliRunner().invoke(app, [*name.split(), "--help"], env={"COLUMNS": "80"})
    assert result.exit_code == 0
    return result.output


def panels(name):
    """Return the lines under each heading of a command's help."""
    found = re.findall(r"(?m)^(\w.*):\n((?: .*\n)+)", page(name))
    return {heading: text.splitlines() for heading, text in found}


def options(lines):
    return [line.split()[0] for line in lines if line.startswith("  --")]


@pytest.mark.parametrize("name", PAGES)
def test_every_help_text_is_made_of_sentences(name):
    for described in (PAGES[name], *PAGES[name].params):
        text = " ".join((described.help or "").split())
        assert re.fullmatch(rf"({VERBS}) .*\.", text), described.name
        for sentence in re.split(r"(?<=\.) (?=[A-Z`])", text):
            assert len(sentence.split()) >= 3, sentence


@pytest.mark.parametrize("name", PAGES)
def test_every_page_fits_80_columns_and_cuts_nothing_short(name):
    text = page(name)
    assert max(map(len, text.splitlines())) <= 80
    assert not re.search(r"\w\.\.\.", text)


def test_reproduce_lists_its_own_options_before_those_for_files():
    shown = panels("reproduce")
    assert [(heading, options(lines)) for heading, lines in shown.items()] == [
        ("What to measure", ["--all", "--quick", "--full", "--only"]),
        ("Options", ["--label", "--offline", "--out", "--archive", "--help"]),
        ("Timing your own network", ["--layers", "--batch-size", "--data"]),
        (READING, FILE_OPTIONS),
    ]
    assert len(shown[READING]) < len(page("reproduce").splitlines()) / 3


@pytest.mark.parametrize("name", ["train", "encode", "decode"])
def test_the_options_for_files_come_last_in_a_panel_of_their_own(name):
    *others, (heading, lines) = panels(name).items()
    assert (heading, options(lines)) == (READING, FILE_OPTIONS)
    assert max(len(options(lines)) for _, lines in others) <= 5
