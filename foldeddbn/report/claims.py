"""Give each of the paper's eight claims a verdict that is computed from the results."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ..data.published import FINE_TUNING_SPEEDUP, GEMM_SPEEDUP, TABLES
from . import wording
from .latest import Latest, Outcome, System
from .learning import error_of
from .machines import why_no_gpu
from .section import Field, Section, TableRow
from .wording import IN_A_SENTENCE, Row, counted

ERROR_TOLERANCE = 0.05
RESHUFFLED = "that version's pre-training reshuffled the rows each epoch, which ends lower"
OBJECTIONS = {  # A value with one of these remarks can test no claim.
    "estimate": "needs a full run, and this is an estimate",
    "uncommitted changes": "needs a clean tree, and this had uncommitted changes",
    "notes lost": "needs the record of how it was measured, which is missing",
}
DISTURBED = "needs a quiet machine, and other work disturbed this run"


class Finding(NamedTuple):
    verdict: str
    reason: str
    value: Field = Field("")
    gap: float = math.nan  # This is the relative difference from the paper's figure.
    rows: tuple[Row, ...] = ()


def _objection(outcome: Outcome) -> str:
    """Say why this outcome can test no claim, or return an empty string if it can."""
    return next((OBJECTIONS[name] for name in outcome.remarks if name in OBJECTIONS), "")


def _objection_to_time(outcome: Outcome) -> str:
    """Say why this time can test no claim. It must also be undisturbed, and use all the cores."""
    if objection := _objection(outcome):
        return objection
    if "disturbed" in outcome.remarks:
        return DISTURBED
    if outcome.params["device"] == "cpu":
        facts = outcome.notes["facts"]
        if "threads" not in facts:
            return "needs a record of the threads"
        in_library = outcome.benchmark == "paper.Gemm" and facts.get("blas_threads")
        if (threads := in_library or facts["threads"]) < facts["usable_cores"]:
            return f"needs all {facts['usable_cores']} cores, and had {threads}"
    return ""


def _speedup(cpu: Outcome, gpu: Outcome, series: str, least: float) -> Finding:
    speedup = cpu.value(series) / gpu.value(series)
    size = f"at n = {cpu.params['n']}" if "n" in cpu.params else ""
    value = Field(f"{speedup:.1f}×", speedup, size)
    found = (value, speedup / least - 1, (cpu.rows[series], gpu.rows[series]))
    if objection := _objection_to_time(cpu) or _objection_to_time(gpu):
        return Finding("not tested", objection, *found)
    verdict, side = ("holds", "at least") if speedup >= least else ("differs", "less than")
    return Finding(verdict, f"the GPU is {side} {least} times as fast as the CPU", *found)


def _no_speedup(latest: Latest, system: System, tried: list[Outcome], part: str) -> Finding:
    for outcome in tried:
        if outcome.failed:
            return Finding("not tested", f"the {outcome.params['device'].upper()}'s run failed")
    if missing := why_no_gpu(latest, system):
        return Finding("not tested", missing.reason)
    if {outcome.params["device"] for outcome in tried if outcome.measured} == {"cpu", "gpu"}:
        return Finding("not tested", "needs the CPU's and the GPU's times from one commit")
    return Finding("not tested", f"needs foldeddbn reproduce --only {part}")


def product_speedup(latest: Latest, system: System, precision: str) -> Finding:
    """Judge the GPU's speedup on matrix products, at the largest size that both devices ran."""
    queries = [("paper.Gemm", {"device": on, "precision": precision}) for on in ("cpu", "gpu")]
    cpu, gpu = (
        {point.params["n"]: point for point in curve} for curve in latest.together(system, *queries)
    )
    if sizes := cpu.keys() & gpu.keys():
        return _speedup(cpu[max(sizes)], gpu[max(sizes)], "seconds", GEMM_SPEEDUP)
    tried = latest.all("paper.Gemm", system, precision=precision)
    return _no_speedup(latest, system, tried, "figure4")


def epoch_speedup(latest: Latest, system: System, network: str) -> Finding:
    queries = latest.epoch_queries(system, network, "float64")
    cpu, gpu = latest.pair(system, *queries)
    if cpu.value("overall") > 0 and gpu.value("overall") > 0:
        return _speedup(cpu, gpu, "overall", FINE_TUNING_SPEEDUP[0])
    tried = [latest.one(benchmark, system, **params) for benchmark, params in queries]
    return _no_speedup(latest, system, tried, TABLES[network].file)


