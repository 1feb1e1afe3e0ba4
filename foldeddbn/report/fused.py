"""The section on the CPU's fused engine, beside the library calls of Figure 4 and the tables."""

from collections.abc import Iterator

from .latest import Latest, Outcome
from .section import Section
from .wording import NAMES, NOT_MEASURED, interval, ratio_interval, share


def _pairs(latest: Latest, system: str) -> Iterator[tuple[str, str, Outcome, Outcome]]:
    """The work, its series, and its outcomes with library calls and fused."""
    for benchmark in ("paper.Epoch", "paper.Rbm"):
        for fused in latest.measured(benchmark, system, launch="fused"):
            plain = latest.one(benchmark, system, **fused.params | {"launch": "plain"})
            shown = [fused.params.get(axis) for axis in ("network", "precision", "update")]
            words = [NAMES.get(value, value) for value in shown if value]
            kind = "Epoch" if benchmark == "paper.Epoch" else "Pre-training epoch"
            yield ", ".join([kind, *words]), "overall", plain, fused
    products = latest.measured("paper.FusedGemm", system)
    for fused in sorted(products, key=lambda found: found.params["precision"]):
        plain = latest.one("paper.Gemm", system, device="cpu", **fused.params)
        yield "Product, n = {n}, {precision}".format(**fused.params), "seconds", plain, fused


def fused_engine(latest: Latest) -> Section:
    rows = []
    for system in latest.systems:
        for work, series, plain, fused in _pairs(latest, system):
            row = {"Work": work, "Library": NOT_MEASURED, "Fused": fused.text(series), "Ratio": ""}
            if plain.value(series) > 0 and fused.value(series) > 0 and plain.commit == fused.commit:
                ends = ratio_interval(plain.rows[series], fused.rows[series])
                row["Library"] = plain.text(series)
                row["Ratio"] = f"{plain.value(series) / fused.value(series):.2f}×{interval(*ends)}"
            rows.append(fused.row(row | {"Share": share(fused.rows.get(series))}))
    text = (
        "Figure 4 and the tables call the matrix library, as the paper did. On most CPUs "
        "foldeddbn trains with a product of its own, which also applies the logistic function or "
        "the optimizer. "
        "Here are the seconds of both, from one commit but minutes apart, so a machine's "
        "drift shows in the ratio. Share is the fused engine's, of the peak: the rate of a loop of "
        "bare multiply-adds in the same run."
    )
    return Section("fused", "The fused engine", text, rows)
