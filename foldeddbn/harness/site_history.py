"""This module rewrites the site's regressions, list and tiles by `foldeddbn compare`'s rules.

asv would call any step of 5% a regression, and average whichever cells each commit has.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import pandas as pd
from asv.graph import Graph
from asv.plugins.regressions import Regressions

from ..report import noise
from ..report.peers import is_peer
from ..report.wording import counted

# A line is one cell's history on one machine and setup. Its keys are asv's revision numbers.
Line = dict[int, noise.Reading]


@dataclass
class Level:
    """A level is a run of consecutive measurements of a cell with no clear difference."""

    line: Line

    @property
    def typical(self) -> noise.Reading:
        """Return the median. Of two in the middle, take the lower, which was delayed less."""
        return sorted(self.line.values(), key=lambda row: row.value)[(len(self.line) - 1) // 2]

    def comparable_with(self, other: noise.Reading) -> "Level":
        """Keep the measurements during which the machine was about as fast as during `other`.

        If there are none, keep them all, because a great enough change in the code still shows.
        """
        line = {at: row for at, row in self.line.items() if not noise.unsteady(row, other)}
        return Level(line or self.line)

    def baseline(self, other: noise.Reading) -> noise.Reading:
        """Return the measurement that stands for this level in a comparison with `other`."""
        typical = self.typical
        return self.comparable_with(other).typical if noise.unsteady(typical, other) else typical

    @property
    def first(self) -> noise.Reading:
        return self.line[min(self.line)]

    @property
    def last(self) -> noise.Reading:
        return self.line[max(self.line)]


def _verdict(a: noise.Reading, b: noise.Reading) -> str:
    return noise.verdict(*noise.interval(a, b))


def levels(line: Line) -> list[Level]:
    """Split a line into levels. Estimates and disturbed values are left out.

    A peer's line has no levels, because no commit of ours changes a peer's code.
    """
    if is_peer(line[max(line)]):
        return []
    sound = {at: row for at, row in line.items() if row.status == "measured" and not row.disturbed}
    found: list[Level] = []
    for revision, row in sorted(sound.items()):
        if found and _verdict(found[-1].baseline(row), row) == noise.NO_DIFFERENCE:
            found[-1].line[revision] = row
        else:
            found.append(Level({revision: row}))
    return found


def _span(before: Level, after: Level) -> list[int | None]:
    """Return the revisions before and after a change.

    As in asv, the first is None if it is the parent of the second.
    """
    last, first = max(before.comparable_with(after.first).line), min(after.line)
    return [None if first == last + 1 else last, first]


def jumps(found: list[Level]) -> list[list[Any]]:
    """List each slowdown that no later commit has undone, with the best value since."""
    listed: list[list[Any]] = []
    for i in range(1, len(found)):
        before = found[i - 1].baseline(found[i].first)
        since = [level.baseline(before) for level in found[i:]]
        if all(_verdict(before, later) == "slower" for later in since):
            best = min(later.value for later in since)
            listed.append([*_span(found[i - 1], found[i]), before.value, best])
    return listed


def cannot_tell(found: list[Level]) -> bool:
    """Tell whether the machine's speed may hide a change since the last one that was clear."""
    return bool(found) and noise.unsteady(found[-1].first, found[-1].last)


def tile(systems: list[list[Line]]) -> list[tuple[int, float]]:
    """Return the curve of a tile, which follows one set of cells on one machine and setup.

    The cells are those that its two newest commits share. The curve is their geometric mean, at
    each commit that measured them all.
    """
    curves = []
    for lines in systems:
        revisions = sorted({revision for line in lines for revision in line})
        repeated = [line for line in lines if len(line) > 1] or lines
        newest = max(sorted(line)[::-1][:2] for line in repeated)
        cells = [line for line in lines if line.keys() >= {*newest}]
        whole = [at for at in revisions if all(at in line for line in cells)]
        curves.append([(at, geometric_mean(line[at].value for line in cells)) for at in whole])
    return max(curves, key=lambda curve: (len(curve) > 1, curve[-1][0], len(curve)))


