"""Summarise one system's results for a terminal of 80 columns and 24 lines."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import wrap

from ..data.published import TABLES
from ..records.load import NOISY
from . import machines, names, products, tables
from .conclusion import conclusion
from .latest import Latest, System
from .section import Field
from .wording import NAMES, OLDER, PHASES, counted

WIDTH = 79
HEIGHT = 23  # The shell's prompt takes the last line.


def wrapped(text: str, indent: str = "  ") -> list[str]:
    return wrap(
        text, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def describe(label: str, facts: names.Facts) -> str:
    """Describe a system, as in "AMD EPYC (Zen 5), 2 cores, OpenBLAS 0.3.30"."""
    cores, threads = int(facts.get("num_cpu", 0)), facts.get("threads")
    words = [label, counted(cores, "core") if cores else ""]
    words += [counted(threads, "thread") if threads and threads != cores else ""]
    return ", ".join(filter(None, [*words, names.library(facts)]))


def _column(field: Field) -> str:
    """Format a field, leaving the last place for a mark so that the digits line up."""
    if field.text.endswith("×"):
        return f"{field.text[:-1]:>9}x"
    text = f"{field.data:.2e}" if len(field.text) > 8 else field.text
    return f"{text:>9}{'*' if field.noisy else ' '}"


def _row(name: str, fields: Sequence[Field]) -> str:
    return (f"{name:<25}" + "".join(map(_column, fields))).rstrip()


def _heading(title: str) -> str:
    return _row(title, [Field(name) for name in PHASES.values()])


def _figure(latest: Latest, system: System) -> list[str]:
    found = []
    for device in products.MARKERS:
        own = [
            curve
            for curve in products.curves(latest)
            if (curve.system, curve.device) == (system, device)
            and curve.precision in ("float32", "float64")
        ]
        if own:
            found += wrapped(f"Figure 4, {NAMES[device]}: up to {products.best_rates(own)}")
    return found


def _own_rows(lines: list[tables.Line], with_precision: bool = False) -> list[str]:
    found = []
    for line in lines:
        whose = "Your" if line.system and line.system.own else "The project's"
        name = f"  {whose} {line.platform.replace('Speedup', 'speedup')}"
        found.append(_row(name + f", {line.precision}" * with_precision, line.fields))
    return found


def _paper_tables(latest: Latest, system: System) -> tuple[list[str], list[tables.Line]]:
    text, shown = [], []
    for network, table in TABLES.items():
        lines = tables.system_lines(
            latest, system, latest.epoch_queries(system, network, "float64")
        )
        if own := [line for line in lines if line.status != "skipped"]:
            text.append(f"Table {table.number}, {table.title}")
            for line in tables.paper_lines(network)[:2]:
                text.append(_row(f"  The paper's {line.platform}", line.fields))
            text += _own_rows(own)
            shown += own
    return [_heading("Seconds an epoch, float64"), *text] if text else [], shown


def _own_networks(latest: Latest, system: System) -> tuple[list[str], list[tables.Line]]:
    text, shown = [], []
    for benchmark in (name for name in latest.benchmarks if name.startswith("custom.")):
        lines = tables.network_lines(latest, benchmark)
        if own := [line for line in lines if line.system is system and line.status != "skipped"]:
            text += wrapped("{}. {}".format(*tables.network_title(latest, benchmark)))
            text += _own_rows(own, with_precision=True)
            shown += own
    return [_heading("Seconds an epoch"), *text] if text else [], shown


def _key(lines: list[tables.Line]) -> list[str]:
    """Explain the marks in the tables, and list the remarks on their values."""
    notes = []
    if any(field.noisy for line in lines for field in line.fields):
        notes.append(f"* The spread within the run reaches past {NOISY:.0%}.")
    if remarks := [name for name in tables.remarks(lines) if name != OLDER]:
        notes.append(f"Remarks: {', '.join(remarks)}.")
    if (commits := len({line.commit for line in lines})) > 1:
        notes.append(f"These rows come from {commits} different commits.")
    return wrapped(" ".join(notes))


def summary(latest: Latest, page: Path, networks: bool = False) -> str:
    """Return the first system's summary, which ends with the path of the `page`.

    With `networks`, the user's own networks take the place of the paper's figure and tables.
    Warnings come first, so that only they can scroll out of sight.
    """
    system = latest.systems[0]
    rows, shown = _paper_tables(latest, system)
    figure = _figure(latest, system)
    answer = wrapped(conclusion(latest, system), "")
    if networks or not (rows or figure):
        rows, shown = _own_networks(latest, system)
        figure = answer = []
    head = wrapped(describe(system.label, system.facts))
    if not system.own:
        head = wrapped(f"These are the project's results: {describe(system.label, system.facts)}")
    if missing := machines.why_no_gpu(latest, system):
        head += wrapped(missing.sentence)
    warnings = [f"Warning: {text}" for text in machines.warnings(latest, system)]
    above = [line for text in warnings for line in wrapped(text)]
    blocks = [block for block in (head, figure, rows + _key(shown), answer) if block]
    last = f"Report: {page}"
    lines = [line for block in blocks for line in (*block, "")]
    if len(above) + bool(above) + len(lines) >= HEIGHT:
        lines = [line for line in lines if line]
    if above and len(above) + len(lines) >= HEIGHT:
        last = f"See the {counted(len(warnings), 'warning')} above. {last}"
    elif above and "" in lines:
        above.append("")
    return "\n".join([*above, *lines, last])
