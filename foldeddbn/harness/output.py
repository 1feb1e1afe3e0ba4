"""This module makes asv print only the cells that have a value, and each problem only once."""

import io
import textwrap
from collections import defaultdict
from contextlib import redirect_stdout
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from asv import runner, util
from asv.commands.compare import Compare
from asv.commands.show import Show
from asv.console import log
from asv_runner.console import color_print
from asv_runner.statistics import get_err
from tabulate import tabulate

from . import machine
from .wrapping import Original, wrapping


def _amount(value: float | None, unit: str, error: float | None = None) -> str:
    # asv would print every digit of a value in any other unit.
    if value is not None and unit not in ("seconds", "bytes"):
        value = float(f"{value:.4g}")
    return str(util.human_value(value, unit, err=error))


def _table(results: Any, benchmark: Any, details: bool = False) -> str:
    """Tabulate the cells that have a value. Most others are opt-in or are for another device."""
    name, unit = benchmark["name"], benchmark["unit"]
    params = results.get_result_params(name)
    columns = (results.get_result_value, results.get_result_stats, results.get_result_samples)
    rows = []
    for cell, value, stats, samples in zip(
        product(*params), *(column(name, params) for column in columns), strict=True
    ):
        if util.is_nan(value):
            continue
        row = [text.strip("'") for text in cell]
        row.append(_amount(value, unit, get_err(value, stats) if stats else None))
        if details and stats:
            row.append(" to ".join(_amount(stats[end], unit) for end in ("ci_99_a", "ci_99_b")))
            row.append(" ".join(_amount(sample, unit) for sample in samples or ()))
        rows.append(row)
    headers = [*benchmark["param_names"], "median"]
    if details:
        headers += ["99% interval", "samples"]
    return tabulate(rows, headers, "plain", disable_numparse=True) if rows else ""


@wrapping(runner, "format_benchmark_result")
def _print_what_was_measured(whole_grid: Original, results: Any, benchmark: Any) -> tuple[str, str]:
    name = benchmark["name"]
    table = _table(results, benchmark)
    if failures := results.get_result_value(name, benchmark["params"]).count(None):
        return f"{failures} failed", f"{table}\n{results.stderr.get(name) or ''}"
    return "ok" if table else "skipped", table


@wrapping(Show, "_print_benchmark")
def _show_what_was_measured(
    whole_grid: Original, name: str, results: Any, benchmark: Any, show_details: bool = False
) -> None:
    if table := _table(results, benchmark, show_details):
        color_print(f"{benchmark['name']} [{name}/{results.env_name}]", "green")
        print(textwrap.indent(table, "  "))
        if started := results.started_at.get(benchmark["name"]):
            print(f"  started: {util.js_timestamp_to_datetime(started):%Y-%m-%d %H:%M:%S}")
        print()


def _print_rows_with_a_ratio(table: str) -> None:
    """Print asv's comparison. A row without a ratio is left out, unless it names a failure."""
    one_sided = 0
    for line in table.splitlines():
        fields = [field.strip() for field in line.split("|")]
        if "n/a" not in fields or "failed" in fields:
            print(line)
        elif fields.count("n/a") < 3:
            one_sided += 1
    if one_sided:
        print(f"\nValues that only one commit has are left out ({one_sided}). `asv show` has them.")


@wrapping(Compare, "run")
def _compare_on_this_machine(run: Original, conf: Any, **arguments: Any) -> None:
    here = machine.describe()["machine"]
    if not arguments.get("machine") and Path(conf.results_dir, here).is_dir():
        arguments["machine"] = here
    try:
        with redirect_stdout(printed := io.StringIO()):
            run(conf, **arguments)
    finally:  # The captured text also holds asv's warnings.
        _print_rows_with_a_ratio(printed.getvalue())
    print("To allow for the noise between two runs, use `foldeddbn compare`.")


def _cell_names(keys: list[str]) -> list[str]:
    """Name the cells. Those that fill a grid share a line, such as paper.Gemm(64 | 91, 'gpu')."""
    by_benchmark = defaultdict(list)
    for key in keys:
        name, _, values = key.removesuffix(")").partition("(")
        by_benchmark[name].append(values.split(", "))
    lines = []
    for name, cells in sorted(by_benchmark.items()):
        axes = [sorted(set(values), key=_in_order) for values in zip(*cells, strict=True)]
        grids = [axes]
        if prod(map(len, axes)) > len(cells):
            cells.sort(key=lambda cell: list(map(_in_order, cell)))
            grids = [[[value] for value in cell] for cell in cells]
        lines += [f"{name}({', '.join(map(' | '.join, grid))})" for grid in grids]
    return lines


def _in_order(value: str) -> str:
    return value.zfill(9) if value.isdecimal() else value


def summarise(measured: list[dict[str, Any]], samples: int) -> None:
    """Log the skipped cells by their reason, and then each warning and failure once.

    `measured` holds the files that the benchmarks' processes left, and `samples` is the number that
    `-a repeat` asked for, or 0.
    """
    skips = defaultdict(list)
    for item in measured:
        if item["note"]["status"] == "skipped":
            skips[item["note"]["reason"]].append(item["key"])
    for reason, keys in sorted(skips.items()):
        count = "1 cell" if len(keys) == 1 else f"{len(keys)} cells"
        log.info("\n".join([f"Skipped {count}. {reason}", *_cell_names(keys)]))
    problems = set()
    for item in measured:
        note = item["note"]
        problems |= {*note.get("warnings", ()), *note.get("skipped", {}).values()}
        if note["status"] == "failed":
            problems.add(f"{item['key']}: {note['reason']}")
        for series, reason in note.get("failed", {}).items():
            problems.add(f"{item['key']} has no time for {series}. {reason}")
        if samples and any(len(taken) != samples for taken in item.get("series", {}).values()):
            problems.add(f"{item['key']} ignores -a repeat, and takes its own number of samples.")
    for problem in sorted(problems):
        log.warning(problem)
