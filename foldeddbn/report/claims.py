"""The paper's claims, each with a verdict computed from the results."""

from collections.abc import Iterator

from .cells import NETWORKS, NOT_MEASURED, PAPER, Cell, Latest, provenance
from .section import Section

ERROR_TOLERANCE = 0.05
NO_CROP = "the paper does not state its crop"


def _speedup(cpu: Cell, gpu: Cell, series: str, least: float) -> list[str]:
    """The measured value, the verdict and its basis."""
    if not cpu.value(series) / gpu.value(series) > 0:
        return [NOT_MEASURED, "not tested", "needs a CPU and a GPU result"]
    rows, ratio = [cpu.rows[series], gpu.rows[series]], cpu.value(series) / gpu.value(series)
    verdict = "holds" if ratio >= least else "differs"
    if any(row.status == "estimate" for row in rows):
        verdict = "not tested"
    size = f" at n = {cpu.params['n']}" if "n" in cpu.params else ""
    return [
        f"{ratio:.1f}×",
        verdict,
        f"{gpu.hardware} over {cpu.hardware}{size}; {provenance(rows)}",
    ]


def _verdicts(latest: Latest, machine: str) -> Iterator[list[str]]:
    for precision in ("float32", "float64"):
        sizes = (
            {
                c.params["n"]
                for c in latest.measured("paper.Gemm", machine, device=d, precision=precision)
            }
            for d in ("cpu", "gpu")
        )
        n = max(set.intersection(*sizes), default=0)
        cpu, gpu = (
            latest.one("paper.Gemm", machine, n=n, device=d, precision=precision)
            for d in ("cpu", "gpu")
        )
        least = PAPER["gemm_speedup"]
        yield [
            f"GPU speedup on products, {precision}",
            f"about {least}×",
            *_speedup(cpu, gpu, "seconds", least),
        ]
    least, most = PAPER["fine_tuning_speedup"]
    for network, facts in NETWORKS.items():
        cpu, gpu = (latest.paper_epoch(machine, network, device) for device in ("cpu", "gpu"))
        claim = f"GPU speedup on fine-tuning, {facts['title']}"
        yield [claim, f"{least}–{most}×", *_speedup(cpu, gpu, "overall", least)]
    for network, facts in NETWORKS.items():
        runs = latest.measured("learning.Replicate", machine, network=network)
        run = max(runs, key=lambda cell: cell.params["precision"], default=None)
        for moment, claimed in facts["errors"].items():
            value, verdict, basis = (
                NOT_MEASURED,
                "not tested",
                f"needs foldeddbn replicate {network}",
            )
            if run and (error := run.value(moment)) > 0:
                value, basis = f"{error:.4f}", f"{run.params['precision']}; {run.source}"
                verdict = "holds" if abs(error / claimed - 1) <= ERROR_TOLERANCE else "differs"
            if network == "olivetti":
                verdict, basis = "not comparable", f"{NO_CROP}; {basis}"
            yield [
                f"Error {moment} fine-tuning, {facts['title']}",
                f"{claimed}",
                value,
                verdict,
                basis,
            ]


def claims(latest: Latest) -> Section:
    rows = [[*row, machine] for machine in latest.machines for row in _verdicts(latest, machine)]
    text = (
        "A speedup holds at or above the claim, and an MNIST error within 5% of it. An estimate "
        "from a quick run tests nothing."
    )
    return Section(
        "The paper's claims",
        text,
        ["Claim", "Paper", "Measured", "Verdict", "Basis", "Machine"],
        rows,
    )
