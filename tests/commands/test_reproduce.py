"""These tests run `reproduce` in a fresh clone whose recorded results are from this hardware."""

import pytest

import pages
from foldeddbn.backends.cpu import features
from foldeddbn.host import cards, hardware
from foldeddbn.records import folders, labels
from foldeddbn.report import load_results
from invented import epochs, record, sweep

pytestmark = pytest.mark.skipif(
    not features.WIDE_FMA or bool(cards.gpus()), reason="needs AVX2, and no GPU"
)
ENDING = """\
Figure 4, CPU: up to 8.00 GFLOPS in float32 and 4.00 in float64

Seconds an epoch, float64       FP        BP        WU   Overall
Table III, MNIST
  The paper's CPU           7.4648    3.8836    3.3239   14.6724
  The paper's GPU           0.6126    0.4014    0.2981    1.3120
  Your CPU                2.92e-05  1.62e-05  1.46e-05  5.99e-05
"""


@pytest.fixture
def clone(project, monkeypatch):
    project.with_known_time()
    here = hardware.describe() | {"ram": "1GB"}
    ours = record(
        project.path / "results",
        here["machine"],
        1,
        epochs(mnist_cpu=8) | sweep(cpu=9),
        hardware=here,
    )
    (project.path / "foldeddbn/records/recorded.txt").write_text(f"{here['machine']}/{ours.name}")
    monkeypatch.setattr(folders, "RECORDED", [f"{here['machine']}/{ours.name}"])
    project.run("git", "add", "results")
    project.commit(1)
    return project


def modified(project):
    return project.run("git", "status", "--porcelain", "--untracked-files=no")


def test_a_first_run_measures_the_paper_and_ends_with_the_answer(clone):
    output = clone.foldeddbn(
        "reproduce", "--offline", "--label", "My desk", OPENBLAS_CORETYPE="Nehalem"
    )
    lines = output.splitlines()
    assert lines[0].startswith("My desk, ") and lines[1].startswith("No NVIDIA GPU was found")
    assert lines[2].startswith("Plan: Table III, Table IV and Figure 4, in about ")
    steps = [line.partition(",")[0] for line in lines if line.startswith("[")]
    assert steps == [
        "[1/3] Table III on the CPU",
        "[2/3] Table IV on the CPU",
        "[3/3] Figure 4 on the CPU",
    ]
    assert output.index("Warning: OpenBLAS runs its Nehalem kernel") < output.index("[1/3]")
    first = "FP 29.2 µs, BP 16.2 µs, WU 14.6 µs, Overall 59.9 µs"
    assert output.index("[1/3]") < output.index(first) < output.index("[2/3]")
    assert "float64: up to 4.00 GFLOPS" in output
    screen = lines[-23:]
    assert all(line in screen for line in ENDING.splitlines() if line), output
    assert any(line.startswith("My desk, ") for line in screen) and max(map(len, screen)) < 80
    assert lines[-1].endswith("index.html") and not pages.HASH.search("\n".join(screen))
    assert "project's" not in output and not modified(clone)

    frame = load_results(clone.path / "results")
    assert set(frame.query("own and value > 0")["part"]) == {"figure4", "table3", "table4"}
    default = labels.default(hardware.describe(), frame["core"].dropna().iloc[0])
    assert set(zip(frame["own"], frame["label"], strict=True)) == {
        (True, "My desk"),
        (False, default),
    }
    plots = clone.path / "plots"
    assert [row["Source"] for row in pages.table(plots, "table3")][3:] == ["My desk"]
    assert f"The project's {default}" in pages.text(plots, "machines")
    on_site = clone.path / "html/report"
    assert (on_site / "table3.csv").read_bytes() == (plots / "table3.csv").read_bytes()
    assert b'href="../index.html"' in (on_site / "index.html").read_bytes()
    assert b'href="../index.html"' not in (plots / "index.html").read_bytes()
    clone.foldeddbn("report")
    assert "My desk" in pages.text(plots) and not modified(clone)


def test_a_failed_cell_is_named_as_it_lands_and_on_the_last_screen(clone):
    clone.rewrite(
        "foldeddbn/measure/epochs.py",
        "    backend = open_backend.device, precision, launch.\n    cell",
        '    assert network == "olivetti", "It was planted."\n\\g<0>',
    )
    output = clone.foldeddbn("reproduce", "--offline", "--only=table3", "--only=table4", expect=1)
    assert output.index("Failed. AssertionError: It was planted.") < output.index("[2/2]")
    assert "  Your CPU                  failed    failed    failed    failed" in output
    assert "Warning: The code has uncommitted changes" in output and "benchmarks failed" in output
    plots = clone.path / "plots"
    assert "It was planted." in pages.text(plots, "warnings")
    assert not list(plots.glob("figure4*")) and "figure4" not in pages.parts(plots)


def test_a_users_network_leaves_the_tracked_list_of_benchmarks_alone(clone):
    output = clone.foldeddbn("reproduce", "--layers", "24,9,3", "--batch-size", "5000")
    assert "Your network: 24-9-3. An epoch is 10,000 rows in batches of 5000." in output
    assert "  Your CPU, float64       0.004860  0.002700  0.002430  0.009990" in output
    assert not modified(clone) and "custom.Net_24_9_3" in clone.asv("show", "HEAD")
