"""The paper's claims, each with a verdict computed from the results."""

from collections.abc import Iterator

from ..data.published import FINE_TUNING_SPEEDUP, GEMM_SPEEDUP, TABLES
from .latest import Latest, Outcome
from .section import Section
from .wording import NOT_MEASURED, provenance

COLUMNS = ("Claim", "Paper", "Measured", "Verdict", "Basis", "Machine")
ERROR_TOLERANCE = 0.05
Finding = tuple[str, str, str]  # the measured value, the verdict and its basis


def _speedup(cpu: Outcome, gpu: Outcome, series: str, least: float) -> Finding:
    ratio = cpu.value(series) / gpu.value(series)
    if not ratio > 0:
        return NOT_MEASURED, "not tested", "needs a CPU and a GPU result"
    rows = [cpu.rows[series], gpu.rows[series]]
    verdict = "holds" if ratio >= least else "differs"
    if any(row.status == "estimate" for row in rows):
        verdict = "not tested"
    size = f" at n = {cpu.params['n']}" if "n" in cpu.params else ""
    return f"{ratio:.1f}×", verdict, f"{gpu.hardware} over {cpu.hardware}{size}; {provenance(rows)}"


def _error(runs: list[Outcome], network: str, moment: str) -> Finding:
    run = max(runs, key=lambda outcome: outcome.params["precision"], default=None)
    if not (run and run.value(moment) > 0):
        return NOT_MEASURED, "not tested", f"needs foldeddbn replicate {network}"
    gap = abs(run.value(moment) / TABLES[network].errors[moment] - 1)
    verdict = "holds" if gap <= ERROR_TOLERANCE else "differs"
    return f"{run.value(moment):.4f}", verdict, f"{run.params['precision']}; {run.source}"


def _verdicts(latest: Latest, machine: str) -> Iterator[tuple[str, ...]]:
    for precision in ("float32", "float64"):
        products = latest.measured("paper.Gemm", machine, precision=precision)
        sizes = [product.params["n"] for product in products]
        largest = max((n for n in sizes if sizes.count(n) == 2), default=0)  # on both devices
        cpu, gpu = latest.pair("paper.Gemm", machine, n=largest, precision=precision)
        finding = _speedup(cpu, gpu, "seconds", GEMM_SPEEDUP)
        yield f"GPU speedup on products, {precision}", f"about {GEMM_SPEEDUP}×", *finding
    low, high = FINE_TUNING_SPEEDUP
    for network, table in TABLES.items():
        cpu, gpu = latest.paper_epochs(machine, network)
        finding = _speedup(cpu, gpu, "overall", low)
        yield f"GPU speedup on fine-tuning, {table.title}", f"{low}–{high}×", *finding
    for network, table in TABLES.items():
        runs = latest.measured("learning.Replicate", machine, network=network)
        for moment, claimed in table.errors.items():
            value, verdict, basis = _error(runs, network, moment)
            if network == "olivetti":
                verdict = "not comparable"
                basis = f"the paper does not state its crop; {basis}"
            yield f"Error {moment} fine-tuning, {table.title}", str(claimed), value, verdict, basis


def claims(latest: Latest) -> Section:
    rows = [
        dict(zip(COLUMNS, (*verdict, machine), strict=True))
        for machine in latest.machines
        for verdict in _verdicts(latest, machine)
    ]
    text = (
        "A speedup holds at or above the claim, and an MNIST error within 5% of it. An estimate "
        "from a quick run tests nothing."
    )
    return Section("The paper's claims", text, rows)
