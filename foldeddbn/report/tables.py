"""Tables III and IV: the paper's rows, then each machine's."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from .cells import NETWORKS, NOT_MEASURED, PAPER, PHASES, Cell, Latest, provenance, written

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}"}
LATEX |= {char: "\\" + char for char in "&%$#_{}"}
LEGEND = "Seconds an epoch in float64, median. * is noisy: its 99% interval is wider than ±5%."


@dataclass
class Line:
    source: str
    platform: str
    hardware: str
    values: list[float]
    texts: list[str]
    status: str
    data: str = ""
    commit: str = ""
    remarks: str = ""


def _line(platform: str, cells: list[Cell], values: list[float], texts: list[str]) -> Line:
    rows = [row for cell in cells for row in cell.rows.values()]
    statuses = {row.status for row in rows} | {"skipped" for cell in cells if not cell.rows}
    if not all(map(math.isnan, values)):
        statuses.discard("skipped")
    status = next(s for s in ("failed", "skipped", "estimate", "measured") if s in statuses)
    if status == "skipped":
        return Line(cells[0].machine, platform, "", values, texts, status)
    kinds = {row.data for row in rows}
    data = "stand-in" if "stand-in" in kinds else "real" if "real" in kinds else ""
    commit = " ".join(dict.fromkeys(row.commit for row in rows if row.status != "skipped"))
    hardware = " over ".join(cell.hardware for cell in cells)
    return Line(
        cells[0].machine, platform, hardware, values, texts, status, data, commit, provenance(rows)
    )


def machine_lines(cpu: Cell, gpu: Cell, intervals: bool) -> Iterator[Line]:
    for platform, cell in (("CPU", cpu), ("GPU", gpu)):
        texts = [written(cell.rows.get(phase), intervals) for phase in PHASES]
        yield _line(platform, [cell], [cell.value(phase) for phase in PHASES], texts)
    ratios = [cpu.value(phase) / gpu.value(phase) for phase in PHASES]
    texts = [NOT_MEASURED if math.isnan(ratio) else f"{ratio:.2f}" for ratio in ratios]
    yield _line("Speedup", [gpu, cpu], ratios, texts)


def lines(latest: Latest, network: str, machines: list[str], intervals: bool = False) -> list[Line]:
    hardware = {
        "CPU": PAPER["cpu"],
        "GPU": PAPER["gpu"],
        "Speedup": "{gpu} over {cpu}".format(**PAPER),
    }
    found = []
    for platform, name in hardware.items():
        values = NETWORKS[network][platform]
        texts = [f"{value:.{2 if platform == 'Speedup' else 4}f}" for value in values]
        found.append(
            Line("paper", platform, name, values, texts, "published", "real", "", "published")
        )
    for machine in machines:
        cpu, gpu = (latest.paper_epoch(machine, network, device) for device in ("cpu", "gpu"))
        found += machine_lines(cpu, gpu, intervals)
    return found


def title(network: str) -> str:
    return "Table {table}: {title}".format(**NETWORKS[network])


def for_reading(table: list[Line]) -> pd.DataFrame:
    rows = [[x.source, x.platform, *x.texts, x.hardware, x.remarks] for x in table]
    return pd.DataFrame(rows, columns=["Source", "Platform", *PHASES.values(), "Hardware", "Run"])


def as_csv(table: list[Line]) -> str:
    def inert(text: str) -> str:  # a spreadsheet would take these for the start of a formula
        return re.sub(r"^(?=[=+\-@\t\r])", "'", text)

    rows = [[inert(x.source), x.platform, *x.values, x.status, x.data, x.commit] for x in table]
    columns = ["source", "platform", *PHASES.values(), "status", "data", "commit"]
    return str(
        pd.DataFrame(rows, columns=columns).to_csv(
            index=False, float_format="%.6g", lineterminator="\n"
        )
    )


def as_markdown(frame: pd.DataFrame) -> str:
    entities = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": " "}
    escapes = str.maketrans(entities | {char: "\\" + char for char in "\\`*_[]|~$"})
    rows = [
        [str(cell).translate(escapes) for cell in row] for row in [frame.columns, *frame.values]
    ]
    rows.insert(1, ["---:" if name in PHASES.values() else "---" for name in frame.columns])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def as_latex(frame: pd.DataFrame, caption: str) -> str:
    """Needs only the graphicx package."""
    escapes = str.maketrans(LATEX)
    head, *body = (
        " & ".join(cell.translate(escapes) for cell in row) + r" \\"
        for row in [frame.columns, *frame.values]
    )
    ruled = [r"\hline " * (i % 3 == 0) + row for i, row in enumerate(body)]
    opening = [r"\begin{table}", rf"\caption{{{caption.translate(escapes)}}}"]
    opening += [r"\resizebox{\linewidth}{!}{\begin{tabular}{llrrrrll}", r"\hline"]
    return "\n".join([*opening, head, *ruled, r"\hline", r"\end{tabular}}", r"\end{table}", ""])
