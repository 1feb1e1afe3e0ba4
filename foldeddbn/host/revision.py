"""This module finds the code's commit in git, or in the stamp of a wheel or `git archive`."""

import hashlib
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

PACKAGE = Path(__file__).resolve().parents[1]
SUITE = PACKAGE / "_suite" if (PACKAGE / "_suite").is_dir() else PACKAGE.parent
UNKNOWN = (
    "This copy has neither .git nor a commit stamp, so its results could not be filed. Copy the "
    "tree with `git archive HEAD`, or put the output of `git log -1 --format='%H %ct'` in "
    "foldeddbn/COMMIT."
)


class Revision(NamedTuple):
    commit: str
    time: int
    dirty: bool | None  # It is None if a stamp does not say whether there were changes.

    def stamp(self) -> str:
        state = {True: "dirty", False: "clean", None: ""}[self.dirty]
        return f"{self.commit} {self.time} {state}\n"


def in_checkout() -> bool:
    return (SUITE / ".git").exists()


def git(*args: str) -> str:
    return subprocess.check_output(["git", "-C", SUITE, *args], text=True, errors="replace")


def changed(*folders: str) -> bool:
    """Return whether these folders have uncommitted changes.

    A peer that a user has added does not count, because its own version identifies its code.
    """
    lines = git("status", "--porcelain", "--", *folders).splitlines()
    return any(not re.match(r'\?\? "?benchmarks/peers/', line) for line in lines)


def sources() -> list[Path]:
    """Return the source files of the package and of the benchmarks."""
    return [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.cu"), *SUITE.glob("benchmarks/**/*.py")]


def digest(files: Iterable[Path], more: str) -> str:
    """Return a short hash of the files' contents, committed or not, and of the text `more`."""
    code = b"".join(map(Path.read_bytes, sorted(files)))
    return hashlib.sha256(more.encode() + code).hexdigest()[:12]


def current() -> Revision | None:
    """Return this code's commit, or None if there is no git and the stamp was never filled in."""
    if in_checkout():
        commit, time = git("log", "-1", "--no-show-signature", "--format=%H %ct").split()
        return Revision(commit, int(time), changed("foldeddbn", "benchmarks"))
    commit, time, *state = (PACKAGE / "COMMIT").read_text().split()
    if commit.startswith("$"):
        return None
    return Revision(commit, int(time), state == ["dirty"] if state else None)
