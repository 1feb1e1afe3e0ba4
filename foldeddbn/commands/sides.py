"""This module finds the results that an argument of `foldeddbn compare` names."""

import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pandas as pd

from ..errors import UserError
from ..records import folders, index
from ..report import load_results
from ..report.names import facts_of, names
from ..report.wording import counted

HINT = "`foldeddbn compare` with no arguments lists the choices."


def _folder(term: str) -> Path | None:
    """Return the results folder that `term` names or contains, if there is one."""
    places = (Path(term).expanduser(), Path(term).expanduser() / "results")
    return next((place for place in places if (place / index.NAME).is_file()), None)


def _commit(term: str) -> str:
    """Return the hash, or the start of one, for a hash, branch or tag. It is empty if none fits."""
    if re.fullmatch("[0-9a-fA-F]{4,40}", term):
        return term.lower()
    if not shutil.which("git"):
        return ""
    line = ["git", "rev-parse", "--verify", "--quiet", "--end-of-options", f"{term}^{{commit}}"]
    return subprocess.run(line, capture_output=True, text=True, errors="replace").stdout.strip()


def is_implementation(frame: pd.DataFrame) -> pd.Series:
    """Mark the rows whose series names an implementation.

    The series "peer" does not, because it stands for whichever peer was the fastest.
    """
    return frame["benchmark"].str.startswith("rivals.") & (frame["series"] != "peer")


def _thread_counts(frame: pd.DataFrame) -> dict[str, str]:
    """Return each setup's number of threads as a user would write it, such as "2 threads"."""
    counts = {setup: facts_of(rows).get("threads") for setup, rows in frame.groupby("setup")}
    return {setup: counted(count, "thread") if count else "" for setup, count in counts.items()}


def _narrowed(frame: pd.DataFrame, term: str) -> pd.DataFrame:
    """Return the rows that `term` names in full, or else those with a name that contains it."""
    known = frame[["name", "label", "machine", "setup"]].map(str.casefold)
    known["threads"] = frame["setup"].map(_thread_counts(frame))
    known["series"] = frame["series"].str.casefold().where(is_implementation(frame), "")
    for column in known:
        if (named := known[column] == term.casefold()).any():
            return frame[named]
    if commit := _commit(term):
        found = frame[frame["commit"].str.startswith(commit)]
        if found["commit"].nunique() > 1:
            raise UserError(f"Several commits start with {term}: give more of the hash.")
        if len(found):
            return found
    whole_words = re.compile(rf"(?<![^\W_]){re.escape(term.casefold())}(?![^\W_])")
    return frame[known.drop(columns="series").map(whole_words.search).notna().any(axis=1)]


class Sides:
    """This class finds the sides of a comparison, and reads each results folder only once."""

    def __init__(self, results: Path) -> None:
        self.results = results
        self.load = cache(self._load)

    @staticmethod
    def _load(folder: Path) -> pd.DataFrame:
        frame = load_results(folders.or_estimates(folder))
        return frame.assign(name=names(frame), folder=str(folder))

    def find(self, text: str) -> pd.DataFrame:
        """Return the rows that match every comma-separated term. The first may be a folder."""
        terms = [term.strip() for term in text.split(",")]
        if not all(terms):
            raise UserError(f"{text!r} has an empty name in it. {HINT}")
        if folder := _folder(text):
            return self.load(folder)
        if folder := _folder(terms[0]):
            del terms[0]
        frame = self.load(folder or self.results)
        found = _narrowed(frame, ", ".join(terms))  # A label may itself contain a comma.
        if found.empty:
            found = frame
            for term in terms:
                found = _narrowed(found, term) if len(found) else found
        if found.empty:
            raise UserError(f"Nothing in {folder or self.results} matches {text!r}. {HINT}")
        if not (found["value"] > 0).any():
            reason = next(iter(found.sort_values("status")["reason"].dropna()), "")
            raise UserError(f"{text!r} has no measured value. {reason}".strip())
        return found
