"""Puts the report together and writes its files."""

import base64
import gc
from pathlib import Path

import pandas as pd
from jinja2 import Environment
from tabulate import tabulate

from . import learning, speed, tables
from .cells import NETWORKS, Latest
from .claims import claims
from .complexity import complexity
from .drawing import MOST_MACHINES, rendered, styled
from .peers import peers
from .results import load_results


def _plain(title: str, frame: pd.DataFrame) -> str:
    shown = frame.drop(columns="Hardware")
    return f"{title}\n{tabulate(shown, 'keys', showindex=False, disable_numparse=True)}\n"


def write_report(results: Path, out: Path, machine: str | None = None) -> str:
    """Returns the tables as text for a terminal: `machine`'s, or else the newest machines'."""
    gc.disable()  # a long history is millions of small objects, which it would scan over and over
    try:
        latest = Latest(load_results(results))
    finally:
        gc.enable()
    shown = [machine] if machine in latest.machines else latest.machines[:MOST_MACHINES]
    files: dict[str, bytes] = {}
    texts, printed, images = {}, [], {}
    with styled():
        own = speed.own_networks(latest)
        sections = [
            claims(latest),
            speed.gemm(latest),
            *speed.paper_tables(latest),
            *own.values(),
            speed.phases(latest),
            speed.other_work(latest),
            learning.replication(latest),
            learning.folding(latest),
            learning.best(latest),
            *peers(latest),
            *complexity(latest),
            *speed.machines(latest),
        ]
        for name, figure in (item for section in sections for item in section.figures.items()):
            svg = rendered(figure, "svg")
            files[f"{name}.png"] = rendered(figure, "png", 300 if name == "figure4" else 150)
            images[name] = base64.b64encode(svg).decode()
            if name == "figure4":
                files |= {"figure4.svg": svg, "figure4.pdf": rendered(figure, "pdf")}
    for network, facts in NETWORKS.items():
        table, name = tables.lines(latest, network, latest.machines), facts["file"]
        frame = tables.for_reading(table)
        texts[f"{name}.csv"] = tables.as_csv(table)
        texts[f"{name}.md"] = f"{tables.as_markdown(frame)}\n{tables.LEGEND}\n"
        texts[f"{name}.tex"] = tables.as_latex(frame, f"{facts['title']}. {tables.LEGEND}")
        printed.append(
            _plain(tables.title(network), frame[frame["Source"].isin(["paper", *shown])])
        )
    for name, section in own.items():
        frame = pd.DataFrame(section.rows, columns=section.columns)
        texts[f"{name}.md"] = f"{tables.as_markdown(frame)}\n{section.text}\n"
        printed.append(_plain(section.title, frame))
    template = Path(__file__).with_name("page.html").read_text("utf-8")
    page = Environment(autoescape=True, trim_blocks=True).from_string(template)
    texts["index.html"] = page.render(
        sections=sections, images=images, machines=len(latest.machines)
    )
    out.mkdir(parents=True, exist_ok=True)
    for name, content in (files | {name: text.encode() for name, text in texts.items()}).items():
        (out / name).write_bytes(content)
    return "\n".join([*printed, tables.LEGEND, f"The report: {out / 'index.html'}"])
