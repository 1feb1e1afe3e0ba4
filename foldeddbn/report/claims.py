"""The paper's claims, each with a verdict computed from the results, and the page's opening."""

from collections.abc import Iterator
from typing import NamedTuple

from ..data.published import FINE_TUNING_SPEEDUP, GEMM_SPEEDUP, TABLES
from .latest import Latest, Outcome
from .section import Section
from .wording import NOT_MEASURED, flags, has_value, listed, provenance

ERROR_TOLERANCE = 0.05
RESHUFFLED = "that version's pre-training reshuffled the rows each epoch, which ends lower"


class Finding(NamedTuple):
    verdict: str
    reason: str
    value: str = NOT_MEASURED
    gap: str = ""  # from the paper's figure
    commit: str = ""


def _objection(outcome: Outcome) -> str:
    """Why this outcome can test no claim, if it cannot."""
    rows = [row for row in outcome.rows.values() if has_value(row)]
    facts = outcome.notes.get("facts", {})
    if "estimate" in flags(rows):
        return "needs a full run"
    if "dirty tree" in flags(rows):
        return "needs a clean tree"
    if outcome.params["device"] == "cpu" and "threads" not in facts:
        return "needs a record of the threads"
    if outcome.params["device"] == "cpu" and facts["threads"] < facts["usable_cores"]:
        return f"needs all {facts['usable_cores']} cores, and had {facts['threads']}"
    return ""


def _speedup(cpu: Outcome, gpu: Outcome, series: str, least: float) -> Finding:
    ratio = cpu.value(series) / gpu.value(series)
    if not ratio > 0:
        return Finding("not tested", "needs a CPU and a GPU result from one commit")
    source = provenance([cpu.rows[series], gpu.rows[series]])
    measured = (f"{ratio:.1f}×", f"{ratio / least - 1:+.0%}", source)
    if objection := _objection(cpu) or _objection(gpu):
        return Finding("not tested", objection, *measured)
    size = f" at n = {cpu.params['n']}" if "n" in cpu.params else ""
    verdict, side = ("holds", "at least") if ratio >= least else ("differs", "under")
    return Finding(verdict, f"{gpu.hardware} is {side} {least}× {cpu.hardware}{size}", *measured)


def _error(runs: list[Outcome], network: str, moment: str) -> Finding:
    run = max(runs, key=lambda run: (not _objection(run), run.params["precision"]), default=None)
    if not (run and run.value(moment) > 0):
        return Finding("not tested", f"needs foldeddbn replicate {network}")
    gap = run.value(moment) / TABLES[network].errors[moment] - 1
    measured = (f"{run.value(moment):.4f}", f"{gap:+.1%}", run.source)
    if objection := _objection(run):
        return Finding("not tested", objection, *measured)
    if abs(gap) <= ERROR_TOLERANCE:
        return Finding("holds", f"within 5%, in {run.params['precision']}", *measured)
    reason = f"over 5% {'lower' if gap < 0 else 'higher'}, in {run.params['precision']}"
    explained = gap < 0 and moment == "before" and run.rows[moment].superseded
    return Finding("differs", f"{reason}: {RESHUFFLED}" if explained else reason, *measured)


