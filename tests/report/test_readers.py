"""Test what five readers see of `foldeddbn report` in a terminal, in a browser and in LaTeX."""

import io
import re
import shutil
import subprocess
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest

import pages
import readers
from conftest import ROOT, real
from foldeddbn.cli import app
from foldeddbn.report.write import write_report

pytestmark = pytest.mark.xdist_group("readers")
PAPER = ["claims", "figure4", "table1", "table2", "table3", "table4"]
NAMES = [reader.__name__ for reader in readers.READERS]
ON_OUR_HARDWARE = """\
AMD EPYC (Zen 5), 2 cores, OpenBLAS 0.3.30
No NVIDIA GPU was found, so there are no speedups.

Figure 4, CPU: up to 336 GFLOPS in float32 and 168 in float64

Seconds an epoch, float64       FP        BP        WU   Overall
Table III, MNIST
  The paper's CPU           7.4648    3.8836    3.3239   14.6724
  The paper's GPU           0.6126    0.4014    0.2981    1.3120
  Your CPU                   2.500     1.500     1.000     5.000
Table IV, Olivetti faces
  The paper's CPU          31.5393   21.8812   27.6103   81.0308
  The paper's GPU           4.5189    3.2842    3.1524   10.9556
  Your CPU                   15.00     9.000     6.000     30.00

On MNIST your CPU is 2.9 times as fast as the paper's Core i5-3570K, and the
paper's Tesla K20 is 3.8 times as fast as your CPU.
"""
WITH_A_GPU = """\
Intel Core i7-1260P with Tesla T4, 8 cores, OpenBLAS 0.3.30
Figure 4, CPU: up to 198 GFLOPS in float32 and 98.8 in float64
Figure 4, GPU: up to 2964 GFLOPS in float32 and 1482 in float64
Seconds an epoch, float64       FP        BP        WU   Overall
Table III, MNIST
  The paper's CPU           7.4648    3.8836    3.3239   14.6724
  The paper's GPU           0.6126    0.4014    0.2981    1.3120
  Your CPU                   2.500     1.500     1.000     5.000
  Your GPU                  0.2500    0.1500    0.1000    0.5000
  Your speedup               10.00x    10.00x    10.00x    10.00x
Table IV, Olivetti faces
  The paper's CPU          31.5393   21.8812   27.6103   81.0308
  The paper's GPU           4.5189    3.2842    3.1524   10.9556
  Your CPU                   15.00     9.000     6.000     30.00
  Your GPU                   3.000     1.800     1.200     6.000
  Your speedup                5.00x     5.00x     5.00x     5.00x
Your GPU is 10.0 times as fast as your CPU on MNIST, and 5.0 times on the
faces. The paper's claim of 7 to 11 times holds on MNIST and differs on the
faces.
"""


class Seen(NamedTuple):
    screen: str
    plots: Path


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    found = {}
    for reader in readers.READERS:
        folder = tmp_path_factory.mktemp("reader")
        results = readers.results_of(reader, folder / "results")
        with redirect_stdout(io.StringIO()) as output:
            line = ["report", "--results", str(results), "--out", str(folder / "plots")]
            app(line, standalone_mode=False)
        found[reader.__name__] = Seen(output.getvalue(), folder / "plots")
    return found


def verdicts(plots):
    return [(row["Verdict"], row["Reason"]) for row in pages.table(plots, "claims")]


def visit(page, plots):
    page.goto((plots / "index.html").as_uri())
    return page


@pytest.mark.parametrize("reader", NAMES)
def test_the_answer_fits_one_screen_and_shows_no_hash(seen, reader):
    screen, plots = seen[reader]
    *lines, last = screen.splitlines()
    assert len(lines) < 23 and max(map(len, lines)) < 80 and last.endswith("index.html")
    words = pages.text(plots).replace(pages.text(plots, "provenance"), "")
    texts = ["\n".join(lines), words, (plots / "methods.md").read_text("utf-8")]
    texts += [p.read_text("utf-8") for p in plots.glob("table*") if p.suffix != ".csv"]
    texts += re.findall("<!-- (.*?) -->", (plots / "figure4.svg").read_text("utf-8"))
    for text in texts:
        assert not pages.HASH.search(text) and not re.search(
            r"not measured|\bnan\b|None\b(?! of)", text
        )
    assert pages.parts(plots)[:6] == PAPER and len(pages.table(plots, "claims")) == 8


