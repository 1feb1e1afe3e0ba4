"""Tables III and IV, with the paper's rows and then each machine's, and users' tables like them."""

import math
import re
from dataclasses import dataclass

import pandas as pd

from ..data.published import HARDWARE, TABLES
from .latest import Latest, Outcome
from .section import Section
from .wording import NOT_MEASURED, PHASES, launched, provenance

LEGEND = "Seconds an epoch in float64, median. * is noisy: its 99% interval is wider than ±5%."


@dataclass
class Line:
    source: str
    platform: str
    values: list[float]
    texts: list[str]
    status: str
    hardware: str = ""
    data: str = ""
    commit: str = ""
    launch: str = ""
    remarks: str = ""

    def for_reading(self) -> dict[str, str]:
        row = {"Source": self.source, "Platform": self.platform}
        row |= zip(PHASES.values(), self.texts, strict=True)
        return row | {"Hardware": self.hardware, "Run": self.remarks}


def _line(platform: str, outcomes: list[Outcome], values: list[float], texts: list[str]) -> Line:
    rows = [row for outcome in outcomes for row in outcome.rows.values()]
    statuses = {row.status for row in rows} | {"skipped" for o in outcomes if not o.rows}
    if not all(map(math.isnan, values)):
        statuses.discard("skipped")
    status = next(s for s in ("failed", "skipped", "estimate", "measured") if s in statuses)
    line = Line(outcomes[0].machine, platform, values, texts, status)
    if status != "skipped":
        kinds = {row.data for row in rows}
        line.hardware = " over ".join(outcome.hardware for outcome in outcomes)
        line.data = "stand-in" if "stand-in" in kinds else "real" if "real" in kinds else ""
        line.commit = " ".join(dict.fromkeys(r.commit for r in rows if r.status != "skipped"))
        line.launch = launched(rows[0])
        line.remarks = provenance(rows)
    return line


def _machine_lines(cpu: Outcome, gpu: Outcome, intervals: bool = False) -> list[Line]:
    found = []
    for platform, outcome in (("CPU", cpu), ("GPU", gpu)):
        texts = [outcome.text(phase, intervals) for phase in PHASES]
        found.append(_line(platform, [outcome], list(map(outcome.value, PHASES)), texts))
    ratios = [cpu.value(phase) / gpu.value(phase) for phase in PHASES]
    texts = [NOT_MEASURED if math.isnan(ratio) else f"{ratio:.2f}" for ratio in ratios]
    return [*found, _line("Speedup", [gpu, cpu], ratios, texts)]


def lines(latest: Latest, network: str, machines: list[str], intervals: bool = False) -> list[Line]:
    found = []
    for platform, values in TABLES[network].rows.items():
        texts = [f"{value:.{2 if platform == 'Speedup' else 4}f}" for value in values]
        hardware = HARDWARE.get(platform) or "{GPU} over {CPU}".format(**HARDWARE)
        line = Line("paper", platform, values, texts, "published", hardware, "real")
        line.remarks = "published"
        found.append(line)
    for machine in machines:
        cpu, gpu = latest.paper_epochs(machine, network)
        found += _machine_lines(cpu, gpu, intervals)
    return found


def paper_table(network: str, table: list[Line]) -> Section:
    title = f"Table {TABLES[network].number}: {TABLES[network].title}"
    return Section(title, LEGEND, [line.for_reading() for line in table])


def own_network(latest: Latest, benchmark: str) -> Section:
    rows = []
    for machine in dict.fromkeys(outcome.machine for outcome in latest.all(benchmark)):
        for precision in ("float64", "float32"):
            cpu, gpu = latest.pair(benchmark, machine, precision=precision)
            for line in _machine_lines(cpu, gpu):
                rows.append({"Source": machine, "Precision": precision} | line.for_reading())
    name = benchmark.removeprefix("custom.")
    text = "Seconds an epoch with the paper's update"
    if measured := latest.measured(benchmark):
        name = "-".join(map(str, measured[0].notes["sizes"]))
        text += ", for {rows:,} rows in batches of {batch_size}".format(**measured[0].notes)
    return Section(f"Your network: {name}", f"{text}.", rows)


def as_csv(table: list[Line]) -> str:
    def inert(text: str) -> str:  # a spreadsheet would take these for the start of a formula
        return re.sub(r"^(?=[=+\-@\t\r])", "'", text)

    rows = [
        [inert(x.source), x.platform, *x.values, x.status, x.data, x.commit, x.launch]
        for x in table
    ]
    columns = ["source", "platform", *PHASES.values(), "status", "data", "commit", "launch"]
    frame = pd.DataFrame(rows, columns=columns)
    return str(frame.to_csv(index=False, float_format="%.6g", lineterminator="\n"))
