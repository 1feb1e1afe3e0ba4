"""Compare two selections of results, cell by cell."""

import math
from collections import Counter
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..data import published
from ..errors import UserError
from . import choosing, noise
from .names import SYSTEM
from .wording import PHASES, Row, counted, listed

PARTS = sorted(published.PARTS)
SERIES = list(PHASES)
FOR_EACH_SIDE = ("value", "machine", "setup", "own", "commit", "status", "data", "dirty")
NOTABLE = 1.05  # The reader is told if the machine's speed changed by this factor or more.
TIE, NO_VERDICT = "a tie", "no verdict"


def _told_apart(a: pd.DataFrame, b: pd.DataFrame) -> list[pd.DataFrame]:
    """Remove from each side the values that the other has too, unless it would have none left.

    For example, two clones hold the same recorded results beside their own.
    """
    columns = ["machine", "setup", "commit", "cell", "series", "value"]
    in_a, in_b = (pd.MultiIndex.from_frame(side[columns]) for side in (a, b))
    rests = a[~in_a.isin(in_b)], b[~in_b.isin(in_a)]
    return [
        rest if (rest["value"] > 0).any() else side
        for rest, side in zip(rests, (a, b), strict=True)
    ]


def _shown_by_system(side: pd.DataFrame) -> list[pd.DataFrame]:
    """Return, for each machine and setup of a side, the values that the report would show."""
    side = side.reset_index(drop=True)
    shown = [
        row.Index
        for _, rows in side.groupby(SYSTEM)
        for attempts in choosing.histories(rows.itertuples())
        for row in choosing.shown(attempts)
    ]
    readings = noise.readings(side)
    return [rows for _, rows in readings[readings.index.isin(shown)].groupby(SYSTEM)]


def _two_implementations(a: pd.DataFrame, b: pd.DataFrame) -> bool:
    """Tell whether each side is one implementation in the contests, such as "jax" alone."""
    both = pd.concat([a, b])
    one_each = a["series"].nunique() == b["series"].nunique() == 1
    return bool(one_each and both["benchmark"].str.startswith("rivals.").all())


def _pairs(a: pd.DataFrame, b: pd.DataFrame, key: list[str]) -> list[tuple[Any, Any]]:
    in_a = dict(zip(a[key].itertuples(index=False), a.itertuples(), strict=True))
    in_b = dict(zip(b[key].itertuples(index=False), b.itertuples(), strict=True))
    return [(row, in_b[shared]) for shared, row in in_a.items() if shared in in_b]


def _likeness(pairs: list[tuple[Any, Any]]) -> tuple[Any, ...]:
    """Rank a pairing of two systems, so that the two that are most alike get compared."""
    a, b = pairs[0]
    threads = getattr(a, "blas_threads", None) == getattr(b, "blas_threads", None)
    same = (a.machine == b.machine, a.setup == b.setup)
    return (*same, int(a.own) + int(b.own), threads, len(pairs), max(a.date, b.date))


def _place(pair: tuple[Any, Any]) -> tuple[Any, ...]:
    """Order the rows with the paper's cells first, and each curve's sizes together and rising."""
    a = pair[0]
    part = PARTS.index(a.part) if a.part in PARTS else len(PARTS)
    words = [value for value in a.params.values() if isinstance(value, str)]
    numbers = [value for value in a.params.values() if not isinstance(value, str)]
    series = SERIES.index(a.series) if a.series in SERIES else len(SERIES)
    return part, not a.benchmark.startswith("paper."), a.benchmark, words, numbers, series, a.series


def _row(a: Any, b: Any) -> dict[str, Any]:
    low, high = noise.interval(a, b)
    row = {
        "benchmark": a.benchmark,
        "cell": a.cell,
        "series": a.series if a.series == b.series else f"{b.series} over {a.series}",
        "ratio": b.value / a.value,
        "ratio_low": low,
        "ratio_high": high,
        "verdict": noise.verdict(low, high),
        "caveat": noise.caveat(a, b),
        "machine_ratio": noise.machine_ratio(a, b),
        "unit": a.unit,
    }
    for column in FOR_EACH_SIDE:
        row |= {f"{column}_a": getattr(a, column), f"{column}_b": getattr(b, column)}
    return row | {"title": a.title, "part": a.part, "params": a.params, "swing": noise.swing(a, b)}


