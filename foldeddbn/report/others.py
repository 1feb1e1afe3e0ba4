"""This section compares the page's first system with each other one, the project's too."""

import pandas as pd

from ..data.published import TABLES
from ..errors import UserError
from . import comparison
from .drawing import MAX_SYSTEMS, ratio_chart
from .latest import Latest, System
from .noise import NO_DIFFERENCE
from .section import IN_THE_LEAD, Field, Section, TableRow
from .wording import NAMES, duration, faster, sentence


def _shown(frame: pd.DataFrame, latest: Latest, system: System) -> pd.DataFrame:
    return frame.loc[[row.Index for outcome in latest.of(system) for row in outcome.rows.values()]]


def _headlines(theirs: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """Compare each table's whole epoch, and each curve of Figure 4 at its largest shared size."""
    try:
        table = comparison.compare(theirs, ours)
    except UserError:  # They have nothing in common.
        return pd.DataFrame()
    table = table[(table["part"] != "") & table["series"].isin(["overall", "seconds"])]
    kinds = table["params"].map(lambda cell: str(cell | {"n": 0}))
    return table[~kinds.duplicated(keep="last")]


def _work(cell: dict[str, str]) -> str:
    device = NAMES[cell["device"]]
    if "n" in cell:
        return f"{device}, {cell['precision']} product, n = {cell['n']}"
    return f"{device}, Table {TABLES[cell['network']].number}"


def _result(first: System, other: System, table: pd.DataFrame) -> str:
    name = first.in_a_sentence if first.own else first.named_in_a_sentence
    devices = {cell["device"] for cell in table["params"]}
    partly = "gpu" in first.facts | other.facts and len(devices) == 1
    where = f"on the {NAMES[min(devices)]}, " if partly else ""
    if set(comparison.times(table)["verdict"]) <= {NO_DIFFERENCE}:
        return sentence(f"{where}{name} shows no clear difference from {other.in_a_sentence}")
    return sentence(where + faster(name, other.in_a_sentence, 1 / comparison.geometric_mean(table)))


def other_machines(frame: pd.DataFrame, latest: Latest) -> Section:
    first, *others = latest.systems
    text = (
        f"Each ratio is the speed of {first.in_a_sentence} over that of the other machine, and the "
        "sentence above gives their geometric mean. A difference is clear only if it exceeds what "
        'two runs of the same code show. "foldeddbn compare" lists every shared setting.'
    )
    section = Section("machines", "Beside other machines", "", text, [])
    sentences = []
    for other in others:
        table = _headlines(_shown(frame, latest, other), _shown(frame, latest, first))
        labels, ratios, verdicts = [], [], []
        for found in table.itertuples():
            speed = Field(f"{1 / found.ratio:.2f}×", 1 / found.ratio)
            row: TableRow = {"Work": _work(found.params)}
            row["Its time"] = Field(duration(found.value_a), found.value_a, unit="s")
            ours = "Your time" if first.own else "The first's time"
            row[ours] = Field(duration(found.value_b), found.value_b, unit="s")
            verdict = f"none: {found.caveat}" if found.caveat else found.verdict
            row = other.row(row | {"Ratio": speed, "Verdict": verdict})
            row["Remarks"] = "" if found.commit_a == found.commit_b else "two commits"
            section.rows.append(row)
            if not found.caveat:
                labels.append(_work(found.params))
                ratios.append(speed)
                verdicts.append(comparison.TIE if verdict == NO_DIFFERENCE else verdict)
        if labels:
            sentences.append(_result(first, other, table))
        if labels and len(section.figures) < MAX_SYSTEMS:
            title = f"Beside {other.in_a_sentence}"
            if (table["commit_a"] != table["commit_b"]).any():
                title += ", which was measured at another commit"
            axis = f"Speed of {first.in_a_sentence} over that one's"
            chart = ratio_chart(labels, ratios, verdicts, title, axis)
            section.figures[f"machines-{len(sentences)}"] = chart
    section.lead = " ".join(sentences[:IN_THE_LEAD]) or "None of the shared times gets a verdict."
    return section