def test_on_our_hardware_the_projects_results_are_not_the_readers(seen):
    screen, plots = seen["on_our_hardware"]
    assert screen.startswith(ON_OUR_HARDWARE)
    assert (
        "These are your results from AMD EPYC (Zen 5), last measured on 2027-01-15."
        in pages.text(plots)
    )
    assert (
        verdicts(plots)[:6]
        == [("not tested", "no GPU here")] * 4
        + [("not tested", "needs foldeddbn replicate mnist")] * 2
    )
    assert "Of the paper's 8 claims, 6 were not tested and 2 cannot be compared." in pages.text(
        plots
    )
    assert [row["Platform"] for row in pages.table(plots, "table3")][3:] == ["CPU"]
    assert pages.parts(plots)[6:] == ["machines", "phases", "methods", "provenance"]
    assert "GPU" not in (plots / "figure4.svg").read_text("utf-8")
    theirs = [row for row in pages.table(plots, "machines") if row["Work"] == "CPU, Table III"]
    assert list(theirs[0].values())[:6] == [
        "The project's AMD EPYC (Zen 5), 2 threads", "CPU, Table III", "8.83 s", "5.00 s", "1.77×",
        "faster",
    ]  # fmt: skip
    assert [row["Whose"] for row in pages.table(plots, "provenance")] == ["yours"] + [
        "the project's"
    ] * 3
    assert [
        (row["source"], row["platform"], row["status"]) for row in pages.file(plots, "table3.csv")
    ][3:] == [
        ("amd-epyc-f26m2-2cpu", "CPU", "measured"),
        ("amd-epyc-f26m2-2cpu", "GPU", "skipped"),
        ("amd-epyc-f26m2-2cpu", "Speedup", "skipped"),
    ]


def test_on_slower_hardware_a_loss_is_a_loss_and_three_samples_have_a_range(seen):
    screen, plots = seen["on_other_hardware"]
    assert screen.startswith("Intel Core i7-1260P, 8 cores, OpenBLAS 0.3.30\n")
    assert (
        "On MNIST the paper's Core i5-3570K is 1.4 times as fast as your CPU, and the paper's "
        "Tesla K20 is 15.2 times" in " ".join(screen.split())
    )
    assert "  Your CPU                   10.00*    6.000*    4.000*    20.00*\n" in screen
    assert 'data-note="18.0–20.4"' in pages.part(plots, "table3")
    assert "spread within one run: the range of the samples" in pages.text(plots, "table3")
    assert "99%" not in pages.text(plots) + (plots / "table3.tex").read_text("utf-8")
    row = pages.file(plots, "table3.csv")[3]
    assert (row["Overall_low"], row["Overall_high"], row["noisy"]) == ("18", "20.4", "True")
    assert (
        "The project's AMD EPYC (Zen 5) with 2 threads is 2.9 times as fast as your machine."
        in pages.text(plots, "machines")
    )


def test_with_a_gpu_each_speedup_has_its_verdict(seen):
    screen, plots = seen["with_a_gpu"]
    assert screen.startswith(WITH_A_GPU)
    assert [verdict for verdict, _ in verdicts(plots)[:4]] == ["holds"] * 3 + ["differs"]
    assert verdicts(plots)[3][1] == "the GPU is less than 7 times as fast as the CPU"
    claims = pages.download(plots, "claims.csv")
    assert [(row["Measured"], row["Gap"]) for row in claims[1:4]] == [
        ("15", "50"),
        ("10", "42.8571"),
        ("5", "-28.5714"),
    ]
    assert str(claims).isascii() and claims[0]["Machine"] == "intel-core-i7-1260p-8cpu-tesla-t4"
    assert list(pages.table(plots, "table2")[-1].values())[1:] == [
        "GPU", "Tesla T4", "", "CUDA 12.4, CuPy 14.0.1", "cuBLAS 12.4"
    ]  # fmt: skip
    speedup = pages.file(plots, "table3.csv")[-1]
    assert (speedup["Overall_low"], speedup["Overall_high"]) == ("9.80198", "10.202")


