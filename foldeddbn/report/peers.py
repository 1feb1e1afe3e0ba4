"""These sections show the peers, which are other libraries that do the same work."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from matplotlib.figure import Figure

from ..core.rbm import Pretraining
from ..core.recipes import Recipe
from ..data.paper import EXPERIMENTS
from ..data.published import MNIST_FINAL_ERROR
from . import wording
from .comparison import standing, tally
from .drawing import MAX_SYSTEMS, ratio_chart
from .latest import Latest, Outcome, System
from .section import IN_THE_LEAD, Field, Section, TableRow
from .wording import IN_A_SENTENCE, NAMES, Row, counted, listed, sentence

OURS = "foldeddbn"
LIBRARIES = {"numpy": "NumPy", "torch": "PyTorch", "torch_compile": "torch.compile", "jax": "JAX"}
TIMED = LIBRARIES | {"sklearn": "scikit-learn"}
CONTESTS = ("EpochContest", "RecipeContest", "RbmContest", "GemmContest", "Race")
# These are for results whose note has no batch size, such as those of release 0.1.0.
UNNOTED_BATCH_SIZES = {
    "rivals.RbmContest": Pretraining.batch_size,
    "rivals.RecipeContest": Recipe.batch_size,
    "rivals.Race": 75,
}


def is_peer(row: Row) -> bool:
    """Tell whether a row of results times another library, or a user's own implementation."""
    return bool(row.benchmark.startswith("rivals.") and row.series != OURS)


def _library(contest: Outcome, series: str) -> str:
    """Name the library that a series timed. The race's note says which one its "peer" was."""
    if series == "peer":
        series = contest.notes.get("peer", "").partition(" ")[0] or "the fastest peer"
    return TIMED.get(series, series)


@dataclass
class Comparison:
    """A comparison sets foldeddbn's time in one contest beside that of the peer in `series`."""

    contest: Outcome
    series: str

    @property
    def peer(self) -> str:
        name = _library(self.contest, self.series)
        precision = self.contest.notes.get("peer", "").partition(" ")[2]
        return f"{name} in {precision}" if precision else name

    @property
    def ratio(self) -> Field:
        return wording.ratio(self.contest.rows[self.series], self.contest.rows[OURS])

    @cached_property
    def verdict(self) -> str:
        return standing(self.contest.rows[OURS], self.contest.rows[self.series])


def _work(contest: Outcome) -> str:
    params, notes = contest.params, contest.notes
    rows = counted(notes["rows"], "row") if "rows" in notes else "rows"
    if contest.benchmark == "rivals.Race":
        work = f"MNIST to error {MNIST_FINAL_ERROR}"
    elif contest.benchmark == "rivals.RbmContest":
        work = f"Pre-training on {rows} of MNIST"
    elif contest.benchmark == "rivals.RecipeContest":
        work = f"Adam on {rows} of MNIST"
    elif "n" in params:
        work = f"Products with n = {params['n']}"
    elif params["network"] in IN_A_SENTENCE:
        work = f"SGD on {rows} of {IN_A_SENTENCE[params['network']]}"
    else:
        work = f"SGD on {NAMES.get(params['network'], params['network'])}"
    precision = params.get("precision") or notes.get("own", "").partition(" ")[2]
    device = "GPU" if params["device"] == "gpu" else ""
    return ", ".join(filter(None, [work, device, NAMES.get(precision, precision)]))


def _batch(contest: Outcome) -> Field:
    as_in_paper = EXPERIMENTS.get(contest.params.get("network", ""))
    usual = as_in_paper.batch_size if as_in_paper else UNNOTED_BATCH_SIZES.get(contest.benchmark)
    return wording.whole(contest.notes.get("batch_size", usual))


def _contests(latest: Latest, system: System | None = None) -> list[Outcome]:
    return [found for name in CONTESTS for found in latest.measured(f"rivals.{name}", system)]


