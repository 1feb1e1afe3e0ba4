"""This module chooses cells of the suite, and gathers them into groups for one asv run each."""

from collections.abc import Callable
from dataclasses import dataclass, field

from asv_runner.discovery import disc_modules, update_sys_path

from ..data.published import PARTS, part_of_paper
from ..host import revision
from ..records import sidecar
from .benchmark import USUAL_GFLOPS, Benchmark, Cell, possible

Wanted = Callable[[Benchmark, Cell], bool]
ALONE = 20  # A cell that takes more seconds than this is a group of its own.


@dataclass
class Group:
    title: str
    cells: list[str] = field(default_factory=list)  # Each is written by `sidecar.key`.
    cost: float = 0  # The group is expected to take this many seconds.
    part: str = ""  # This names the table or figure of the paper that the group repeats, if any.


def _cost(benchmark: Benchmark, cell: Cell, quick: bool) -> float:
    """Estimate the seconds that the cell takes."""
    if cell.get("device") == "gpu":
        return 1.5 if benchmark.swept else 8
    if quick:
        return min(benchmark.cost(cell), 1 if benchmark.swept else 8)
    return benchmark.cost(cell)


def _title(benchmark: Benchmark, cell: Cell, part: str) -> str:
    where = f" on the {cell['device'].upper()}" if "device" in cell else ""
    if part:
        return PARTS[part] + where
    title = benchmark.title or type(benchmark).__name__
    if benchmark.cost(cell) > ALONE and cell.get("device") != "gpu":
        values = [str(value) for axis, value in cell.items() if axis != "device"]
        where += f" ({', '.join(values)})" if values else ""
    return title.replace("Tables III and IV", "Other epochs") + where


def groups(wanted: Wanted, quick: bool = False, gflops: float = USUAL_GFLOPS) -> list[Group]:
    """Group the cells that are `wanted`, with the paper's tables and figure first.

    `gflops` is the CPU's rate, from which each group's time is estimated.
    """
    update_sys_path(str(revision.SUITE / "benchmarks"))
    list(disc_modules("benchmarks"))
    found: dict[str, Group] = {}
    for suite in Benchmark.__subclasses__():
        benchmark = suite()
        benchmark.gflops = gflops
        for cell in suite.cells():
            if possible(cell) and wanted(benchmark, cell):
                part = part_of_paper(suite.suite(), cell)
                title = _title(suite(), cell, part)
                group = found.setdefault(title, Group(title, part=part))
                group.cells.append(sidecar.key(suite.suite(), map(repr, cell.values())))
                group.cost += _cost(benchmark, cell, quick)
    return sorted(found.values(), key=lambda group: (*PARTS, "").index(group.part))