def test_a_failed_cell_is_named_with_its_reason(seen):
    screen, plots = seen["with_a_failed_cell"]
    reason = "Table IV on the CPU failed. CheckError: The update"
    assert reason in " ".join(screen.split()) and reason in pages.text(plots, "warnings")
    assert pages.table(plots, "table4")[-1]["Overall (s)"] == "failed"
    assert verdicts(plots)[3] == ("not tested", "the CPU's run failed")


def test_without_results_the_projects_are_shown_and_marked(seen):
    screen, plots = seen["with_no_results"]
    assert screen.startswith("These are the project's results: AMD EPYC (Zen 5), 2 cores")
    assert "your" not in screen.lower() and "Your" not in pages.text(plots)
    assert "Run foldeddbn reproduce to see your own machine here." in pages.text(plots)
    sources = [row["Source"] for row in pages.table(plots, "table3")][3:]
    assert sources and all(source.startswith("The project's AMD EPYC (Zen ") for source in sources)
    assert '"Earlier version" means that the benchmark has changed' in pages.text(plots, "table3")


def test_the_projects_further_parts_state_their_results(seen):
    plots = seen["with_no_results"].plots
    for sentence in (
        "the error on MNIST falls from 12.96 to 5.16, and in the paper from 13.35 to 5.09",
        "foldeddbn wins 19 and ties 5, at 1.09 to 3.77 times the peer's speed",
        "the fused mode runs at 1.20 to 1.61 times the speed of library calls",
        "The paper's recipe is 10 epochs of pre-training for each layer, and then 200 epochs",
        "(SGD) at a learning rate of 0.001.",
        "in float64 with batches of 1000.",
        "analysis (PCA) with 30 codes",
        "The folded 784-1000-500-250-30 network",
        "as a 784 × 1000 restricted Boltzmann machine",
        "A time is for 2,000 rows in batches of 1000.",
        "A batch has 1000 rows.",
        "Chen et al. timed one run of 200 epochs.",
        "reaches the paper's error in 7.73 s, where the paper's recipe takes 821 s",
        "a test error of 3.36, and the unfolded one, with twice the weights, 3.08",
        "our best recipe reaches a test error of 1.96 on MNIST, after training in bfloat16",
        "with a median gap of 2.4%",
        "the speed with 2 threads is 1.83 times that with 1",
        "10 times the rows take 10.2 times as long, and 1.16 times the memory",
        "the speed with 2 ranks and a batch each is 1.90 times that of one",
        "fine-tuning holds 90 to 370 MiB",
    ):
        assert sentence in pages.text(plots)
    assert pages.table(plots, "claims")[4]["Measured"] == "12.96"
    ties = [row for row in pages.table(plots, "peers") if row["We are"] == "a tie"]
    assert [tie["Ratio"] for tie in ties] == ["1.09×", "1.33×", "1.22×", "1.35×", "1.35×"]
    assert ties[0]["Work"] == "SGD on 5,000 rows of MNIST, float32"


def test_the_readme_and_the_manual_agree_with_the_report(tmp_path):
    write_report(ROOT / "results", plots := tmp_path, recorded=True)
    readme = " ".join((ROOT / "README.md").read_text("utf-8").split())
    for pattern in (
        r"the error on MNIST falls from \S+ to \S+ and in the paper from \S+ to [\d.]+",
        r"best recipe reaches a test error of \S+ on MNIST",
        r"Of \d+ comparisons with",
        r"foldeddbn wins \d+ and ties \d+, at \S+ to \S+ times the peer's speed",
    ):
        assert re.search(pattern, readme)[0].removesuffix(" with") in pages.text(plots)
    measured = (ROOT / "docs/measured.md").read_text("utf-8")
    for row in pages.download(plots, "peers.csv"):
        if row["Machine"] == "amd-epyc-f26m2-2cpu":  # The page's table of peers is about this one.
            tie = " (a tie)" if row["We are"] == "a tie" else ""
            assert f"{float(row['Ratio']):.2f}×{tie}" in measured


