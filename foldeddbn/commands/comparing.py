"""`foldeddbn compare` prints two sets of results side by side, or lists those that exist."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.published import PARTS
from ..errors import UserError
from ..files import replacing, require_writable
from ..harness.live import amount
from ..report import comparison
from ..report.names import SYSTEM, names
from ..report.templating import as_csv, markdown
from ..report.wording import PHASES, counted, why_failed
from .sides import Sides, is_implementation

WIDTH = 80
ROW = "{:<31}{:>10}{:>10}{:>7}  {}"
# These verdicts apply to values that are not times, such as memory and errors.
SIZE_WORDS = {"faster": "smaller", "slower": "larger"}
LISTED_COMMITS = 8


def _say(text: str, indent: str = "") -> None:
    print(textwrap.fill(text, WIDTH, subsequent_indent=indent, break_on_hyphens=False))


def _commits(rows: pd.DataFrame) -> list[str]:
    """Return the short hashes of the rows' commits, with the newest first."""
    return list(rows.sort_values("date", ascending=False)["commit"].str[:8].unique())


def list_choices(results: Path) -> None:
    frame = Sides(results).load(results)
    frame = frame[frame["value"] > 0]
    for (name, machine, setup), rows in frame.groupby(["name", "machine", "setup"]):
        commits = _commits(rows)
        if len(commits) > LISTED_COMMITS:
            commits[LISTED_COMMITS:] = [f"and {len(commits) - LISTED_COMMITS} older"]
        facts = {"machine": machine, "setup": setup, "commits": ", ".join(commits)}
        facts["implementations"] = ", ".join(sorted(set(rows["series"][is_implementation(rows)])))
        _say(name)
        for fact, text in facts.items():
            if text:
                _say(f"  {fact:<17}{text}", " " * 19)
        print()
    _say(
        "To compare two of these, run `foldeddbn compare A B`. A side can be any name above, a "
        'part of one, or a results folder. Commas combine them, as in "NAME, COMMIT".'
    )


def _ratio(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:.2g}"


def _fields(row: Any) -> list[str]:
    """Return the texts of A's value, B's value, their ratio and the verdict."""
    verdict = row.verdict
    if row.unit not in ("seconds", "yardsticks"):
        verdict = SIZE_WORDS.get(verdict, verdict)
    values = [amount(value, row.unit) for value in (row.value_a, row.value_b)]
    return [*values, _ratio(row.ratio), f"({row.caveat})" if row.caveat else verdict]


def _labelled(table: pd.DataFrame) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each row's heading, label and fields. A cell with several series gets a heading."""
    series_counts = table.groupby("benchmark")["series"].nunique()
    for row in table.itertuples():
        title = PARTS[row.part] if row.part.startswith("table") else row.title
        values = row.params.items()
        cell = ", ".join(v if isinstance(v, str) else f"{axis} = {v}" for axis, v in values)
        if series_counts[row.benchmark] == 1:
            yield title, cell, _fields(row)
        else:
            yield f"{title}: {cell}", PHASES.get(row.series, row.series), _fields(row)


def _compared(table: pd.DataFrame, side: str, rows: pd.DataFrame) -> pd.Series:
    """Mark those of a side's rows whose machine, setup and commit appear in the table."""
    columns = [*SYSTEM, "commit"]
    return rows[columns].isin({c: set(table[f"{c}_{side}"]) for c in columns}).all(axis=1)


def _opening(table: pd.DataFrame, sides: dict[str, pd.DataFrame]) -> Iterator[str]:
    """Yield lines that say what each side is, and what else its argument could have meant."""
    both = pd.concat(sides)
    both["name"] = names(both)
    used = {side: both.loc[side][_compared(table, side, rows)] for side, rows in sides.items()}
    for side, rows in used.items():
        line = f"{rows['name'].iloc[0]}, at {', '.join(_commits(rows))}"
        if rows["series"].nunique() == 1 and is_implementation(rows).all():
            line = f"{rows['series'].iloc[0]} on {line}"
        if both["folder"].nunique() > 1:
            line += f", in {rows['folder'].iloc[0]}"
        yield f"{side.upper()}: {line}"
    shown = {rows["name"].iloc[0] for rows in used.values()}
    others = {side: set(both.loc[side].dropna(subset="value")["name"]) - shown for side in sides}
    # When one system is compared with itself, an alternative must exist on both sides.
    if len(shown) == 1:
        others = {"each side": others["a"] & others["b"]}
    for side, left_out in others.items():
        if left_out:
            listed = "; ".join(sorted(left_out))
            yield f"{side.capitalize()} also matches these, which are left out: {listed}."


def _failures(table: pd.DataFrame, sides: dict[str, pd.DataFrame]) -> Iterator[str]:
    """Yield a line for each cell that failed, because the table has no row to show it."""
    for side, rows in sides.items():
        rows = rows[_compared(table, side, rows)]
        failed = rows[(rows["status"] == "failed") & ~rows["superseded"]]
        for row in failed.drop_duplicates("cell").itertuples():
            yield f"{side.upper()} has a failure in {row.cell}. {why_failed(row)}"


def _conclusion(table: pd.DataFrame) -> list[str]:
    mean = comparison.geometric_mean(table)
    verdicts = Counter(_fields(row)[-1] for row in table.itertuples())
    return [
        f"Of {counted(len(table), 'row')}, B is faster in {verdicts['faster']} and slower in "
        f"{verdicts['slower']}.",
        f"Geometric mean of B's times over A's: {_ratio(mean)}"
        if mean > 0
        else "There is no geometric mean, because no two times in seconds can be compared.",
    ]


def _as_markdown(table: pd.DataFrame, opening: list[str], closing: list[str]) -> bytes:
    lines = ["| Benchmark | | A | B | B/A | B is |", "|---|---|--:|--:|--:|---|"]
    for heading, label, fields in _labelled(table):
        lines.append(f"| {' | '.join(map(markdown, [heading, label, *fields]))} |")
    blocks = [*map(markdown, opening), "\n".join(lines), *map(markdown, closing)]
    return ("\n\n".join(blocks) + "\n").encode()


def _print(table: pd.DataFrame, opening: list[str], closing: list[str]) -> None:
    for line in opening:
        _say(line, "   ")
    print("\n" + ROW.format("", "A", "B", "B/A", "B is"))
    above = ""
    for heading, label, fields in _labelled(table):
        if heading != above:
            _say(above := heading)
        *first, last = textwrap.wrap(label, 29)
        for line in first:
            print(f"  {line}")
        print(ROW.format(f"  {last}", *fields))
    print()
    for line in closing:
        _say(line)


def compare_sides(first: str, second: str, results: Path, out: Path | None) -> None:
    if out:
        if out.suffix.lower() not in (".csv", ".md"):
            raise UserError(f"--out takes a file that ends in .csv or .md, not {out}.")
        require_writable(out)
    find = Sides(results).find
    sides = {"a": find(first), "b": find(second)}
    table = comparison.compare(sides["a"], sides["b"])
    opening = list(_opening(table, sides))
    closing = [*_failures(table, sides), *comparison.remarks(table), *_conclusion(table)]
    if out:
        content = (
            _as_markdown(table, opening, closing)
            if out.suffix.lower() == ".md"
            else as_csv(table.drop(columns="params"))
        )
        with replacing(out) as draft:
            draft.write_bytes(content)
    _print(table, opening, closing)
