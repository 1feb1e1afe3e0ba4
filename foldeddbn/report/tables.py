"""Tables III and IV, with the paper's rows and then each system's, and users' tables like them."""

import math
from dataclasses import dataclass, field
from itertools import groupby

import pandas as pd

from ..data.published import HARDWARE, TABLES
from .latest import Latest, Outcome
from .section import Section
from .templating import as_csv, filled
from .wording import (
    NOT_MEASURED,
    PHASES,
    flags,
    interval,
    launched,
    provenance,
    ratio_interval,
    sample_count,
    site_link,
)

UNIT = "Median seconds an epoch in {precision}, and Speedup is the CPU's time over the GPU's."
STAR = "* marks a 99% interval that reaches past ±5%."
READING = (
    "Our WU is one-sided: each matrix gets the gradient of its use in the decoder alone, which is "
    "our reading of the paper's algorithm."
)


@dataclass
class Line:
    source: str  # "paper", or a system
    platform: str
    precision: str
    status: str = "skipped"
    values: list[float] = field(default_factory=lambda: [math.nan] * len(PHASES))
    texts: list[str] = field(default_factory=lambda: [NOT_MEASURED] * len(PHASES))
    intervals: list[tuple[float, float]] = field(default_factory=lambda: [(math.nan, math.nan)] * 4)
    samples: str = ""
    hardware: str = ""
    data: str = ""
    commit: str = ""
    launch: str = ""
    flags: list[str] = field(default_factory=list)
    provenance: str = ""

    @property
    def has_values(self) -> bool:
        return not all(map(math.isnan, self.values))

    def for_reading(self, with_precision: bool, with_intervals: bool = False) -> dict[str, str]:
        row = {"Source": self.source, "Platform": self.platform}
        if with_precision:
            row["Precision"] = self.precision
        for name, text, ends in zip(PHASES.values(), self.texts, self.intervals, strict=True):
            row[name] = text + interval(*ends) if with_intervals else text
        return row | {"Hardware": self.hardware, "Samples": self.samples, "Commit": self.provenance}


def _line(platform: str, outcomes: list[Outcome], precision: str) -> Line:
    """A device's, from its one outcome, or the speedup's, from the GPU's and the CPU's."""
    line = Line(outcomes[0].system, platform, precision)
    rows = [row for outcome in outcomes for row in outcome.rows.values() if row.status != "skipped"]
    for i, phase in enumerate(PHASES):
        own = [outcome.rows[phase] for outcome in outcomes if outcome.value(phase) > 0]
        if platform != "Speedup":
            line.texts[i] = outcomes[0].text(phase)
        if len(own) == len(outcomes) == 1:
            line.values[i] = own[0].value
            line.intervals[i] = (max(0, own[0].low), own[0].high)
        elif len(own) == 2:
            gpu, cpu = own
            line.values[i] = cpu.value / gpu.value
            line.intervals[i] = ratio_interval(cpu, gpu)
            line.texts[i] = f"{line.values[i]:.2f}"
    statuses = {row.status for row in rows}
    if line.has_values or "failed" in statuses:
        kinds = {row.data for row in rows}
        line.status = next(s for s in ("failed", "estimate", "measured") if s in statuses)
        line.samples = sample_count(rows[0]) if platform != "Speedup" else ""
        line.hardware = " over ".join(outcome.hardware for outcome in outcomes)
        line.data = "stand-in" if "stand-in" in kinds else "real" if "real" in kinds else ""
        line.commit = rows[0].commit
        line.launch = launched(rows[0])
        line.flags = flags(rows)
        line.provenance = provenance(rows)
    return line


def _system_lines(newest: list[Outcome], paired: list[Outcome], precision: str) -> list[Line]:
    """Each holds the CPU's outcome and the GPU's. The speedup is that of the `paired` ones."""
    by_platform = {"CPU": newest[:1], "GPU": newest[1:], "Speedup": paired[::-1]}
    return [_line(platform, outcomes, precision) for platform, outcomes in by_platform.items()]