def test_reconstructions_stand_beside_their_originals(seen):
    real("mnist", "test")
    assert (seen["with_no_results"].plots / "reconstructions-mnist.png").exists()


def test_a_desktop_has_the_paper_within_six_screens_and_the_rest_folded(page, seen):
    page.set_viewport_size({"width": 1280, "height": 720})
    for _, plots in seen.values():
        visit(page, plots)
        assert page.evaluate("document.querySelector('#further').offsetTop") < 6 * 720
        assert page.locator("#claims tbody tr").last.bounding_box()["y"] < 720
        assert not page.locator("#further table:visible, #further img:visible").count()
        leads = page.locator("details.part > summary span").all_inner_texts()
        assert all(lead[0].isupper() and lead.endswith(".") for lead in leads)
    page.click("#peers > summary")
    assert page.locator("#peers img").is_visible() and page.locator("#peers table").is_hidden()


def test_a_phone_and_a_printer_lose_nothing(page, seen):
    for _, plots in seen.values():
        page.emulate_media(media="screen")
        page.set_viewport_size({"width": 360, "height": 740})
        assert visit(page, plots).evaluate("document.documentElement.scrollHeight") < 14 * 740
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        images = page.eval_on_selector_all("img", "all => all.map(i => [i.width, i.naturalWidth])")
        for i, (shown, natural) in enumerate(images):
            inches = natural / (250 if i else 96)  # Figure 4 is SVG, and the rest are PNG.
            assert shown / inches * 8 / 72 > 10  # The charts' 8 points must exceed 10 pixels.
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 700, "height": 990})  # This is A4, less its margins.
        edges = "all => all.map(table => table.getBoundingClientRect().right)"
        assert max(page.eval_on_selector_all("table", edges)) <= 700


def test_a_copied_table_is_numbers_and_the_downloads_are_the_files(page, seen):
    plots = seen["on_other_hardware"].plots
    copied = visit(page, plots).evaluate(
        "getSelection().selectAllChildren(document.querySelector('#table3 tbody')),"
        "getSelection().toString()"
    )
    assert copied.splitlines()[3].split("\t")[2:6] == ["10.00", "6.000", "4.000", "20.00"]
    for name in ("figure4.csv", "figure4-column.pdf", "table1.tex", "table2.md", "table4.csv"):
        with page.expect_download() as download:
            page.click(f"[download='{name}']")
        assert Path(download.value.path()).read_bytes() == (plots / name).read_bytes()
    links = re.findall(r'(?:src|href)="(.*?)"', pages.source(plots))
    assert all(link.startswith("data:") for link in links)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_tables_fit_an_ieee_column_at_eight_points(seen, tmp_path):
    if not subprocess.run(["kpsewhich", "IEEEtran.cls"], capture_output=True).stdout:
        pytest.skip("IEEEtran is not installed")
    for _, plots in seen.values():
        tables = [path.read_text("utf-8") for path in sorted(plots.glob("table*.tex"))]
        size = r"\typeout{size \csname f@size\endcsname}\end{table}"
        body = "".join(tables).replace(r"\end{table}", size)
        document = rf"\documentclass{{IEEEtran}}\begin{{document}}Text{body}\end{{document}}"
        (tmp_path / "paper.tex").write_text(document, "utf-8")
        line = ["pdflatex", "-halt-on-error", "paper"]
        log = subprocess.check_output(line, cwd=tmp_path, text=True)
        assert log.count("size 8\n") == len(tables) >= 4 and "Overfull" not in log
    caption = "MNIST: median seconds for one epoch of fine-tuning, in float64"
    assert rf"\caption{{{caption}}}" in body and r"\label{tab:table3}" in body
