"""Tables III and IV, with the paper's rows and then each machine's, and users' tables like them."""

import math
import re
from dataclasses import dataclass

import pandas as pd

from ..data.published import HARDWARE, TABLES
from .latest import Latest, Outcome
from .section import Section
from .wording import NOT_MEASURED, PHASES, launched, provenance

LEGEND = "Seconds an epoch in float64, median. * is noisy: its 99% interval reaches past ±5%."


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
    line = Line(outcomes[0].system, platform, values, texts, status)
    if status != "skipped":
        kinds = {row.data for row in rows}
        line.hardware = " over ".join(outcome.hardware for outcome in outcomes)
        line.data = "stand-in" if "stand-in" in kinds else "real" if "real" in kinds else ""
        line.commit = " ".join(dict.fromkeys(r.commit for r in rows if r.status != "skipped"))
        line.launch = launched(rows[0])
        line.remarks = provenance(rows)
    return line


def _system_lines(
    newest: list[Outcome], paired: list[Outcome], intervals: bool = False
) -> list[Line]:
    """Each holds the CPU's outcome and the GPU's. The speedup is that of the `paired` ones."""
    found = []
    for platform, outcome in zip(("CPU", "GPU"), newest, strict=True):
        texts = [outcome.text(phase, intervals) for phase in PHASES]
        found.append(_line(platform, [outcome], list(map(outcome.value, PHASES)), texts))
    cpu, gpu = paired
    ratios = [cpu.value(phase) / gpu.value(phase) for phase in PHASES]
    texts = [NOT_MEASURED if math.isnan(ratio) else f"{ratio:.2f}" for ratio in ratios]
    return [*found, _line("Speedup", [gpu, cpu], ratios, texts)]


def lines(latest: Latest, network: str, systems: list[str], intervals: bool = False) -> list[Line]:
    found = []
    for platform, values in TABLES[network].rows.items():
        texts = [f"{value:.{2 if platform == 'Speedup' else 4}f}" for value in values]
        hardware = HARDWARE.get(platform) or "{GPU} over {CPU}".format(**HARDWARE)
        line = Line("paper", platform, values, texts, "published", hardware, "real")
        line.remarks = "published"
        found.append(line)
    for system in systems:
        paired = latest.on_both_devices.paper_epochs(system, network)
        found += _system_lines(latest.paper_epochs(system, network), paired, intervals)
    return found


def paper_table(network: str, table: list[Line]) -> Section:
    title = f"Table {TABLES[network].number}: {TABLES[network].title}"
    return Section(title, LEGEND, [line.for_reading() for line in table])


def own_network(latest: Latest, benchmark: str) -> Section:
    rows = []
    for system in dict.fromkeys(outcome.system for outcome in latest.all(benchmark)):
        for precision in ("float64", "float32"):
            paired = latest.on_both_devices.pair(benchmark, system, precision=precision)
            for line in _system_lines(latest.pair(benchmark, system, precision=precision), paired):
                rows.append({"Source": system, "Precision": precision} | line.for_reading())
    name = benchmark.removeprefix("custom.")
    text = "Seconds an epoch with the paper's update"
    if measured := [outcome for outcome in latest.measured(benchmark) if "sizes" in outcome.notes]:
        name = "-".join(map(str, measured[0].notes["sizes"]))
        text += ", for {rows:,} rows in batches of {batch_size}".format(**measured[0].notes)
    return Section(f"Your network: {name}", f"{text}.", rows)


def as_csv(table: list[Line], latest: Latest) -> str:
    def inert(text: str) -> str:  # a spreadsheet would take these for the start of a formula
        return re.sub(r"^(?=[=+\-@\t\r])", "'", text)

    rows = []
    for x in table:
        machine = inert(latest.machine_of.get(x.source, x.source))
        setup = inert(latest.setup_of.get(x.source, ""))
        rows.append([machine, x.platform, *x.values, x.status, x.data, x.commit, x.launch, setup])
    columns = [
        "source",
        "platform",
        *PHASES.values(),
        "status",
        "data",
        "commit",
        "launch",
        "setup",
    ]
    frame = pd.DataFrame(rows, columns=columns)
    return str(frame.to_csv(index=False, float_format="%.6g", lineterminator="\n"))