def lines(
    latest: Latest, network: str, systems: list[str], precision: str = "float64"
) -> list[Line]:
    found = []
    for platform, values in TABLES[network].rows.items() if precision == "float64" else ():
        texts = [f"{value:.{2 if platform == 'Speedup' else 4}f}" for value in values]
        line = Line("paper", platform, precision, "published", values, texts, data="real")
        line.hardware = HARDWARE.get(platform) or "{GPU} over {CPU}".format(**HARDWARE)
        line.provenance = "published"
        found.append(line)
    for system in systems:
        newest = latest.paper_epochs(system, network, precision)
        paired = latest.on_both_devices.paper_epochs(system, network, precision)
        found += _system_lines(newest, paired, precision)
    return found


def as_frame(table: list[Line], latest: Latest) -> pd.DataFrame:
    ends = [f"{phase}_{end}" for phase in PHASES.values() for end in ("low", "high")]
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
    columns += ["unit", "precision", "hardware", "samples", *ends]
    rows = []
    for x in table:
        row = [latest.machine_of.get(x.source, x.source), x.platform, *x.values, x.status, x.data]
        row += [x.commit, x.launch, latest.setup_of.get(x.source, "")]
        row += ["ratio" if x.platform == "Speedup" else "seconds", x.precision, x.hardware]
        rows.append(
            row + [float(x.samples or "nan"), *(end for pair in x.intervals for end in pair)]
        )
    return pd.DataFrame(rows, columns=columns)


def _section(name: str, title: str, text: str, table: list[Line], latest: Latest) -> Section:
    """With its CSV, Markdown and LaTeX. The last has only the rows that were measured."""
    legend = f"{text} {STAR} {READING}"
    measured = groupby(
        (line for line in table if line.has_values), lambda x: (x.source, x.precision)
    )
    groups = [list(group) for _, group in measured]
    mixed = len({line.precision for line in table}) > 1
    files = {
        f"{name}.csv": as_csv(as_frame(table, latest)),
        f"{name}.md": filled("table.md", rows=[x.for_reading(mixed) for x in table], legend=legend),
        f"{name}.tex": filled("table.tex", name=name, title=title, groups=groups, legend=legend),
    }
    rows = [line.for_reading(mixed, with_intervals=True) for line in table]
    return Section(name, title, f"{text} {READING}", rows, files=files)


def paper_table(latest: Latest, network: str, precision: str = "float64") -> Section:
    published = TABLES[network]
    name = published.file if precision == "float64" else f"{published.file}-{precision}"
    table = lines(latest, network, latest.systems, precision)
    section = _section(name, published.title, UNIT.format(precision=precision), table, latest)
    section.title = f"Table {published.number}: {published.title}"
    if precision != "float64":
        section.title += f", in {precision}"
        section.rows = section.rows if any(line.has_values for line in table) else []
    shown = latest.measured("paper.Epoch", network=network, precision=precision, update="decoder")
    for phase, label in PHASES.items() if shown else ():
        link = site_link(f"paper.Epoch.track_{phase}", [epoch.params for epoch in shown])
        section.on_site[f"History of {label}"] = link
    return section


def own_network(latest: Latest, benchmark: str) -> Section:
    table = []
    for system in dict.fromkeys(outcome.system for outcome in latest.all(benchmark)):
        for precision in ("float64", "float32"):
            paired = latest.on_both_devices.pair(benchmark, system, precision=precision)
            newest = latest.pair(benchmark, system, precision=precision)
            table += _system_lines(newest, paired, precision)
    name = shape = benchmark.removeprefix("custom.")
    text = UNIT.format(precision="each precision")
    if measured := [outcome for outcome in latest.measured(benchmark) if "sizes" in outcome.notes]:
        shape = "-".join(map(str, measured[0].notes["sizes"]))
        text += " An epoch is {rows} rows in batches of {batch_size}.".format(**measured[0].notes)
    return _section(name, f"Your network: {shape}", text, table, latest)