def _error(runs: list[Outcome], network: str, moment: str) -> Finding:
    run = max(runs, key=lambda run: (not _objection(run), run.params["precision"]), default=None)
    if not (run and run.value(moment) > 0):
        return Finding("not tested", f"needs foldeddbn replicate {network}")
    error = error_of(run, moment)
    gap = error / TABLES[network].errors[moment] - 1
    found = (wording.plain(error), gap, (run.rows[moment],))
    if objection := _objection(run):
        return Finding("not tested", objection, *found)
    precision = run.params["precision"]
    if abs(gap) <= ERROR_TOLERANCE:
        reason = f"the error in {precision} is within {ERROR_TOLERANCE:.0%} of the paper's"
        return Finding("holds", reason, *found)
    side = "lower" if gap < 0 else "higher"
    reason = f"the error in {precision} is over {ERROR_TOLERANCE:.0%} {side}"
    explained = gap < 0 and moment == "before" and run.rows[moment].superseded
    return Finding("differs", f"{reason}: {RESHUFFLED}" if explained else reason, *found)


def _findings(latest: Latest, system: System) -> Iterator[tuple[str, Field, Finding]]:
    """Yield each claim, with the paper's figure and what this system found."""
    for precision in ("float32", "float64"):
        figure = Field(f"about {GEMM_SPEEDUP}×", GEMM_SPEEDUP)
        finding = product_speedup(latest, system, precision)
        yield f"GPU speedup on {precision} products", figure, finding
    low, high = FINE_TUNING_SPEEDUP
    for network, table in TABLES.items():
        figure = Field(f"{low}–{high}×", low)
        yield f"GPU speedup on {table.title}", figure, epoch_speedup(latest, system, network)
    for network, table in TABLES.items():
        runs = latest.measured("learning.Replicate", system, network=network)
        for moment, claimed in table.errors.items():
            finding = _error(runs, network, moment)
            if network == "olivetti":
                reason = f"the paper does not say how it cropped {IN_A_SENTENCE[network]}"
                finding = finding._replace(verdict="not comparable", reason=reason)
            yield f"{table.title} error {moment} fine-tuning", Field(str(claimed), claimed), finding


def _tally(verdicts: list[set[str]]) -> str:
    """Count the claims by verdict. `verdicts` has, for each claim, those of all the machines."""
    counts = dict.fromkeys(("holds", "differs", "mixed", "not tested", "not comparable"), 0)
    for own in verdicts:
        decided = own & {"holds", "differs"} or own
        counts[decided.pop() if len(decided) == 1 else "mixed"] += 1
    verbs = {  # Each has a singular and a plural form.
        "holds": ("holds", "hold"),
        "differs": ("differs", "differ"),
        "mixed": ("holds on some machines only", "hold on some machines only"),
        "not tested": ("was not tested", "were not tested"),
        "not comparable": ("cannot be compared", "cannot be compared"),
    }
    clauses = [f"{count} {verbs[kind][count > 1]}" for kind, count in counts.items() if count]
    return f"Of the paper's {counted(len(verdicts), 'claim')}, {wording.listed(clauses)}."


def claims(latest: Latest) -> Section:
    """Make a row for each measurement of a claim, or one row for a claim that has none."""
    by_claim: dict[str, list[TableRow]] = {}
    for system in latest.systems:
        for claim, figure, found in _findings(latest, system):
            row: TableRow = {"Claim": claim, "Paper": figure, "Measured": found.value}
            row["Gap"] = wording.percentage(found.gap, "+.1%")
            row |= {"Verdict": found.verdict, "Reason": found.reason}
            source = system.row({}, found.rows)
            row |= source if found.rows else dict.fromkeys(source, "")
            by_claim.setdefault(claim, []).append(row)
    shown = [[row for row in own if row["Commit"]] or own[:1] for own in by_claim.values()]
    lead = _tally([{str(row["Verdict"]) for row in own} for own in shown])
    text = (
        "A claimed speedup holds if the measured one reaches the claim's lower end. A claimed "
        f"error holds if the measured one is within {ERROR_TOLERANCE:.0%} of it. The error is the "
        "mean squared distance between a training image and its reconstruction."
    )
    return Section("claims", "The paper's claims", lead, text, [r for own in shown for r in own])
