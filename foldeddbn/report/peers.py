"""Sections on the peers: other libraries that do the same work."""

from collections.abc import Iterator
from typing import NamedTuple

from matplotlib.figure import Figure

from ..data.published import MNIST_FINAL_ERROR, TABLES
from .drawing import BLUE, RED, new_figure, plain_log
from .latest import Latest, Outcome
from .section import Section
from .wording import provenance

PEERS = {"numpy": "NumPy", "torch": "PyTorch", "torch_compile": "torch.compile", "jax": "JAX"}
NAMES = {"foldeddbn": "foldeddbn", **PEERS, "sklearn": "scikit-learn"}
CONTESTS = ("rivals.EpochContest", "rivals.RbmContest", "rivals.GemmContest")
RACE = f"MNIST to error {MNIST_FINAL_ERROR}"


class Ratio(NamedTuple):
    work: str
    peer: str
    value: float  # the peer's time over ours
    remark: str
    source: str


def _contests(latest: Latest, system: str | None = None) -> list[Outcome]:
    return [outcome for contest in CONTESTS for outcome in latest.measured(contest, system)]


def _work(contest: Outcome) -> str:
    params = contest.params
    work = f"n = {params['n']} product" if "n" in params else "RBM epoch"
    if "network" in params:
        work = f"{TABLES[params['network']].title} epoch"
    return f"{work}, {params['device'].upper()} {params['precision']}"


def _ratios(latest: Latest, system: str) -> Iterator[Ratio]:
    for contest in _contests(latest, system):
        own = contest.value("foldeddbn")
        timed = [name for name in PEERS if contest.value(name) > 0]
        if own > 0 and timed:
            best = min(timed, key=contest.value)
            known = contest.rows["foldeddbn"].ceiling_share
            share = f"{known:.0%} of the GEMM rate" if known > 0 else ""
            ratio = contest.value(best) / own
            yield Ratio(_work(contest), NAMES[best], ratio, share, contest.source)
        if (ratio := contest.value("sklearn") / own) > 0:
            yield Ratio(_work(contest), NAMES["sklearn"], ratio, "", contest.source)
    for race in latest.measured("rivals.Race", system):
        own = race.value("foldeddbn")
        device = race.params["device"]
        work = f"{RACE}, {device.upper()} {race.notes.get('own', '').partition(' ')[2]}".strip()
        if (ratio := race.value("peer") / own) > 0:
            name, _, precision = race.notes.get("peer", "").partition(" ")
            peer = f"{NAMES[name]}, {precision}" if name else "the fastest peer"
            yield Ratio(work, peer, ratio, "", race.source)
        as_in_paper = {"network": "mnist", "device": device, "precision": "float64"}
        slow = latest.one("learning.Replicate", system, **as_in_paper)
        if (ratio := slow.value("seconds") / own) > 0 and slow.commit == race.commit:
            source = provenance([slow.rows["seconds"], race.rows["foldeddbn"]])
            yield Ratio(work, "the paper's recipe", ratio, "from two runs", source)


def _chart(system: str, ratios: list[Ratio]) -> Figure:
    figure, (axes,) = new_figure(1.0 + 0.36 * len(ratios))
    places = range(len(ratios))
    values = [ratio.value for ratio in ratios]
    colours = [BLUE if value >= 1 else RED for value in values]
    axes.barh(places, [value - 1 for value in values], 0.6, left=1, color=colours)
    labels = [f"{ratio.value:.2f}×\n{ratio.remark}".strip() for ratio in ratios]
    values_side = axes.secondary_yaxis("right")
    values_side.set_yticks(places, labels, fontsize=8)
    values_side.tick_params(length=0)
    values_side.spines["right"].set_visible(False)
    plain_log(axes, "x", 2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlim(min(0.7, 0.85 * min(values)), 1.3 * max(4, *values))
    axes.grid(axis="x")
    axes.set_yticks(places, [f"{ratio.work}\nagainst {ratio.peer}" for ratio in ratios], fontsize=8)
    axes.set(xlabel="The peer's time over ours (below 1 is a loss)", title=system)
    axes.invert_yaxis()
    return figure


def _times(latest: Latest) -> Iterator[dict[str, str]]:
    for contest in _contests(latest):
        row = {
            "Work": _work(contest),
            "Rows": f"{contest.notes['rows']:,}" if "rows" in contest.notes else "",
        }
        for series, name in NAMES.items():
            row[name] = contest.text(series, interval=True)
            if series in contest.notes.get("set_up", ()):
                row[name] += f"\n+{contest.notes['set_up'][series]:.1f} set-up"
        yield row | {"Machine": contest.system}
    for race in latest.measured("rivals.Race"):
        row = {"Work": f"{RACE}, {race.params['device'].upper()}", "Rows": "60,000"}
        row |= dict.fromkeys(NAMES.values(), "")
        row["foldeddbn"] = race.text("foldeddbn", interval=True)
        if "peer" in race.notes:
            row[NAMES[race.notes["peer"].split()[0]]] = race.text("peer", interval=True)
        yield row | {"Machine": race.system}


def peers(latest: Latest) -> Iterator[Section]:
    ratios = {m: found for m in latest.systems if (found := list(_ratios(latest, m)))}
    rows = [
        {"Work": r.work, "Peer": r.peer, "Ratio": f"{r.value:.2f}×", "Remark": r.remark}
        | {"Machine": system, "Run": r.source}
        for system, found in ratios.items()
        for r in found
    ]
    figures = {"peers": _chart(*next(iter(ratios.items())))} if ratios else {}
    text = (
        "A peer is another library doing the same work. These are ratios of medians in one run, "
        "against the fastest peer. The chart shows the newest machine."
    )
    yield Section("Beside the peers", text, rows, figures)
    if times := list(_times(latest)):
        text = (
            "Seconds for the rows stated. Set-up is compilation and checking, once, and less "
            "with a warm cache. scikit-learn uses persistent chains, so only its time compares."
        )
        yield Section("The peers' times", text, times)
