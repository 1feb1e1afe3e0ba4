"""Write the sentences that say how a machine compares with the paper."""

from ..data.published import FINE_TUNING_SPEEDUP, GEMM_SPEEDUP, HARDWARE, TABLES
from . import claims, products, tables
from .latest import Latest, System
from .wording import IN_A_SENTENCE, faster, listed, sentence


def _on_speedups(system: System, findings: dict[str, claims.Finding], claimed: str) -> str:
    """State the speedups and their verdicts.

    `findings` has keys such as "on MNIST", which say where each applies.
    """
    found = {where: finding for where, finding in findings.items() if finding.rows}
    if not found:
        return ""
    times = [f"{finding.value.data:.1f} times {where}" for where, finding in found.items()]
    times[0] = times[0].replace(" times ", f" times as fast as {system.device('cpu')} ", 1)
    text = sentence(f"{system.device('gpu')} is {listed(times).replace(' and ', ', and ', 1)}")
    verdicts = {where: f.verdict for where, f in found.items() if f.verdict != "not tested"}
    if not verdicts:
        return f"{text} A verdict {next(iter(found.values())).reason}."
    if len(verdicts) == len(found) and len(set(verdicts.values())) == 1:
        return f"{text} The paper's claim of {claimed} {verdicts.popitem()[1]} here."
    clauses = [f"{verdict} {where}" for where, verdict in verdicts.items()]
    return f"{text} The paper's claim of {claimed} {listed(clauses)}."


def _on_one_device(latest: Latest, system: System) -> str:
    for network, table in TABLES.items():
        queries = latest.epoch_queries(system, network, "float64")
        for line in tables.system_lines(latest, system, queries)[:2]:
            if line.overall > 0:
                if "disturbed" in line.remarks:
                    return "Other work disturbed these times, so they allow no comparison."
                device = system.device(line.platform.lower())
                cpu, gpu = (
                    faster(device, f"the paper's {name}", table.rows[platform][-1] / line.overall)
                    for platform, name in HARDWARE.items()
                )
                hedge = "by this estimate, " if "estimate" in line.remarks else ""
                return sentence(f"{hedge}on {IN_A_SENTENCE[network]} {cpu}, and {gpu}")
    return ""


def conclusion(latest: Latest, system: System) -> str:
    """Draw the conclusion from Tables III and IV or, if they are empty, from Figure 4."""
    epochs = {f"on {IN_A_SENTENCE[n]}": claims.epoch_speedup(latest, system, n) for n in TABLES}
    sweeps = {f"in {p}": claims.product_speedup(latest, system, p) for p in ("float32", "float64")}
    found = (
        _on_speedups(system, epochs, "{} to {} times".format(*FINE_TUNING_SPEEDUP))
        or _on_one_device(latest, system)
        or _on_speedups(system, sweeps, f"about {GEMM_SPEEDUP} times on products")
    )
    if not found and any(curve.system is system for curve in products.curves(latest)):
        return "The paper's own rates are not known, so only its tables can be compared."
    return found
