"""The paper's claims, each with a verdict computed from the results."""

from collections.abc import Iterator

from ..data.published import FINE_TUNING_SPEEDUP, GEMM_SPEEDUP, TABLES
from .latest import Latest, Outcome
from .section import Section
from .wording import NOT_MEASURED, has_value, provenance

COLUMNS = ("Claim", "Paper", "Measured", "Verdict", "Basis", "Machine")
ERROR_TOLERANCE = 0.05
Finding = tuple[str, str, str]  # the measured value, the verdict and its basis


def _objection(outcome: Outcome) -> str:
    """Why this outcome can test no claim, if it cannot."""
    rows = [row for row in outcome.rows.values() if has_value(row)]
    facts = outcome.notes.get("facts", {})
    if any(row.status == "estimate" for row in rows):
        return "needs a full run"
    if any(row.dirty == True for row in rows):  # noqa: E712 (it may be NaN)
        return "needs a clean tree"
    if outcome.params["device"] == "cpu" and "threads" not in facts:
        return "needs a record of the threads"
    if outcome.params["device"] == "cpu" and facts["threads"] < facts["usable_cores"]:
        return f"needs all {facts['usable_cores']} cores, and had {facts['threads']}"
    return ""


def _speedup(cpu: Outcome, gpu: Outcome, series: str, least: float) -> Finding:
    ratio = cpu.value(series) / gpu.value(series)
    if not ratio > 0:
        return NOT_MEASURED, "not tested", "needs a CPU and a GPU result from one commit"
    size = f" at n = {cpu.params['n']}" if "n" in cpu.params else ""
    source = provenance([cpu.rows[series], gpu.rows[series]])
    basis = f"{gpu.hardware} over {cpu.hardware}{size}; {source}"
    if objection := _objection(cpu) or _objection(gpu):
        return f"{ratio:.1f}×", "not tested", f"{objection}; {basis}"
    return f"{ratio:.1f}×", "holds" if ratio >= least else "differs", basis


def _error(runs: list[Outcome], network: str, moment: str) -> Finding:
    run = max(runs, key=lambda run: (not _objection(run), run.params["precision"]), default=None)
    if not (run and run.value(moment) > 0):
        return NOT_MEASURED, "not tested", f"needs foldeddbn replicate {network}"
    value = f"{run.value(moment):.4f}"
    basis = f"{run.params['precision']}; {run.source}"
    if objection := _objection(run):
        return value, "not tested", f"{objection}; {basis}"
    gap = abs(run.value(moment) / TABLES[network].errors[moment] - 1)
    return value, "holds" if gap <= ERROR_TOLERANCE else "differs", basis


def _verdicts(latest: Latest, system: str) -> Iterator[tuple[str, ...]]:
    paired = latest.on_both_devices
    for precision in ("float32", "float64"):
        products = paired.measured("paper.Gemm", system, precision=precision)
        sizes = [product.params["n"] for product in products]
        largest = max((n for n in sizes if sizes.count(n) == 2), default=0)  # on both devices
        cpu, gpu = paired.pair("paper.Gemm", system, n=largest, precision=precision)
        finding = _speedup(cpu, gpu, "seconds", GEMM_SPEEDUP)
        yield f"GPU speedup on products, {precision}", f"about {GEMM_SPEEDUP}×", *finding
    low, high = FINE_TUNING_SPEEDUP
    for network, table in TABLES.items():
        cpu, gpu = paired.paper_epochs(system, network)
        finding = _speedup(cpu, gpu, "overall", low)
        yield f"GPU speedup on fine-tuning, {table.title}", f"{low}–{high}×", *finding
    for network, table in TABLES.items():
        runs = latest.measured("learning.Replicate", system, network=network)
        for moment, claimed in table.errors.items():
            value, verdict, basis = _error(runs, network, moment)
            if network == "olivetti":
                verdict = "not comparable"
                basis = f"the paper does not state its crop; {basis}"
            yield f"Error {moment} fine-tuning, {table.title}", str(claimed), value, verdict, basis


def claims(latest: Latest) -> Section:
    rows = [
        dict(zip(COLUMNS, (*verdict, system), strict=True))
        for system in latest.systems
        for verdict in _verdicts(latest, system)
    ]
    text = (
        "A speedup holds at or above the claim, and an MNIST error within 5% of it. A verdict "
        "needs a full run of a clean tree, on all the cores that the process could use."
    )
    return Section("The paper's claims", text, rows)
