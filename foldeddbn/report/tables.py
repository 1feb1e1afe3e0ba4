"""Make Tables III and IV, with the paper's rows first, and like tables for users' networks."""

import math
from dataclasses import dataclass, field, replace
from itertools import groupby

import pandas as pd

from ..data.published import HARDWARE, TABLES
from . import wording
from .latest import Latest, Query, System
from .section import Field, Section, TableRow
from .templating import as_csv, filled
from .wording import PHASES, Row, duration, footnote, has_value, sentence

CAPTION = "{work}: median seconds for one epoch of fine-tuning"
ABBREVIATIONS = "FP is forward propagation, BP back-propagation and WU the weight update."
READING = (
    "In foldeddbn's WU, each matrix gets the gradient of its use in the decoder alone, which is "
    "how we read the algorithm of Chen et al."
)
SPEEDUP = "The speedup is the CPU's time over the GPU's."
HEADINGS = [f"{name} (s)" for name in PHASES.values()]
CSV_COLUMNS = (
    "source", "platform", *PHASES.values(), "status", "data", "commit", "launch", "setup", "unit",
    "precision", "hardware", "samples",
    *(f"{phase}_{end}" for phase in PHASES.values() for end in ("low", "high")),
    "noisy", "label", "remarks",
)  # fmt: skip


@dataclass
class Line:
    system: System | None  # The paper's lines have none.
    platform: str  # It is "CPU", "GPU" or "Speedup".
    precision: str
    fields: list[Field]  # There is one for each of the PHASES.
    hardware: str
    rows: list[Row] = field(default_factory=list)  # The line was made from these results.
    apart: bool = False  # A speedup is apart if its commit is not that of both devices' lines.
    older: bool = False  # Another line of its table is from a newer commit.

    @property
    def source(self) -> str:
        return self.system.name if self.system else "The paper"

    @property
    def values(self) -> list[float]:
        return [float(f.data) if f.data is not None else math.nan for f in self.fields]

    @property
    def overall(self) -> float:
        return self.values[-1]

    @property
    def status(self) -> str:
        statuses = {row.status for row in self.rows} if self.system else {"published"}
        known = ("failed", "estimate", "measured", "published")
        return next((status for status in known if status in statuses), "skipped")

    @property
    def commit(self) -> str:
        return str(self.rows[0].commit) if self.rows else ""

    @property
    def samples(self) -> float:
        counts = [f.samples for f in self.fields if f.samples > 0 and self.platform != "Speedup"]
        return min(counts, default=math.nan)

    @property
    def remarks(self) -> list[str]:
        commit = ["other commit"] if self.apart else [wording.OLDER] if self.older else []
        return wording.remarks(self.rows) + commit

    def for_reading(self, with_precision: bool) -> TableRow:
        platform = self.platform
        if not self.system and platform in HARDWARE:
            platform += f", {self.hardware}"
        row: TableRow = {"Source": self.source, "Platform": platform}
        row["Precision"] = self.precision if with_precision else ""
        row |= dict(zip(HEADINGS, self.fields, strict=True))
        return row | {"Samples": wording.whole(self.samples), "Remarks": ", ".join(self.remarks)}

    def for_csv(self) -> list[object]:
        kinds = {row.data for row in self.rows} if self.system else {"real"}
        data = next((kind for kind in ("stand-in", "real") if kind in kinds), "")
        launch = wording.launched(self.rows[0]) if self.rows else ""
        machine, setup = (self.system.machine, self.system.setup) if self.system else ("paper", "")
        return [
            machine, self.platform, *self.values, self.status, data, self.commit, launch, setup,
            "ratio" if self.platform == "Speedup" else "seconds", self.precision, self.hardware,
            self.samples, *(end for f in self.fields for end in f.spread),
            any(f.noisy for f in self.fields), self.source, ", ".join(self.remarks),
        ]  # fmt: skip


def system_lines(latest: Latest, system: System, queries: list[Query]) -> list[Line]:
    """Return the lines for the CPU, the GPU and the speedup, whose times share a commit."""
    precision = queries[0][1]["precision"]
    found = []
    for platform, (benchmark, params) in zip(("CPU", "GPU"), queries, strict=True):
        outcome = latest.one(benchmark, system, **params)
        rows = [row for row in outcome.rows.values() if row.status != "skipped"]
        fields = [outcome.shown(phase) for phase in PHASES]
        found.append(Line(system, platform, precision, fields, outcome.hardware * bool(rows), rows))
    cpu, gpu = latest.pair(system, *queries)
    both = [phase for phase in PHASES if cpu.value(phase) > 0 and gpu.value(phase) > 0]
    fields = [wording.ratio(cpu.rows[p], gpu.rows[p]) if p in both else Field("") for p in PHASES]
    rows = [outcome.rows[phase] for outcome in (gpu, cpu) for phase in both]
    hardware = f"{gpu.hardware} over {cpu.hardware}" if both else ""
    commits = {row.commit for line in found for row in line.rows}
    apart = bool(rows) and commits != {rows[0].commit}
    return [*found, Line(system, "Speedup", precision, fields, hardware, rows, apart)]


def remarks(table: list[Line]) -> list[str]:
    return list(dict.fromkeys(remark for line in table for remark in line.remarks))


def paper_lines(network: str) -> list[Line]:
    found = []
    for platform, values in TABLES[network].rows.items():
        form = "{:.2f}×" if platform == "Speedup" else "{:.4f}"
        fields = [Field(form.format(value), value) for value in values]
        hardware = HARDWARE.get(platform) or "{GPU} over {CPU}".format(**HARDWARE)
        found.append(Line(None, platform, "float64", fields, hardware))
    return found