def compare(a: pd.DataFrame, b: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each cell and series that two selections from `load_results` share.

    `ratio` is b's time over a's, and `verdict` says whether b is faster or slower. Where a side has
    several commits, it gives the values that the report would show. docs/comparing.md describes the
    other columns.
    """
    measured = [side[side["value"] > 0] for side in (a, b)]
    for name, side in zip(("first", "second"), measured, strict=True):
        if side.empty:
            raise UserError(f"The {name} side has no measured value.")
    key = ["cell"] if _two_implementations(*measured) else ["cell", "series"]
    systems = product(*map(_shown_by_system, _told_apart(a, b)))
    candidates = [pairs for one, other in systems if (pairs := _pairs(one, other, key))]
    if not candidates:
        raise UserError("The two sides have no measured cell in common.")
    pairs = sorted(max(candidates, key=_likeness), key=_place)
    return pd.DataFrame([_row(*pair) for pair in pairs])


def standing(ours: Row, theirs: Row) -> str:
    """Say whether our time is "faster" or "slower" than theirs, "a tie", or gets "no verdict".

    This is `compare`'s verdict on the two times, in the words that the report uses.
    """
    a, b = noise.readings(pd.DataFrame([theirs, ours])).itertuples()
    if noise.caveat(a, b):
        return NO_VERDICT
    verdict = noise.verdict(*noise.interval(a, b))
    return TIE if verdict == noise.NO_DIFFERENCE else verdict


def tally(standings: list[str]) -> str:
    """Count the results of `standing` in words, as in "wins 20 and ties 1"."""
    verbs = {"faster": "wins", TIE: "ties", "slower": "loses", NO_VERDICT: "has no verdict in"}
    counts = Counter(standings)
    return listed(f"{verb} {counts[name]}" for name, verb in verbs.items() if counts[name])


def times(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a comparison that are in seconds and have no caveat."""
    return table[(table["unit"] == "seconds") & (table["caveat"] == "")]


def geometric_mean(table: pd.DataFrame) -> float:
    """Return the geometric mean of the ratios of the table's `times`, or NaN if it has none."""
    return float(math.exp(np.log(times(table)["ratio"]).mean()))


def _machine_remarks(table: pd.DataFrame) -> list[str]:
    """Say how the machine's own speed changed, and what that leaves undecided."""
    timed = times(table)
    ratios = timed.drop_duplicates("cell")["machine_ratio"].dropna()
    usual = ratios.median() if len(ratios) else 1
    said = []
    if not 1 / NOTABLE < usual < NOTABLE:
        said.append(
            f"The machine itself was {'slower' if usual > 1 else 'faster'} during B: fixed work "
            f"took {usual:.2f} times as long as during A. The ratios include that change, and the "
            "verdicts allow for it."
        )
    undecided = (timed["swing"] > noise.CORRECTABLE) & (timed["verdict"] == noise.NO_DIFFERENCE)
    if undecided.any():
        said.append(
            f"The machine's speed changed by a factor of up to {timed['swing'].max():.2f}, which "
            f"is too much to correct for. For {counted(undecided.sum(), 'row')}, this comparison "
            "cannot tell whether the code's speed changed too. Measure both sides again."
        )
    return said


def remarks(table: pd.DataFrame) -> list[str]:
    """Return what a reader of this comparison must know, calling its sides A and B."""
    said = _machine_remarks(table)
    first = table.iloc[0]
    one_system = (first.machine_a, first.setup_a) == (first.machine_b, first.setup_b)
    if not one_system and (table["commit_a"] != table["commit_b"]).any():
        said.append("A and B were measured at different commits, so the code may differ too.")
    for side in "ab":
        flaws = {
            "Estimates from a quick run are": table[f"status_{side}"] == "estimate",
            "Values from a tree with uncommitted changes are": table[f"dirty_{side}"].eq(True),
        }
        said += [f"{flaw} among {side.upper()}'s." for flaw, rows in flaws.items() if rows.any()]
    if (table["data_a"].eq("stand-in") != table["data_b"].eq("stand-in")).any():
        said.append("One side ran on the real data, and the other on noise.")
    reasons = {
        "different versions": "the benchmark was changed between the two measurements",
        "one is an estimate": "one side is an estimate and the other a measurement",
        "other yardsticks": "paper.Relative can compare only commits of one machine and setup",
        "disturbed": "other work disturbed the machine",
    }
    for caveat, count in Counter(filter(None, table["caveat"])).items():
        rows = "1 row has" if count == 1 else f"{count} rows have"
        said.append(f"{rows} no verdict, because {reasons[caveat]}.")
    return said
