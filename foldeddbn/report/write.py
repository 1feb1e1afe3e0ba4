"""Puts the report together and writes its files."""

import base64
import gc
from pathlib import Path

from tabulate import tabulate

from ..data.published import TABLES
from ..files import replacing
from ..records.load import load_results
from . import learning, tables
from .claims import claims
from .complexity import complexity
from .drawing import MAX_MACHINES, rendered, styled
from .latest import Latest
from .machines import machines
from .peers import peers
from .phases import other_work, phases
from .products import products
from .section import Section
from .templating import filled


def _for_terminal(table: Section) -> str:
    rows = [{name: row[name] for name in row if name != "Hardware"} for row in table.rows]
    return f"{table.title}\n{tabulate(rows, 'keys', disable_numparse=True)}\n"


def _page(latest: Latest, own_networks: list[Section]) -> dict[str, bytes]:
    """The page and its figures, by file name."""
    sections = [claims(latest), products(latest)]
    for network in TABLES:
        lines = tables.lines(latest, network, latest.systems, intervals=True)
        sections.append(tables.paper_table(network, lines))
    sections += [*own_networks, phases(latest), other_work(latest)]
    sections += [learning.replication(latest), learning.folding(latest), learning.best(latest)]
    sections += [*peers(latest), *complexity(latest), *machines(latest)]
    files = {}
    images = {}
    for name, figure in (item for section in sections for item in section.figures.items()):
        svg = rendered(figure, "svg")
        files[f"{name}.png"] = rendered(figure, "png", 300 if name == "figure4" else 150)
        images[name] = base64.b64encode(svg).decode()
        if name == "figure4":
            files |= {"figure4.svg": svg, "figure4.pdf": rendered(figure, "pdf")}
    count = len(set(latest.machine_of.values()))
    page = filled("page.html", sections=sections, images=images, machines=count)
    return files | {"index.html": page.encode()}


def write_report(results: Path, out: Path, machine: str | None = None) -> str:
    """Returns the tables as text for a terminal: `machine`'s, or else the newest machines'."""
    gc.disable()  # a long history is millions of small objects, which it would scan over and over
    try:
        latest = Latest(load_results(results))
    finally:
        gc.enable()
    shown = [system for system in latest.systems if latest.machine_of[system] == machine]
    shown = shown or latest.systems[:MAX_MACHINES]
    texts = {}
    printed = []
    for network, published in TABLES.items():
        lines = tables.lines(latest, network, latest.systems)
        table = tables.paper_table(network, lines)
        texts[f"{published.file}.csv"] = tables.as_csv(lines, latest)
        texts[f"{published.file}.md"] = filled("table.md", table=table)
        texts[f"{published.file}.tex"] = filled("table.tex", table=table, title=published.title)
        printed.append(tables.paper_table(network, tables.lines(latest, network, shown)))
    own_networks = []
    for benchmark in latest.benchmarks:
        if benchmark.startswith("custom."):
            table = tables.own_network(latest, benchmark)
            texts[f"{benchmark.removeprefix('custom.')}.md"] = filled("table.md", table=table)
            own_networks.append(table)
    with styled():
        files = _page(latest, own_networks)
    out.mkdir(parents=True, exist_ok=True)
    for name, content in (files | {name: text.encode() for name, text in texts.items()}).items():
        with replacing(out / name) as draft:
            draft.write_bytes(content)
    summary = map(_for_terminal, printed + own_networks)
    return "\n".join([*summary, tables.LEGEND, f"The report: {out / 'index.html'}"])