def _findings(latest: Latest, system: str) -> Iterator[tuple[str, str, Finding]]:
    """Each claim, the paper's figure, and what this system found."""
    paired = latest.on_both_devices
    for precision in ("float32", "float64"):
        products = paired.measured("paper.Gemm", system, precision=precision)
        sizes = [product.params["n"] for product in products]
        largest = max((n for n in sizes if sizes.count(n) == 2), default=0)  # on both devices
        cpu, gpu = paired.pair("paper.Gemm", system, n=largest, precision=precision)
        finding = _speedup(cpu, gpu, "seconds", GEMM_SPEEDUP)
        yield f"GPU speedup on {precision} products", f"about {GEMM_SPEEDUP}×", finding
    low, high = FINE_TUNING_SPEEDUP
    for network, table in TABLES.items():
        cpu, gpu = paired.paper_epochs(system, network)
        yield f"GPU speedup on {table.title}", f"{low}–{high}×", _speedup(cpu, gpu, "overall", low)
    for network, table in TABLES.items():
        runs = latest.measured("learning.Replicate", system, network=network)
        for moment, claimed in table.errors.items():
            finding = _error(runs, network, moment)
            if network == "olivetti":
                reason = "the paper does not say how it cropped the faces"
                finding = finding._replace(verdict="not comparable", reason=reason)
            yield f"{table.title} error {moment} fine-tuning", str(claimed), finding


def claims(latest: Latest) -> Section:
    """A row for each measurement of a claim, or one for a claim that no system measured."""
    by_claim: dict[str, list[dict[str, str]]] = {}
    for system in latest.systems:
        for claim, figure, found in _findings(latest, system):
            row = {"Claim": claim, "Paper": figure, "Measured": found.value, "Gap": found.gap}
            row |= {"Verdict": found.verdict, "Reason": found.reason}
            where = {"Machine": system if found.commit else "", "Commit": found.commit}
            by_claim.setdefault(claim, []).append(row | where)
    rows = [row for own in by_claim.values() for row in [r for r in own if r["Commit"]] or own[:1]]
    text = (
        "The error is the squared difference between an image and its reconstruction, summed over "
        "the pixels and averaged over the training images. A speedup holds from the claim's lower "
        "end up, and an error within 5% of the claim. Gap is the distance from that figure. A "
        "verdict needs a full run of committed code, on all the cores that the process could use."
    )
    return Section("claims", "The paper's claims", text, rows)


def _what_ran(latest: Latest) -> str:
    system = latest.systems[0]
    facts = latest.facts(system)
    text = f"foldeddbn repeated the paper's benchmarks on {latest.machine_of[system]}"
    if "cpu" in facts:
        text += f" ({facts['cpu']}, {facts.get('gpu', 'no GPU')})"
    if others := len(latest.systems) - 1:
        text += f" and {others} other " + (
            "machines or setups" if others > 1 else "machine or setup"
        )
    if date := latest.date(*latest.systems):
        text += f", most recently on {date}"
    return text


def _with_verdict(verdicts: Section, verdict: str, latest: Latest) -> str:
    """The claims that got it, and where if that is not plain."""
    machines_of: dict[str, list[str]] = {}
    for row in verdicts.rows:
        if row["Verdict"] == verdict:
            machines_of.setdefault(row["Claim"], []).append(latest.machine_of[row["Machine"]])
    claims_at: dict[str, list[str]] = {}
    for claim, repeated in machines_of.items():
        machines = dict.fromkeys(repeated)
        where = f" (on {listed(machines) if len(machines) < 3 else f'{len(machines)} machines'})"
        claims_at.setdefault(where if latest.systems[1:] else "", []).append(claim)
    return ", ".join(listed(names) + where for where, names in claims_at.items()) or "none"


def opening(latest: Latest, verdicts: Section) -> str:
    """What was run on what, and which claims held."""
    claimed = {row["Claim"] for row in verdicts.rows}
    decided = {row["Claim"] for row in verdicts.rows if row["Verdict"] in ("holds", "differs")}
    sentences = [_what_ran(latest), f"None of the paper's {len(claimed)} claims has a verdict yet"]
    if decided:
        held, differed = (_with_verdict(verdicts, kind, latest) for kind in ("holds", "differs"))
        sentences[1] = f"Claims that held: {held}; that differed: {differed}"
        sentences.append(f"The other {len(claimed - decided)} are untested or not comparable")
    if not any("gpu" in latest.facts(system) for system in latest.systems):
        sentences[-1] += ": the speedups need a GPU"
    return ". ".join(sentences) + "."
