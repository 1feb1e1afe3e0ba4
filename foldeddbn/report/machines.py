"""Sections on what ran the benchmarks, and on what did not run."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..data.published import HARDWARE
from ..records.keeping import is_disturbed
from .latest import Latest, Outcome
from .section import Section


def _description(system: str, setup: str, outcomes: list[Outcome]) -> dict[str, str]:
    facts: dict[str, Any] = {}
    for outcome in sorted(outcomes, key=lambda outcome: outcome.benchmark == "paper.Epoch"):
        if outcome.measured:
            facts |= outcome.notes.get("facts", {})
    row = {
        "Machine": system,
        "Setup": setup,
        "CPU": facts.pop("cpu", ""),
        "GPU": facts.pop("gpu", "none"),
    }
    loaded = [f"{name.replace('_', ' ')} {value}" for name, value in facts.items() if value]
    return row | {"Loaded at run time": ", ".join(loaded)}


def _remarks(system: str, outcomes: list[Outcome]) -> Iterator[dict[str, str]]:
    concerned = defaultdict(list)
    for outcome in outcomes:
        said = {("warning", text) for text in outcome.notes.get("warnings", ())}
        if is_disturbed(outcome.notes):
            said.add(("warning", "Other work disturbed half of the samples or more, retakes too."))
        for row in outcome.rows.values():
            if isinstance(row.reason, str):
                said.add((row.status, row.reason))
            elif row.status == "failed":
                said.add((row.status, "No reason was recorded."))
        for remark in said:
            concerned[remark].append(outcome)
    for (kind, text), group in sorted(concerned.items()):
        names = ", ".join(sorted({outcome.benchmark for outcome in group}))
        cells = f"{len(group)} cells of {names}" if group[1:] else f"{names}: {group[0].setting}"
        yield {"Machine": system, "Kind": kind, "Benchmarks": cells, "Reason": text}


def machines(latest: Latest) -> Iterator[Section]:
    descriptions = []
    remarks: list[dict[str, str]] = []
    for system in latest.systems:
        outcomes = [outcome for name in latest.benchmarks for outcome in latest.all(name, system)]
        descriptions.append(_description(system, latest.setup_of[system], outcomes))
        remarks += _remarks(system, outcomes)
    text = "As recorded with the results. The paper used a {CPU} and a {GPU}.".format(**HARDWARE)
    yield Section("Machines", text, descriptions)
    if remarks:
        text = "Why a cell has no value, and what may have spoiled one that has."
        yield Section("Skips, failures and warnings", text, remarks)