def _list_row(line: Line, found: list[Level]) -> dict[str, Any]:
    """Return a cell's row in the benchmark list.

    It holds the newest value or, after a clear change, the values on either side of that change.
    """
    newest = line[max(line)]
    row = {
        "last_rev": max(line),
        "last_value": newest.value,
        "prev_value": None,
        "change_rev": None,
    }
    if len(found) > 1:
        before = found[-2].baseline(found[-1].first)
        row["last_value"] = found[-1].comparable_with(before).last.value
        row |= {"prev_value": before.value, "change_rev": _span(*found[-2:])}
    return row | {"last_err": newest.value * newest.sampling_error}


def _lines(html: Path, site: Any, frame: pd.DataFrame) -> dict[tuple[int, str], dict[int, Line]]:
    """Return the line of each cell that asv has drawn.

    The outer key is an index into asv's `graph_param_list` and the name of a series. The inner key
    is the cell's position in its benchmark.
    """
    stored = defaultdict(list)
    for row in noise.readings(frame).itertuples():
        stored[row.machine, row.setup, row.name].append(row)
    lines: dict[tuple[int, str], dict[int, Line]] = {}
    for (number, params), name in product(enumerate(site["graph_param_list"]), site["benchmarks"]):
        path = html / f"{Graph.get_file_path(params, name)}.json"
        if not path.exists():
            continue
        drawn = {site["revision_to_hash"][str(at)]: at for at, _ in json.loads(path.read_bytes())}
        place = {cell: i for i, cell in enumerate(product(*site["benchmarks"][name]["params"]))}
        for row in stored[params["machine"], params["setup"], name]:
            if row.commit in drawn:
                by_cell = lines.setdefault((number, name), {})
                by_cell.setdefault(place[row.reprs], {})[drawn[row.commit]] = row
    return lines


def _write(html: Path, name: str, content: Any) -> None:
    (html / f"{name}.json").write_text(json.dumps(content))


def _finding(regressions: int, undecided: int) -> str:
    found = f"It lists {counted(regressions, 'regression')}."
    if undecided:
        found += (
            f" For {counted(undecided, 'timing')} it cannot tell, because the machine's own speed "
            "changed too much between the commits."
        )
    return found


def rewrite(conf: Any, site: Any, frame: pd.DataFrame) -> str:
    """Rewrite the site's files, and return what they say about regressions.

    `site` is the content of asv's index.json, and `frame` holds the values that the site draws.
    """
    html = Path(conf.html_dir)
    regressions = []
    undecided = 0
    lists = defaultdict(list)
    by_series = defaultdict(list)
    for (number, name), lines in _lines(html, site, frame).items():
        params, benchmark = site["graph_param_list"][number], site["benchmarks"][name]
        cells = list(product(*benchmark["params"]))
        by_series[name].append(list(lines.values()))
        for i, line in sorted(lines.items()):
            found = levels(line)
            undecided += cannot_tell(found)
            cell = f"({', '.join(cells[i])})"
            row = {"name": name, "idx": i, "pretty_name": benchmark.get("pretty_name", name) + cell}
            lists[Graph.get_file_path(params, "summary")].append(row | _list_row(line, found))
            if slowdowns := jumps(found):
                graph = f"{Graph.get_file_path(params, name)}.json".replace("\\", "/")
                now = found[-1].baseline(found[-1].first).value
                best = min(before for *_, before, _ in slowdowns)
                regressions.append([name + cell, graph, params, i, now, best, slowdowns])
    for path, rows in lists.items():
        _write(html, path, rows)
    for name, systems in by_series.items():
        _write(html, Graph.get_file_path({"summary": ""}, name), tile(systems))
    _write(html, "regressions", {"regressions": regressions})
    commits = {int(revision): commit for revision, commit in site["revision_to_hash"].items()}
    revisions = {commit: revision for revision, commit in commits.items()}
    Regressions._save_feed(conf, site["benchmarks"], regressions, revisions, commits)
    return _finding(len(regressions), undecided)
