"""Chooses cells of the suite, and gathers them into groups that each take one run of asv."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from asv_runner.discovery import disc_modules, update_sys_path

from ..host import cards, revision
from ..records import sidecar
from .benchmark import Benchmark, Cell, possible

Wanted = Callable[[Benchmark, Cell], bool]
ALONE = 20  # seconds, above which a cell is a group of its own


@dataclass
class Group:
    title: str
    patterns: list[str] = field(default_factory=list)  # for asv's --bench
    cost: float = 0


def _cost(benchmark: Benchmark, cell: Cell, quick: bool) -> float:
    if cell.get("device") == "gpu":
        return 5 if cards.gpus() else 0.3
    return min(benchmark.cost(cell), 3) if quick else benchmark.cost(cell)


def groups(wanted: Wanted, quick: bool = False) -> list[Group]:
    update_sys_path(str(revision.SUITE / "benchmarks"))
    list(disc_modules("benchmarks"))
    found: dict[str, Group] = {}
    for suite in Benchmark.__subclasses__():
        for cell in suite.cells():
            if possible(cell) and wanted(suite(), cell):
                cost = _cost(suite(), cell, quick)
                shown = cell.values() if cost > ALONE else [cell.get("device", "")]
                title = " ".join(map(str, [suite.__name__, *shown])).strip()
                params = sidecar.key("", map(repr, cell.values()))
                group = found.setdefault(title, Group(title))
                group.patterns.append(rf"^{re.escape(suite.suite())}\.\w+{re.escape(params)}$")
                group.cost += cost
    return list(found.values())