def _with_ages(latest: Latest, table: list[Line]) -> list[Line]:
    ages = latest.older(line.commit for line in table)
    return [replace(line, older=older) for line, older in zip(table, ages, strict=True)]


def lines(latest: Latest, network: str, precision: str = "float64") -> list[Line]:
    found = paper_lines(network) if precision == "float64" else []
    for system in latest.systems:
        found += system_lines(latest, system, latest.epoch_queries(system, network, precision))
    return _with_ages(latest, found)


def network_lines(latest: Latest, benchmark: str) -> list[Line]:
    """Return the lines for a user's own network."""
    found = []
    for system in dict.fromkeys(outcome.system for outcome in latest.all(benchmark)):
        for precision in ("float64", "float32"):
            cells = [{"device": device, "precision": precision} for device in ("cpu", "gpu")]
            found += system_lines(latest, system, [(benchmark, cell) for cell in cells])
    return _with_ages(latest, found)


def as_frame(table: list[Line]) -> pd.DataFrame:
    return pd.DataFrame([line.for_csv() for line in table], columns=CSV_COLUMNS)


def _latex(name: str, caption: str, table: list[Line], legend: str) -> bytes:
    groups = []
    for _, group in groupby(table, lambda line: (line.system, line.precision)):
        own = list(group)
        source = own[0].source
        if not own[0].system:
            source = "Chen et al.: {CPU} and {GPU}".format(**HARDWARE)
        rows = [
            [line.platform, *(replace(f, text=f.text.removesuffix("×")) for f in line.fields)]
            for line in own
        ]
        groups.append((", ".join([source, own[0].precision, *remarks(own)]), rows))
    columns = {"": 0.17} | dict.fromkeys(PHASES.values(), 0.2)
    return filled(
        "table.tex", name=name, caption=caption, columns=columns, groups=groups, legend=legend,
        numeric=True,
    )  # fmt: skip


def _result(table: list[Line], network: str | None) -> str:
    """Write a sentence on the first system that has a time. `network` names the paper's table."""
    timed = [line for line in table if line.system and line.overall > 0]
    if not (timed and (system := timed[0].system)):
        return "The measurement failed, so there is no time."
    own = {
        line.platform: line.overall
        for line in timed
        if (line.system, line.precision) == (system, timed[0].precision) and not line.apart
    }
    times = [
        f"{duration(own[platform])} on {system.device(platform.lower())}"
        for platform in HARDWARE
        if platform in own
    ]
    text = f"in {timed[0].precision}, an epoch takes {wording.listed(times)}"
    if "estimate" in timed[0].remarks:
        text = f"by this estimate {text}"
    if "Speedup" in own:
        text += f", a speedup of {own['Speedup']:.1f}"
    if network:
        cpu, gpu, _ = (duration(values[-1]) for values in TABLES[network].rows.values())
        text += f". The paper's CPU took {cpu}, and its GPU {gpu}"
    return sentence(text)


def _section(name: str, title: str, work: str, table: list[Line], network: str | None) -> Section:
    """Make a table's section. Only its CSV file has the lines for cells that were skipped."""
    shown = [line for line in table if line.status != "skipped"]
    if not any(line.system for line in shown):
        return Section(name, title, "", "", [])
    mixed = len({line.precision for line in shown}) > 1
    rows = [line.for_reading(mixed) for line in shown]
    caption = CAPTION.format(work=work) + ("" if mixed else f", in {shown[0].precision}")
    speedup = SPEEDUP if any(line.platform == "Speedup" for line in shown) else ""
    text = f"{speedup} {READING}".strip()
    legend = f"{ABBREVIATIONS} {text} {footnote(rows, spreads_shown=False)}".strip()
    files = {
        f"{name}.csv": as_csv(as_frame(table)),
        f"{name}.md": filled("table.md", rows=rows, legend=f"{caption}. {legend}"),
        f"{name}.tex": _latex(name, caption, shown, legend),
    }
    return Section(name, title, _result(table, network), text, rows, files=files)


def paper_table(latest: Latest, network: str, precision: str = "float64") -> Section:
    published = TABLES[network]
    name, title = published.file, f"Table {published.number}: {published.title}"
    as_in_paper = precision == "float64"
    if not as_in_paper:
        name, title = f"{name}-{precision}", f"{title}, in {precision}"
    table = lines(latest, network, precision)
    section = _section(name, title, published.title, table, network if as_in_paper else None)
    cells = [row.params for line in table for row in line.rows if has_value(row)]
    for phase, label in PHASES.items() if cells else ():
        link = wording.site_link(f"paper.Epoch.track_{phase}", cells)
        section.on_site[f"History of {label}"] = link
    return section


def network_title(latest: Latest, benchmark: str) -> tuple[str, str]:
    """Return the title of a user's own network, and a sentence that describes its epoch."""
    for outcome in latest.measured(benchmark):
        if "sizes" in outcome.notes:
            epoch = "An epoch is {rows:,} rows in batches of {batch_size}.".format(**outcome.notes)
            return f"Your network: {'-'.join(map(str, outcome.notes['sizes']))}", epoch
    sizes = benchmark.removeprefix("custom.Net_").partition("_batch")[0]
    return f"Your network: {sizes.replace('_', '-')}", ""


def own_network(latest: Latest, benchmark: str) -> Section:
    title, epoch = network_title(latest, benchmark)
    work = title.replace("Your network:", "Network")
    name = benchmark.removeprefix("custom.")
    section = _section(name, title, work, network_lines(latest, benchmark), None)
    section.text = f"{epoch} {section.text}".strip()
    return section
