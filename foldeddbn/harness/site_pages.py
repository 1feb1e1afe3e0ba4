"""This module edits asv's pages, so that they link to the report and put the paper first."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pandas as pd

from ..report.names import names

FIRST = ("paper.Gemm.", "paper.Epoch.track_overall", "paper.Epoch.", "paper.", "custom.")
SWEEP = "paper.Gemm.track_seconds"
BANNER = (
    '<p class="lead" style="margin: 1em"><a href="report/index.html">The report: Figure 4, '
    "Tables III and IV, and the paper's claims</a><br><small>Below is each benchmark's history. A "
    "tile stays blank until one machine has measured it at two commits.</small></p>"
)
SUMMARY = "{summary}"  # `adapt` replaces this with its count of the regressions.
READABLE_LEGEND = """
    var system = $.asv.main_json.names[perm.machine + '/' + perm.setup];
    delete labels.machine;
    delete labels.setup;
    labels[system] = different[system] = '';
"""
NOTHING_TO_DRAW = "$('#main-graph').text('This selection was never measured.')"
EDITS = (  # Each edit is a file of asv's front end, a pattern in it, and its replacement.
    (
        "index.html",
        r'<li id="nav-li-regressions">.*?</li>',
        r'\g<0><li><a href="report/index.html">Report</a></li>',
    ),
    ("index.html", r'<div id="summarygrid-display".*?>', rf"\g<0>{BANNER}"),
    ("index.html", r'<div id="regressions-display".*?>', rf'\g<0><p class="lead">{SUMMARY}</p>'),
    # A tile opens the view that its benchmark names.
    ("summarygrid.js", r"""href="#' \+ bm\.name \+""", r"\g<0> (bm.view || '') +"),
    # The side bar keeps the paper first.
    ("graphdisplay.js", r"benchmark_keys\.sort\(\);", ""),
    # A legend names a machine as the report does.
    ("graphdisplay.js", r"var labels = obj_copy\(perm\);", rf"\g<0>{READABLE_LEGEND}"),
    # A link to a benchmark that the site has left out opens the front page.
    (
        "graphdisplay.js",
        r"var benchmark = params\['benchmark'\];",
        r"\g<0> if (!$.asv.main_json.benchmarks[benchmark]) return location.replace('#');",
    ),
    # A line with no point stays out of the legend, and an empty selection is not an error.
    ("graphdisplay.js", r"orig_graphs\.push\(", r"if (series.some(p => p[1] !== null)) \g<0>"),
    ("graphdisplay.js", r"no_data\(\);", ""),
    (
        "graphdisplay.js",
        r"var markings = \[\];",
        rf"if (!graphs.length) return {NOTHING_TO_DRAW}; \g<0>",
    ),
)


def _lead_with_the_paper(site: dict[str, Any]) -> None:
    """Put the paper's benchmarks first, and make Figure 4's tile open the sweep against n."""

    def place(name: str) -> tuple[int, str]:
        starts = (i for i, start in enumerate(FIRST) if name.startswith(start))
        return next(starts, len(FIRST)), name

    site["benchmarks"] = {n: site["benchmarks"][n] for n in sorted(site["benchmarks"], key=place)}
    if sweep := site["benchmarks"].get(SWEEP):
        axes = zip(sweep["param_names"], sweep["params"], strict=True)
        view = {"x-axis": "n", "y-axis-scale": "log"} | {f"p-{name}": axis for name, axis in axes}
        sweep["view"] = "?" + urlencode(view, doseq=True)


def adapt(html: Path, site: dict[str, Any], frame: pd.DataFrame, summary: str) -> None:
    """Edit the site in the folder `html`. `site` is asv's index.json, and `frame` its results.

    The `summary` goes at the top of the page of regressions.
    """
    _lead_with_the_paper(site)
    systems = frame["machine"] + "/" + frame["setup"]
    one_line_each = frame.assign(own=True)  # A line joins the project's results and the user's.
    site["names"] = dict(zip(systems, names(one_line_each), strict=True))
    (html / "index.json").write_text(json.dumps(site))
    for name, pattern, replacement in EDITS:
        text = (html / name).read_text("utf-8")
        edited = re.sub(pattern, replacement.replace(SUMMARY, summary), text)
        (html / name).write_text(edited, "utf-8")
