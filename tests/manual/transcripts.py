"""Read the commands on a page of the manual, and compare their output with what the page shows.

An `sh` block has a command on each line. In a `console` block, each command follows "$ " and is
followed by its output, in which a line "..." stands for any number of lines.
"""

import io
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

import pytest

from fenced import blocks
from foldeddbn import cli

TIME_LEFT = re.compile(r"(about|under) (a minute|\d+ minutes)")
NUMBER = re.compile(r"\d[\d.]*(e-\d+)?( [mµ]?s\b)?")


class Command(NamedTuple):
    line: str
    shown: str = "...\n"


def _plain(line):
    """Drop a comment, and write what `run.py` would start once it had installed the project."""
    line = re.sub(r"\s+# .*", "", line)
    line = line.replace("python run.py asv", "asv").replace("python run.py test", "pytest")
    return re.sub(r"python run\.py(?! install)", "foldeddbn", line)


def commands_in(language, text):
    if language == "sh":
        return [Command(_plain(line)) for line in text.splitlines() if line]
    if language == "console":
        before, *entries = re.split(r"(?m)^\$ ", text)
        assert not before, f"No command comes before this output:\n{before}"
        pairs = [entry.split("\n", 1) for entry in entries]
        return [Command(_plain(line), shown) for line, shown in pairs]
    return []


def commands(page):
    return [command for block in blocks(page) for command in commands_in(*block)]


def variables_and_words(line):
    """Split "A=1 program x" into {"A": "1"} and ["program", "x"]."""
    words = shlex.split(line)
    variables = {}
    while re.match(r"[A-Z_]+=", words[0]):
        name, _, value = words.pop(0).partition("=")
        variables[name] = value
    return variables, words


def run_program(text, names):
    with redirect_stdout(io.StringIO()) as output:
        exec(text, names)
    return output.getvalue()


def run_foldeddbn(arguments):
    """Run the command in this process, which saves the time to start Python.

    Return what a terminal would show, and whether the command passed.
    """
    output = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="\n", write_through=True)
    line = ["foldeddbn", *arguments]
    with mock.patch("sys.argv", line), redirect_stdout(output), redirect_stderr(output):
        with pytest.raises(SystemExit) as end:
            cli.main()
        if end.value.code:
            print(end.value.code)
    return output.buffer.getvalue().decode(), not end.value.code


def assert_prints(shown, real):
    lines = [r"(.*\n)*" if line == "..." else re.escape(f"{line}\n") for line in shown.splitlines()]
    assert re.fullmatch("".join(lines), real), f"The page shows:\n{shown}\nIt printed:\n{real}"


def wording(text):
    """Return the words of a measurement's output, with "#" for each number or time."""
    return " ".join(NUMBER.sub("#", TIME_LEFT.sub("#", text)).split())
