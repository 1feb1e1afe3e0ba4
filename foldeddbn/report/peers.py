"""Sections on the peers: other libraries that do the same work."""

from collections.abc import Iterator
from typing import NamedTuple

from matplotlib.figure import Figure

from ..data.paper import EXPERIMENTS
from ..data.published import MNIST_FINAL_ERROR
from .drawing import BLUE, RED, label_bars, new_figure
from .latest import Latest, Outcome
from .section import Section
from .wording import NAMES, interval, ratio_interval, share

PEERS = {"numpy": "NumPy", "torch": "PyTorch", "torch_compile": "torch.compile", "jax": "JAX"}
TIMED = {"foldeddbn": "foldeddbn", **PEERS, "sklearn": "scikit-learn"}
CONTESTS = (
    "rivals.EpochContest",
    "rivals.RecipeContest",
    "rivals.RbmContest",
    "rivals.GemmContest",
)
RACE = f"MNIST to error {MNIST_FINAL_ERROR}"
WORKS = {
    "rivals.RbmContest": "RBM epoch",
    "rivals.RecipeContest": "Default recipe",
    "rivals.Race": RACE,
}


class Comparison(NamedTuple):
    outcome: Outcome
    series: str  # the peer's
    peer: str

    @property
    def ratio(self) -> float:
        return self.outcome.value(self.series) / self.outcome.value("foldeddbn")

    @property
    def ends(self) -> tuple[float, float]:
        return ratio_interval(self.outcome.rows[self.series], self.outcome.rows["foldeddbn"])


def _work(outcome: Outcome) -> str:
    params = outcome.params
    precision = params.get("precision") or outcome.notes.get("own", "").partition(" ")[2]
    work = WORKS.get(outcome.benchmark) or (
        f"n = {params['n']} product" if "n" in params else f"{NAMES[params['network']]} epoch"
    )
    return f"{work}, {NAMES[params['device']]} {NAMES.get(precision, precision)}".strip()


def _what_was_run(outcome: Outcome) -> str:
    notes = outcome.notes
    rows = f"{notes['rows']} rows" if "rows" in notes else "rows"
    if "network" in outcome.params:
        as_in_paper = EXPERIMENTS.get(outcome.params["network"])
        run = f"SGD with the exact gradient on {rows}"
        if batch := notes.get("batch_size", as_in_paper and as_in_paper.batch_size):
            run += f" in batches of {batch}"
    elif outcome.benchmark == "rivals.RbmContest":
        run = f"contrastive divergence with momentum on {rows} in batches of 100"
    elif outcome.benchmark == "rivals.RecipeContest":
        run = f"Adam with the exact gradient on {rows} of MNIST in batches of 128"
    elif outcome.benchmark == "rivals.Race":
        run = "the short recipe, with the exact gradient, on 60000 rows in batches of 75"
    else:
        run = "one library call for each product"
    threads = notes.get("facts", {}).get("threads")
    return f"{run}, {threads} threads" if threads else run


def _comparisons(latest: Latest, system: str) -> Iterator[Comparison]:
    for contest in (found for name in CONTESTS for found in latest.measured(name, system)):
        fastest = sorted((name for name in PEERS if contest.value(name) > 0), key=contest.value)[:1]
        for name in (*fastest, "sklearn"):
            yield Comparison(contest, name, TIMED[name])
    for race in latest.measured("rivals.Race", system):
        name, _, precision = race.notes.get("peer", "").partition(" ")
        yield Comparison(race, "peer", f"{TIMED[name]} in {precision}" if name else "the fastest")


def _chart(comparisons: list[Comparison]) -> Figure:
    figure, axes = new_figure(0.8 + 0.52 * len(comparisons), comparisons[0].outcome.system)
    ratios = [comparison.ratio for comparison in comparisons]
    highs = [min(found.ends[1], 3 * found.ratio) for found in comparisons]
    limit = 1.2 * max(2, *ratios, *highs)
    axes.barh(range(len(ratios)), ratios, 0.28, color=[BLUE if r >= 1 else RED for r in ratios])
    for place, comparison in enumerate(comparisons):
        axes.plot([comparison.ends[0], highs[place]], [place, place], color="black", linewidth=1)
        axes.plot([1, 1], [place - 0.16, place + 0.22], color="black", linewidth=0.6)
        axes.text(
            limit,
            place,
            f"{comparison.ratio:.2f}×",
            ha="right",
            va="center",
        )
    label_bars(axes, [f"{_work(c.outcome)}, against {c.peer}" for c in comparisons])
    axes.set(xlim=(0, limit), xlabel="The peer's time over ours (below 1 is a loss)")
    return figure


def _times(latest: Latest) -> Iterator[dict[str, str]]:
    for contest in (found for name in CONTESTS for found in latest.measured(name)):
        row = {"Machine": contest.system, "Work": _work(contest)}
        for series, name in TIMED.items():
            row[name] = contest.text(series, interval=True) if series in contest.rows else ""
            if series in contest.notes.get("set_up", ()):
                row[name] += f"\n+{contest.notes['set_up'][series]:.1f} to prepare"
        yield row
    for race in latest.measured("rivals.Race"):
        row = {"Machine": race.system, "Work": _work(race)} | dict.fromkeys(TIMED.values(), "")
        row["foldeddbn"] = race.text("foldeddbn", interval=True)
        if "peer" in race.notes:
            row[TIMED[race.notes["peer"].split()[0]]] = race.text("peer", interval=True)
        yield row


def peers(latest: Latest) -> Iterator[Section]:
    rows = []
    figures: dict[str, Figure] = {}
    for system in latest.systems:
        comparisons = [found for found in _comparisons(latest, system) if found.ratio > 0]
        if comparisons and not figures:
            figures["peers"] = _chart(comparisons)
        for found in comparisons:
            version = found.outcome.notes.get("versions", {}).get(found.series, "not recorded")
            row = {"Work": _work(found.outcome), "Peer": f"{found.peer}\nversion {version}"}
            row["Ratio"] = f"{found.ratio:.2f}×{interval(*found.ends)}"
            row["Our share"] = share(found.outcome.rows["foldeddbn"])
            rows.append(found.outcome.row(row | {"What was run": _what_was_run(found.outcome)}))
    text = (
        "A peer is another library doing the same work, in turn with foldeddbn in one process. "
        "Ratio is the fastest peer's median time over ours, so below 1 is a loss. scikit-learn's "
        "RBM uses another sampling scheme, so only its time compares."
    )
    yield Section("peers", "Beside the peers", text, rows, figures)
    text = "Seconds for the work above. To prepare is to compile and check, once."
    yield Section("peer-times", "The peers' times", text, list(_times(latest)))
