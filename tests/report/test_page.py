"""The report in a browser, from its single file."""

import csv
import io
from pathlib import Path

import pytest

from conftest import ROOT
from foldeddbn.report import load_results
from foldeddbn.report.write import write_report
from invented import epochs, every_state, record

CELLS = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))"


@pytest.fixture(scope="module")
def states(tmp_path_factory):
    folder = tmp_path_factory.mktemp("states")
    every_state(folder / "results")
    write_report(folder / "results", folder / "plots", own="laptop")
    return folder


@pytest.fixture(scope="module")
def committed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("committed")
    write_report(ROOT / "results", folder / "plots")
    return folder


def visit(page, folder):
    page.goto((folder / "plots/index.html").as_uri())
    return page


def rows(page, section):
    head, *body = page.eval_on_selector_all(f"#{section} tr", CELLS)
    return [dict(zip(head, row, strict=True)) for row in body]


def test_the_page_opens_with_the_outcome_and_the_paper_and_the_readers_machine(page, states):
    opening = visit(page, states).inner_text("#opening")
    assert opening.startswith("foldeddbn repeated the paper's benchmarks on laptop")
    assert (
        "2027-01-15" in opening
        and "GPU speedup on MNIST (on big-box); that differed: GPU speedup on Olivetti" in opening
    )
    order = page.eval_on_selector_all("section", "all => all.map(section => section.id)")
    assert order[:4] == ["figure4", "table3", "table4", "claims"] and order[-1] == "method"
    sources = [row["Source"].split(",")[0] for row in rows(page, "table3")]
    assert sources[::3] == ["paper", "laptop", "laptop", "big-box"]


def test_every_time_on_the_page_is_the_stored_one(page, states):
    stored = load_results(states / "results").query("benchmark == 'paper.Epoch' and value > 0")
    compared = 0
    for section, network in (("table3", "mnist"), ("table4", "olivetti")):
        for row in rows(visit(page, states), section):
            machine, _, setup = row["Source"].partition(", ")
            own = stored[
                (stored["machine"] == machine)
                & (stored["network"] == network)
                & stored["setup"].str.startswith(setup)
                & (stored["commit"].str[:8] == row["Commit"][:8])
            ]
            for phase in ("FP", "BP", "WU", "Overall"):
                by_device = own[own["series"] == phase.lower()].set_index("device")["value"]
                if machine != "paper" and row[phase][0].isdigit():
                    expected = (
                        by_device.get(row["Platform"].lower())
                        or by_device["cpu"] / by_device["gpu"]
                    )
                    assert float(row[phase]) == pytest.approx(expected, rel=1e-3)
                    compared += 1
    assert compared == 4 * 8
    assert sum("estimate" in row["Commit"] for row in rows(page, "table3")) == 1
    assert [row["FP"] for row in rows(page, "table4")].count("failed") == 1


def test_machines_share_the_figure_and_have_ratios(page, states):
    curves = {
        (row["Machine"][:3], row["Curve"]): row for row in rows(visit(page, states), "figure4")
    }
    assert float(curves["big", "CPU, float64"]["Ratio"]) == pytest.approx(131 / 240, abs=0.005)
    assert float(curves["big", "GPU, float64"]["Best GFLOPS"]) == pytest.approx(2371, abs=1)


def test_a_copied_table_is_numbers(page, states):
    copied = visit(page, states).evaluate(
        "getSelection().selectAllChildren(document.querySelector('#table3 tbody')),"
        "getSelection().toString()"
    )
    times = [text for line in copied.splitlines() for text in line.split("\t")[2:6]]
    numbers = [float(text) for text in times if text != "not measured"]
    assert len(times) == 4 * 12 and 1234 in numbers and 6 in numbers  # the last is starred


@pytest.mark.parametrize("results", ["states", "committed"])
def test_every_table_and_figure_downloads(page, results, request):
    folder = request.getfixturevalue(results)
    for section in visit(page, folder).query_selector_all("section:has(table)"):
        names = [
            link.get_attribute("download") for link in section.query_selector_all("[download]")
        ]
        assert any(name.endswith(".csv") for name in names)
        assert sum(name.endswith(".png") for name in names) >= len(
            section.query_selector_all("img")
        )
    for name in ("figure4.csv", "figure4-column.pdf", "table3.tex", "table4.csv"):
        with page.expect_download() as download:
            page.click(f"[download='{name}']")
        assert Path(download.value.path()).read_bytes() == (folder / "plots" / name).read_bytes()
    with page.expect_download() as download:
        page.click("[download='claims.csv']")
    assert (
        len(list(csv.DictReader(io.StringIO(Path(download.value.path()).read_text("utf-8"))))) >= 8
    )


@pytest.mark.parametrize("results", ["states", "committed"])
def test_a_phone_and_a_printer_lose_nothing(page, results, request):
    page.set_viewport_size({"width": 360, "height": 740})
    visit(page, request.getfixturevalue(results))
    images = page.eval_on_selector_all("img", "all => all.map(i => [i.width, i.naturalWidth])")
    for i, (shown, natural) in enumerate(images):
        inches = natural / (250 if i else 96)  # Figure 4 is SVG, and the rest are PNG
        assert shown / inches * 8 / 72 > 10  # pixels, for the charts' 8 points
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 990})  # A4, less its margins
    edges = page.eval_on_selector_all(
        "table", "all => all.map(t => t.getBoundingClientRect().right)"
    )
    assert max(edges) <= 700


def test_a_machines_name_stays_text(page, tmp_path):
    record(tmp_path / "results", "<b>&'\"", 1, epochs(mnist_cpu=8), cpu="<i>")
    write_report(tmp_path / "results", tmp_path / "plots")
    assert rows(visit(page, tmp_path), "table3")[3]["Source"] == "<b>&'\""
    assert not page.query_selector_all("b, i")
