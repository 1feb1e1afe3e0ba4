"""What a run prints: the values that it measured, and each skip or problem once."""

from collections import Counter
from itertools import product
from typing import Any

from asv import runner, util
from asv.console import log
from asv_runner.statistics import get_err
from tabulate import tabulate

from .wrapping import Original, wrapping


@wrapping(runner, "format_benchmark_result")
def _measured_cells_only(whole_grid: Original, results: Any, benchmark: Any) -> tuple[str, str]:
    """asv would print every cell, and most are for other devices or opt-in."""
    name, params = benchmark["name"], benchmark["params"]
    values = results.get_result_value(name, params)
    stats = results.get_result_stats(name, params)
    rows = []
    for cell, value, own in zip(product(*params), values, stats, strict=True):
        if not util.is_nan(value):
            shown = util.human_value(value, benchmark["unit"], err=own and get_err(value, own))
            rows.append([*(text.strip("'") for text in cell), shown])
    details = tabulate(rows, benchmark["param_names"] + [""], "plain", disable_numparse=True)
    if failures := values.count(None):
        return f"{failures} failed", f"{details}\n{results.stderr.get(name) or ''}"
    return ("ok", details) if rows else ("skipped", "")


def summarise(measured: list[dict[str, Any]], samples: int) -> None:
    """`measured` is what the benchmark processes left, and `samples` the number asked for."""
    notes = [item["note"] for item in measured]
    skips = Counter(note["reason"] for note in notes if note["status"] == "skipped")
    for reason, count in skips.most_common():
        log.info(f"Skipped {count} {'cells' if count > 1 else 'cell'}. {reason}")
    problems = set()
    for item in measured:
        note = item["note"]
        problems |= {*note.get("warnings", ()), *note.get("skipped", {}).values()}
        if note["status"] == "failed":
            problems.add(f"{item['key']}: {note['reason']}")
        if samples and any(len(taken) != samples for taken in item.get("series", {}).values()):
            problems.add(f"{item['key']} ignores -a repeat, and takes its own number of samples.")
    for problem in sorted(problems):
        log.warning(problem)
