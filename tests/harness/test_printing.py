"""These tests check what `asv compare`, `asv show` and a run's summary print."""

import json
import logging

from foldeddbn.harness.output import summarise
from invented import epochs, record


def test_compare_and_show_print_only_the_cells_that_have_a_value(project):
    later = project.commit(3)
    project.asv("run", "-b", "just-discover")
    results = project.path / "results"
    record(
        results, "box", 1, epochs(mnist_cpu=8, mnist_gpu=1, olivetti_cpu=9), commit=project.first
    )
    record(results, "box", 2, epochs(mnist_cpu=4, olivetti_cpu=None), commit=later)
    for path in results.glob("box/*-py.json"):  # asv needs all of its statistics, or none.
        stored = json.loads(path.read_text())
        stored["results"] = {name: row[:4] for name, row in stored["results"].items()}
        path.write_text(json.dumps(stored))
    printed = project.asv("compare", "-m", "box", project.first, later)
    rows = [line.split("|")[2:5] for line in printed.splitlines() if "track_overall" in line]
    assert [[field.strip() for field in row] for row in rows] == [
        ["8.00s", "4.00s", "0.50"],
        ["9.00s", "failed", "n/a"],
    ]
    assert "only one commit has are left out (4)" in printed
    shown = project.asv("show", later, "-b", "overall").splitlines()
    assert [line.split() for line in shown if "float64" in line or "n/a" in line] == [
        ["mnist", "cpu", "float64", "decoder", "plain", "4.00s"],
        ["olivetti", "cpu", "float64", "decoder", "plain", "failed"],
    ]


def test_skips_name_each_cell_once(caplog):
    grid = [f"a.Grid({n}, 'gpu', '{p}')" for n in (1024, 91) for p in ("float32", "float64")]
    keys = [*grid, "b.Loose(2, 'x')", "b.Loose(1, 'y')"]
    with caplog.at_level(logging.INFO):
        summarise([{"key": key, "note": {"status": "skipped", "reason": "No."}} for key in keys], 0)
    assert caplog.messages[0].splitlines() == [
        "Skipped 6 cells. No.",
        "a.Grid(91 | 1024, 'gpu', 'float32' | 'float64')",
        "b.Loose(1, 'y')",
        "b.Loose(2, 'x')",
    ]
