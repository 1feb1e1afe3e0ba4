"""These tests run `asv publish`, and open its site in a browser."""

import json
import math
import re
from importlib.resources import files

import pytest

from benchmarks import paper
from conftest import ROOT, served
from foldeddbn.harness.site_pages import EDITS
from foldeddbn.report import load_results
from invented import epochs, every_state, record, sweep
from scratch import PLAIN, TOY

SCRIPTS = ROOT / "tests/node_modules"
PACKAGES = {  # This maps a part of a script's address to the folder of npm's copy.
    "code.jquery.com": "jquery/dist",
    "/flot/": "jquery.flot",
    "flot-orderbars": "flot-orderbars/js",
    "stupidtable": "stupid-table-plugin",
    "blueimp-md5": "blueimp-md5/js",
    "bootstrap@3.1.1/dist/js": "bootstrap/dist/js",
    "bootstrap@3.1.1/dist/css": "bootstrap/dist/css",
}
SERIES = "$('#main-graph').data('plot')?.getData().map(s => s.data.map(p => p[1]).filter(y => y))"


def serve_scripts(page, html):
    """Answer the site's requests for scripts from npm's copies, without checking their hashes."""
    if not SCRIPTS.exists():
        pytest.skip("needs `npm install --prefix tests`")
    front = html / "index.html"
    front.write_text(front.read_text("utf-8").replace(" integrity=", " data-integrity="), "utf-8")

    def answer(route):
        url = route.request.url
        folder = SCRIPTS / next(PACKAGES[part] for part in PACKAGES if part in url)
        name = url.rpartition("/")[2].replace("-3.3.1", "")
        path = folder / name if (folder / name).exists() else folder / name.replace(".min", "")
        route.fulfill(path=path, headers={"Access-Control-Allow-Origin": "*"})

    page.route(re.compile("^https://"), answer)


def drawn(page, count):
    page.wait_for_function(f"{SERIES}?.flat().length == {count}")
    return sorted(y for line in page.evaluate(SERIES) for y in line)


def legend(page):
    return sorted(page.locator("#main-graph .legendLabel").all_inner_texts())


def test_the_site_shows_the_paper_and_the_stored_values(project, page):
    (project.path / "benchmarks/toy.py").unlink()
    old, new = project.commit(3), project.commit(4)
    project.configure(show_commit_url="https://example.org/lab/dbn/commit/")
    project.asv("run", "-b", "just-discover")
    every_state(project.path / "results", old, new)
    project.asv("publish")
    stored = load_results(project.path / "results").query("value > 0")
    serve_scripts(page, html := project.path / "html")
    with served(html) as address:
        page.goto(address)
        page.wait_for_selector(".benchmark-text")
        names = page.locator(".benchmark-text").all_inner_texts()
        assert names[:2] == ["Figure 4, matrix product", "Tables III and IV: overall"]
        assert not any("track_" in name for name in names)
        site = page.evaluate("$.asv.main_json")
        assert site["show_commit_url"] == "https://example.org/lab/dbn/commit/"
        assert site["benchmarks"]["paper.Gemm.track_seconds"]["code"].startswith("class Gemm(")
        page.click("text=The report: Figure 4")
        speedups = page.locator("#table3 tr:has-text('Speedup') [data-column^=Overall]")
        speedups.first.wait_for()
        assert "16.00×" in speedups.all_inner_texts()
        page.click("#table3 >> text=History of Overall")
        expected = stored.query("series == 'overall' and network == 'mnist'")["value"]
        assert drawn(page, len(expected)) == pytest.approx(sorted(expected))
        page.click("#nav >> text=Report")
        page.click("text=The sweep against n")
        expected = stored.query("benchmark == 'paper.Gemm'")["value"]
        assert drawn(page, len(expected)) == pytest.approx(sorted(expected))


def history(folder, old, same, slower):
    """Record three commits. The machine is 30% slower at the second, and BP alone at the third.

    The first also has the faces, another machine has only a sweep, and no encoding has a time.
    """
    usual = epochs(mnist_cpu=10)[paper.Epoch]
    bp = {paper.Epoch: lambda series, cell: usual(series, cell) * (1.3 if series == "bp" else 1)}
    failed = {paper.Encode: lambda series, cell: None if cell["device"] == "cpu" else math.nan}
    first = epochs(mnist_cpu=10, olivetti_cpu=90) | sweep(cpu=130) | failed
    record(folder, "box", 1, first, lambda cell: {"ceiling": 1.3e11}, commit=old)
    second = epochs(mnist_cpu=13) | sweep(cpu=100)
    record(folder, "box", 2, second, lambda cell: {"ceiling": 1e11}, commit=same)
    record(folder, "box", 3, bp, lambda cell: {"ceiling": 1.3e11}, commit=slower)
    record(folder, "laptop", 3, sweep(cpu=20), commit=slower)
    (folder / "laptop/label.txt").write_text("<i>Slim</i>")


