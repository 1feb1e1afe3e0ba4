"""These tests follow a known time through asv to the stored result, the CSV files and the page.

MNIST is here 60 rows of a 24-9-3 network, and the faces are 120 rows of it. For each row FP takes
972 operations, BP 540, and WU 486 with the paper's update. `known_time` has the rates.
"""

import pytest

import pages
from foldeddbn.backends.cpu import features
from foldeddbn.report import load_results
from scratch import Project

pytestmark = [
    pytest.mark.skipif(not features.WIDE_FMA, reason="the peak needs AVX2"),
    pytest.mark.xdist_group("clock_to_page"),
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("known"), one_setup=True)
    project.with_known_time()
    project.rewrite("benchmarks/__init__.py", r'\("cpu", "gpu"\)', '("cpu",)')
    project.commit(0)
    project.asv("run")
    project.asv("run", "-b", r"EpochContest.*mnist.*cpu.*float64", FOLDEDDBN_FULL="1")
    project.foldeddbn("report")
    return project


@pytest.fixture
def plots(project):
    return project.path / "plots"


def test_every_default_cell_is_stored_with_its_exact_value(project):
    frame = load_results(project.path / "results").query("benchmark.str.startswith('paper')")
    assert set(frame["status"]) == {"measured"} and len(frame) == 45
    phases = {"fp": 972, "bp": 540, "wu": 486, "overall": 1998}
    for row in frame.itertuples():
        rows = 120 if row.network == "olivetti" else 60
        factor = 1 if row.precision == "float64" else 2
        operations, gflops, engine = {
            "paper.Gemm": (2 * row.n**3, 4, "plain"),
            "paper.FusedGemm": (2 * row.n**3, 6, "fused"),
            "paper.Epoch": (
                rows * phases.get(row.series, 0),
                6 if row.launch == "fused" else 2,
                row.launch,
            ),
            "paper.Rbm": (60 * 2160, 2, "plain"),
            "paper.DefaultRecipe": (
                60 * (phases | {"wu": 972, "overall": 2484}).get(row.series, 0),
                6,
                "fused",
            ),
            "paper.Encode": (60 * 486, 6, "fused"),
        }.get(row.benchmark, (0, 0, "fused"))
        assert row.launched == engine, row.cell
        if row.benchmark == "paper.Memory":
            assert row.value == 64 * 2**20
        elif row.benchmark == "paper.Relative":
            assert row.value == pytest.approx(500 * phases[row.series] / 12 / (2 * 768**3))
        else:
            assert row.value == pytest.approx(operations / (factor * gflops * 1e9), rel=1e-6, abs=0)
            assert row.gflops == pytest.approx(factor * gflops) and not row.noisy
        if row.benchmark not in ("paper.Gemm", "paper.Encode", "paper.Memory", "paper.Relative"):
            assert row.peak_share == pytest.approx(gflops / 8), row.cell
        if row.benchmark in ("paper.Epoch", "paper.Rbm"):
            assert row.ceiling_share == pytest.approx(gflops / 4)


def test_each_cell_has_the_moment_of_its_own_measurement(project):
    epochs = load_results(project.path / "results").query("benchmark == 'paper.Epoch'")
    assert epochs["measured_at"].nunique() == epochs["cell"].nunique() == 6


def test_figure_4(plots):
    points = {
        (p["precision"], p["n"]): (p["gflops"], p["seconds"])
        for p in pages.file(plots, "figure4.csv")
    }
    assert points == {
        ("float32", "64"): ("8", "6.5536e-05"),
        ("float32", "128"): ("8", "0.000524288"),
        ("float64", "64"): ("4", "0.000131072"),
        ("float64", "128"): ("4", "0.00104858"),
    }
    assert "Your CPU reaches 8.00 GFLOPS in float32 and 4.00 in float64." in pages.text(plots)
    assert [row["Best (GFLOPS)"] for row in pages.table(plots, "figure4")] == ["8.00", "4.00"]


@pytest.mark.parametrize(
    ("name", "stored", "shown"),
    [
        ("table3", "2.916e-05 1.62e-05 1.458e-05 5.994e-05", "0.00002916 0.00005994"),
        ("table4", "5.832e-05 3.24e-05 2.916e-05 0.00011988", "0.00005832 0.0001199"),
        ("table3-float32", "1.458e-05 8.1e-06 7.29e-06 2.997e-05", "0.00001458 0.00002997"),
    ],
)
def test_the_tables(plots, name, stored, shown):
    row = pages.file(plots, f"{name}.csv")[-3]
    assert " ".join(row[phase] for phase in ("FP", "BP", "WU", "Overall")) == stored
    assert (row["platform"], row["launch"], row["samples"]) == ("CPU", "plain", "7")
    row = pages.table(plots, name)[-1]
    assert f"{row['FP (s)']} {row['Overall (s)']}" == shown
    for kind in ("md", "tex"):
        assert shown.split()[1] in (plots / f"{name}.{kind}").read_text("utf-8")