def _comparisons(contest: Outcome) -> Iterator[Comparison]:
    """Compare foldeddbn with the fastest of the LIBRARIES, and with every other peer."""
    timed = [name for name in contest.rows if name != OURS and contest.value(name) > 0]
    fastest = sorted((name for name in timed if name in LIBRARIES), key=contest.value)[:1]
    if contest.value(OURS) > 0:
        for name in fastest + [name for name in timed if name not in LIBRARIES]:
            yield Comparison(contest, name)


def _result(own: list[Comparison]) -> str:
    results = tally([comparison.verdict for comparison in own])
    speeds = wording.between((float(comparison.ratio.data or 0) for comparison in own), ".2f")
    return sentence(
        f"of {counted(len(own), 'comparison')} on {own[0].contest.system.in_a_sentence}, foldeddbn "
        f"{results}, at {speeds} times the peer's speed"
    )


def _chart(own: list[Comparison]) -> Figure:
    return ratio_chart(
        [f"{_work(c.contest)}: {c.peer}" for c in own],
        [c.ratio for c in own],
        [c.verdict for c in own],
        own[0].contest.system.name,
        "Our speed over the peer's (below 1 is a loss)",
    )


def peers(latest: Latest) -> Section:
    found = [
        comparison
        for system in latest.systems
        for contest in _contests(latest, system)
        for comparison in _comparisons(contest)
    ]
    rows = []
    for comparison in found:
        contest = comparison.contest
        version = contest.notes.get("versions", {}).get(comparison.series)
        note = f"version {version}" if version and comparison.series in TIMED else ""
        row: TableRow = {"Work": _work(contest), "Batch": _batch(contest)}
        row |= {"Peer": Field(comparison.peer, comparison.peer, note), "Ratio": comparison.ratio}
        row |= {
            "We are": comparison.verdict,
            "Our share of peak": wording.share(contest.rows[OURS]),
        }
        rows.append(contest.row(row))
    text = (
        "A peer is another library that does the same work, taking turns with foldeddbn in one "
        "process. foldeddbn runs as it does when users train: on a CPU with AVX2 that is the fused "
        "mode, and not the plain mode of the tables. The ratio is the peer's time over ours. It is "
        "a tie unless the difference is greater than two runs of the same code can show. Of NumPy, "
        "PyTorch and JAX, only the fastest is shown. SGD and Adam use the exact gradient. "
        "scikit-learn samples in another way, so only its time can be compared. " + wording.SKIPPING
    )
    section = Section("peers", "Beside other libraries", "", text, rows)
    by_system = [list(own) for _, own in groupby(found, lambda c: c.contest.system)][:MAX_SYSTEMS]
    section.lead = " ".join(map(_result, by_system[:IN_THE_LEAD]))
    for number, own in enumerate(by_system, 1):
        section.figures["peers" if number == 1 else f"peers-{number}"] = _chart(own)
    return section


def peer_times(latest: Latest) -> Section:
    rows = []
    winners = Counter[str]()
    contests = _contests(latest)
    for contest in contests:
        row: TableRow = {"Work": _work(contest)}
        for series, stored in contest.rows.items():
            time = wording.timed(stored)
            if preparing := contest.notes.get("set_up", {}).get(series):
                time = replace(time, note=f"{time.note}\n+{preparing:.1f} s".strip())
            row[_library(contest, series)] = time
        rows.append(contest.row(row))
        if contest.system is contests[0].system:
            peers = [c for c in _comparisons(contest) if c.series != "sklearn"]
            for fastest in sorted(peers, key=lambda c: contest.value(c.series))[:1]:
                winners[_library(contest, fastest.series)] += 1
    lead = "No peer has a time."
    if counts := [f"{name} in {count}" for name, count in winners.most_common()]:
        total = counted(winners.total(), "contest")
        lead = f"Of {total}, the peer with the lowest median time is {listed(counts)}."
    text = (
        "The seconds after a + were spent once, on compiling and checking. They are not part of "
        "the time above them."
    )
    return Section("peer-times", "Every library's times", lead, text, rows)
