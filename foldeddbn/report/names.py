"""Name each system, which is one machine in one setup, by its label and what sets it apart."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from .wording import counted

SYSTEM = ["machine", "setup", "own"]  # These columns of `load_results` identify a system.
LIBRARIES = {"openblas": "OpenBLAS", "mkl": "MKL", "blis": "BLIS"}
Facts = dict[str, Any]


def facts_of(rows: pd.DataFrame) -> Facts:
    """Collect the facts about one system's hardware and the software that it loaded.

    The number of threads comes from the setup's name, because some benchmarks set their own.
    """
    facts = dict(rows["hardware"].iloc[-1])
    # A note puts "gpu" back among the facts if the card was used.
    facts["has_card"] = facts.pop("gpu", "none") != "none"
    # Where notes disagree, the paper's cells and then the newest have the last word.
    notes = rows[["notes", "date"]].assign(in_paper=rows["part"] != "")
    for note in notes.sort_values(["in_paper", "date"])["notes"]:
        facts |= note.get("facts", {})
    if threads := re.search(r"-(\d+)t-[0-9a-f]{6}$", rows["setup"].iloc[0]):
        facts["threads"] = int(threads[1])
    return facts


def library(facts: Facts) -> str:
    """Name the CPU's matrix library, as in "OpenBLAS 0.3.30"."""
    name = LIBRARIES.get(facts.get("blas", ""), facts.get("blas"))
    return " ".join(filter(None, (name, facts.get("blas_version"))))


def _traits(facts: Facts) -> list[str]:
    """List the traits that may tell two systems apart, with the most telling first."""

    def given(key: str, wording: str) -> str:
        return wording.format(facts[key]) if facts.get(key) else ""

    matrix = re.fullmatch(r"py[\d.]+-(.+)-\w+-\w+-\d+t-[0-9a-f]{6}", facts.get("setup", ""))
    return [
        counted(int(facts["num_cpu"]), "core") if facts.get("num_cpu") else "",
        counted(facts["threads"], "thread") if facts.get("threads") else "",
        library(facts),
        given("blas_kernel", "{} kernel"),
        given("numba_settings", "{}"),
        given("python", "Python {}"),
        given("scipy", "SciPy {}"),
        given("numpy", "NumPy {}"),
        given("numba", "Numba {}"),
        given("cupy", "CuPy {}"),
        given("gpu_driver", "driver {}"),
        given("ram", "{}"),
        given("os", "{}"),
        matrix[1] if matrix else "",  # This is asv's name for an entry of its matrix.
    ]


def _told_apart(names: Sequence[str], traits: Sequence[list[str]]) -> list[str]:
    """Add to equal names the traits in which they differ, until no two names are equal.

    Names that no trait tells apart are numbered.
    """
    named = list(names)
    for place in range(len(traits[0]) + 1):
        alike = defaultdict(list)
        for i, name in enumerate(named):
            alike[name].append(i)
        for group in alike.values():
            words = [
                traits[i][place] if place < len(traits[i]) else f"no. {number}"
                for number, i in enumerate(group, 1)
            ]
            if len(set(words)) > 1:
                for i, word in zip(group, words, strict=True):
                    named[i] += f", {word}" if word else ""
    return named


def names(frame: pd.DataFrame) -> pd.Series:
    """Return the name of each row's system, such as "AMD EPYC (Zen 5), 1 thread"."""
    systems = [rows for _, rows in frame.groupby(SYSTEM)]
    if not systems:
        return frame["label"]
    labels = [
        rows["label"].iloc[0] if rows["own"].all() else f"The project's {rows['label'].iloc[0]}"
        for rows in systems
    ]
    named = _told_apart(labels, [_traits(facts_of(rows)) for rows in systems])
    return frame.groupby(SYSTEM).ngroup().map(named.__getitem__)
