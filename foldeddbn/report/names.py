"""A system is one machine in one setup. Its name is its label, and what tells it from the rest."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from .wording import counted

SYSTEM = ["machine", "setup", "own"]  # the columns of `load_results` that identify one
LIBRARIES = {"openblas": "OpenBLAS", "mkl": "MKL", "blis": "BLIS"}
Facts = dict[str, Any]


def facts_of(rows: pd.DataFrame) -> Facts:
    """What one system has, and what it loaded. Its setup's name gives the threads, because some
    benchmarks set their own."""
    facts = dict(rows["hardware"].iloc[-1])
    facts["has_card"] = facts.pop("gpu", "none") != "none"  # "gpu" returns if the card was used.
    # Where notes disagree, the paper's cells and then the newest have the last word.
    notes = rows[["notes", "date"]].assign(in_paper=rows["part"] != "")
    for note in notes.sort_values(["in_paper", "date"])["notes"]:
        facts |= note.get("facts", {})
    if threads := re.search(r"-(\d+)t-[0-9a-f]{6}$", rows["setup"].iloc[0]):
        facts["threads"] = int(threads[1])
    return facts


def library(facts: Facts) -> str:
    """The CPU's matrix library, such as "OpenBLAS 0.3.30"."""
    name = LIBRARIES.get(facts.get("blas", ""), facts.get("blas"))
    return " ".join(filter(None, (name, facts.get("blas_version"))))


def _traits(facts: Facts) -> list[str]:
    """What may tell two systems apart, the most telling first."""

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
        matrix[1] if matrix else "",  # asv's name for the entries of its matrix
    ]


def _told_apart(names: Sequence[str], traits: Sequence[list[str]]) -> list[str]:
    """Each of several equal names gains the first trait in which they differ, until none is left.
    Those that are still equal are numbered."""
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
    """The name of each row's system, such as "AMD EPYC (Zen 5), 1 thread"."""
    systems = [rows for _, rows in frame.groupby(SYSTEM)]
    if not systems:
        return frame["label"]
    labels = [
        rows["label"].iloc[0] if rows["own"].all() else f"The project's {rows['label'].iloc[0]}"
        for rows in systems
    ]
    named = _told_apart(labels, [_traits(facts_of(rows)) for rows in systems])
    return frame.groupby(SYSTEM).ngroup().map(named.__getitem__)