def test_the_settings_are_those_that_ran(plots):
    settings = {row.pop("Setting"): list(row.values()) for row in pages.table(plots, "table1")}
    assert settings == {
        "Training images": ["60", "120"],
        "Image size": ["24 pixels"] * 2,
        "Image type": ["noise in [0, 1]"] * 2,
        "Layers": ["24-9-3"] * 2,
        "Learning rate": ["0.001"] * 2,
        "Batch size": ["20"] * 2,
        "Epochs timed": ["7"] * 2,
    }
    assert "Some of these settings are not the paper's." in pages.text(plots, "table1")
    methods = (plots / "methods.md").read_text("utf-8")
    assert (
        "7 whole epochs of fine-tuning a 24-9-3 network in float64, on 120 images of noise"
        in methods
    )
    assert "for n = 64 to 128 in float32 and float64" in methods


def test_the_rates_and_shares(plots):
    assert "spends 49% of an epoch in FP, 27% in BP and 24% in WU" in pages.text(plots, "phases")
    columns = ("FP (GFLOPS)", "Overall (GFLOPS)", "Share of peak", "Peak (GFLOPS)", "GEMM (GFLOPS)")
    found = {row["Setting"]: [row[c] for c in columns] for row in pages.table(plots, "phases")[4:]}
    assert found["MNIST, CPU, float64, the paper's update"] == [
        "2.00",
        "2.00",
        "25%",
        "8.00",
        "4.00",
    ]
    fused = found["MNIST, CPU, float32, the paper's update, fused"]
    assert fused == ["12.0", "12.0", "75%", "16.0", "8.00"]
    other = {(row["Work"], row["Setting"]): row for row in pages.table(plots, "other-work")}
    assert other["An epoch of pre-training", "CPU, float64"]["Time (s)"] == "0.00006480"
    assert other["A hundred steps of Adam", "CPU"]["Rate (GFLOPS)"] == "12.0"
    assert (
        "32.4 µs for an epoch of pre-training, 12.4 µs for a hundred steps of Adam and 2.43 µs"
        in pages.text(plots)
    )
    assert {row["Memory (MiB)"] for row in pages.table(plots, "memory")} == {"64.00"}


def test_the_fused_engine(plots):
    columns = ("Library's time", "Fused time", "Ratio", "Share of peak")
    found = {row["Work"]: [row[c] for c in columns] for row in pages.table(plots, "fused")}
    assert found["Epoch, MNIST, float64"] == ["59.9 µs", "20.0 µs", "3.00×", "75%"]
    assert found["Product, n = 128, float64"] == ["1.05 ms", "699 µs", "1.50×", "75%"]
    assert "runs at 3.00 times the speed of library calls" in pages.text(plots, "fused")
    row = pages.download(plots, "fused.csv")[1]
    assert [row[c] for c in columns] == ["5.994e-05", "1.998e-05", "3", "75"]


def test_a_contest_that_we_lose_is_shown_as_a_loss(project, plots):
    stored = load_results(project.path / "results").query("benchmark == 'rivals.EpochContest'")
    rates = stored.set_index("series")["gflops"].dropna().to_dict()
    assert rates == pytest.approx({"foldeddbn": 6, "numpy": 3, "torch": 18, "jax": 4})
    (row,) = pages.table(plots, "peers")
    assert row["Work"] == "SGD on 60 rows of MNIST, float64" and row["Our share of peak"] == "75%"
    assert (row["Peer"], row["Ratio"], row["We are"]) == ("PyTorch version 1.0", "0.33×", "slower")
    assert "foldeddbn loses 1, at 0.33 times the peer's speed" in pages.text(plots, "peers")
    assert pages.download(plots, "peers.csv")[0]["Ratio"] == "0.333333"
    (times,) = pages.table(plots, "peer-times")
    assert [times[name] for name in ("foldeddbn", "PyTorch", "JAX")] == [
        "24.8 µs",
        "8.28 µs",
        "37.3 µs",
    ]
