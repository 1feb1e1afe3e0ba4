"""This section sets the CPU's fused mode beside the library calls of Figure 4 and the tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from . import wording
from .comparison import standing, tally
from .drawing import ratio_chart
from .latest import Latest, Query, System
from .section import Field, Section, TableRow
from .wording import NAMES, Row, counted, sentence


@dataclass
class Pair:
    """A pair holds one piece of work's times with library calls and in the fused mode."""

    system: System
    work: str
    library: Row | None
    fused: Row

    @property
    def speed(self) -> Field:
        """Return the fused mode's speed over the library's."""
        return wording.ratio(self.library, self.fused) if self.library else Field("")

    @cached_property
    def verdict(self) -> str:
        return standing(self.fused, self.library) if self.library else ""


def _works(latest: Latest, system: System) -> Iterator[tuple[str, str, Query, Query]]:
    """Yield each piece of work's name, its series, and its plain and fused cells."""
    for benchmark, kind in (("paper.Epoch", "Epoch"), ("paper.Rbm", "Pre-training epoch")):
        for cell in (found.params for found in latest.measured(benchmark, system, launch="fused")):
            shown = [cell.get(axis) for axis in ("network", "precision", "update")]
            words = [NAMES.get(value, value) for value in shown if value not in (None, "decoder")]
            library = cell | {"launch": "plain"}
            yield ", ".join([kind, *words]), "overall", (benchmark, library), (benchmark, cell)
    for cell in (found.params for found in latest.measured("paper.FusedGemm", system)):
        library = cell | {"device": "cpu"}
        work = "Product, n = {n}, {precision}".format(**cell)
        yield work, "seconds", ("paper.Gemm", library), ("paper.FusedGemm", cell)


def _pairs(latest: Latest, system: System) -> Iterator[Pair]:
    for work, series, *queries in _works(latest, system):
        library, fused = latest.pair(system, *queries)
        if series in library.rows and series in fused.rows:
            yield Pair(system, work, library.rows[series], fused.rows[series])
        elif (alone := latest.one(queries[1][0], system, **queries[1][1])).value(series) > 0:
            yield Pair(system, work, None, alone.rows[series])


def fused_mode(latest: Latest) -> Section:
    pairs = [pair for system in latest.systems for pair in _pairs(latest, system)]
    rows = []
    for pair in pairs:
        row: TableRow = {"Work": pair.work, "Library's time": wording.timed(pair.library)}
        row |= {"Fused time": wording.timed(pair.fused), "Ratio": pair.speed}
        row["Share of peak"] = wording.share(pair.fused)
        row["Fused is"] = pair.verdict
        rows.append(pair.system.row(row, list(filter(None, (pair.library, pair.fused)))))
    text = (
        "Figure 4 and the tables use the plain mode, which calls the matrix library as the paper "
        "did. On most CPUs foldeddbn trains in the fused mode, whose own matrix product also "
        "applies the logistic function or the optimizer. The ratio is the library's time over the "
        "fused time. Both come from one commit, but they were taken minutes apart, so a difference "
        "that the machine's drift could explain is a tie. The peak is the rate of a loop of bare "
        "multiply-adds in the same run. " + wording.SKIPPING
    )
    section = Section("fused", "The fused mode", "", text, rows)
    section.lead = "No undisturbed run has times for both the fused mode and library calls."
    sound = [p for p in pairs if p.library and not (p.library.disturbed or p.fused.disturbed)]
    if own := [pair for pair in sound if pair.system is sound[0].system]:
        system = own[0].system
        epochs = [pair for pair in own if pair.fused.series == "overall"]
        shown = [p for p in epochs if p.fused.params.get("update", "decoder") == "decoder"]
        shown = shown or epochs or own
        speeds = [pair.library.value / pair.fused.value for pair in shown if pair.library]
        verdicts = [pair.verdict for pair in shown]
        section.lead = sentence(
            f"on {system.in_a_sentence}, the fused mode runs at "
            f"{wording.between(speeds, '.2f')} times the speed of library calls. Of "
            f"{counted(len(shown), 'comparison')}, it {tally(verdicts)}"
        )
        labels = latest.marked((p.work for p in shown), (p.fused.commit for p in shown))
        ratios = [pair.speed for pair in shown]
        axis = "The fused mode's speed over the library's"
        section.figures["fused"] = ratio_chart(labels, ratios, verdicts, system.name, axis)
    return section