def test_the_site_lists_only_the_real_regression_and_offers_only_what_was_measured(project, page):
    commits = [project.commit(fp) for fp in (3, 4, 5)]
    project.asv("run", "-b", "just-discover")
    history(project.path / "results", *commits)
    printed = project.asv("publish").splitlines()
    assert len(printed) == 3 and "shows 3 commits. It lists 1 regression." in printed[0]
    serve_scripts(page, html := project.path / "html")
    assert (html / "regressions.xml").read_text().count("<entry>") == 1
    tile = json.loads((html / "graphs/summary/paper.Epoch.track_fp.json").read_text())
    assert [seconds for _, seconds in tile] == pytest.approx([5, 6.5, 5])
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    with served(html) as address:
        page.goto(address + "#regressions")
        page.wait_for_selector("#regressions-body tbody tr")
        (row,) = page.locator("#regressions-body tbody tr").all_inner_texts()
        assert "track_bp('mnist'" in row and commits[2][:8] in row and "1.30x" in row
        assert page.inner_text("#regressions-display .lead").endswith("It lists 1 regression.")

        page.click("#nav >> text=Benchmark list")
        page.wait_for_selector("#summarylist-body td.value")
        values = page.locator("#summarylist-body td.value").all_inner_texts()
        assert len(values) == 8 + 34 and all(values)
        changes = page.locator("#summarylist-body td.change").all_inner_texts()
        assert [text.split()[0] for text in changes if text] == ["+30.0%"]

        page.click("#nav >> text=Benchmark grid")
        assert page.locator(".benchmark-container").count() == 5
        page.click(".benchmark-container >> text=Figure 4")
        drawn(page, 4 * 17)
        assert page.evaluate("$('#main-graph').data('plot').getData()[0].data[1][0]") == 91
        assert "<i>Slim</i>; commit-last; precision-float64" in legend(page)
        assert page.evaluate("$.asv.main_json.machines.laptop.label") == "&lt;i&gt;Slim&lt;/i&gt;"

        page.goto(address + "#paper.Epoch.track_fp?machine=box")
        assert drawn(page, 4) == pytest.approx([5, 5, 6.5, 45])
        assert legend(page) == ["box; network-mnist", "box; network-olivetti"]
        page.goto(address + "#paper.Epoch.track_fp?machine=laptop")
        page.wait_for_selector("text=This selection was never measured.")
        assert not page.is_visible("#error")
        page.goto(address + "#paper.Encode.track_seconds")
        page.wait_for_selector("#summarygrid-display")
    assert not errors


def test_the_site_says_when_the_machine_changed_too_much_to_tell(project):
    old, new = project.commit(3), project.commit(4)
    project.asv("run", "-b", "just-discover")
    results = project.path / "results"
    record(results, "box", 1, epochs(mnist_cpu=10), lambda _: {"ceiling": 1.6e11}, commit=old)
    record(results, "box", 2, epochs(mnist_cpu=22), lambda _: {"ceiling": 1e11}, commit=new)
    finding = "It lists 0 regressions. For 4 timings it cannot tell, because the machine's own"
    assert finding in project.asv("publish")
    assert finding in (project.path / "html/index.html").read_text("utf-8")


def test_each_edit_finds_its_one_place_in_asv():
    for name, pattern, _ in EDITS:
        assert len(re.findall(pattern, (files("asv") / "www" / name).read_text("utf-8"))) == 1


def test_publishing_fails_when_the_only_commit_was_amended(project):
    record(project.path / "results", "box", 1, epochs(mnist_cpu=1), commit=project.first)
    project.run("git", "-c", "user.name=t", "-c", "user.email=", "commit", "--amend", "-qm", "New")
    assert f"cannot show the results of {project.first[:8]}" in project.asv("publish", expect=1)


def test_history_outlives_a_comment_and_a_shallow_clone_says_how_to_get_it(project, tmp_path):
    project.asv("run", *PLAIN)
    commented = TOY.replace("        scale =", "        # A remark.\n        scale =")
    (project.path / "benchmarks/toy.py").write_text(commented)
    project.commit(1)
    project.asv("run", *PLAIN)
    project.run("git", "add", "results")
    project.commit(5)
    project.asv("publish")
    graph = project.path / "html/graphs/summary/toy.Toy.track_fp.json"
    assert len(json.loads(graph.read_text("utf-8"))) == 2
    project.run("git", "clone", "-q", "--depth=1", project.path.as_uri(), tmp_path / "shallow")
    assert "git fetch --unshallow" in project.asv("publish", cwd=tmp_path / "shallow", expect=1)


def test_publishing_never_deletes_another_folder(project):
    (project.path / "html").mkdir()
    (project.path / "html/mine.html").touch()
    assert "would delete it" in project.asv("publish", expect=1)
    assert (project.path / "html/mine.html").exists()


def test_a_run_prints_what_it_measured_and_report_shows_its_estimates(project):
    project.shorten()
    output = project.asv("run", "--quick", "-b", "Gemm", CUDA_VISIBLE_DEVICES="-1")
    assert "n/a" not in output and output.count("GPU") == 1 and "Skipped 2 cells" in output
    assert "paper.Gemm(91 | 128, 'gpu', 'float64')" in output
    assert "128  cpu" in output and "estimates are in quick" in output
    assert "these are the estimates" in project.foldeddbn("report")
    assert ",estimate," in (project.path / "plots/figure4.csv").read_text("utf-8")


def test_reproduce_can_run_one_table_alone(project):
    project.shorten()
    project.foldeddbn("reproduce", "--offline", "--only", "table4")
    timed = load_results(project.path / "results").query("status == 'measured'")
    assert set(timed["network"]) == {"olivetti"} and set(timed["benchmark"]) == {"paper.Epoch"}
    assert (project.path / "html/report/table4.tex").exists()
    assert "--only must be one of" in project.foldeddbn("reproduce", "--only", "fig4", expect=1)
    assert project.run("git", "rev-parse", "HEAD")[:8] in project.foldeddbn("--version")
