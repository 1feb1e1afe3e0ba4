"""Test a user's own file in benchmarks/peers/, starting from the manual's example."""

import re
import sys

import pytest

from benchmarks import peers
from benchmarks.peers import contests, dropped
from fenced import blocks
from foldeddbn.measure import sampling
from foldeddbn.measure.options import Options
from foldeddbn.report import load_results
from manual.transcripts import commands, variables_and_words, wording

PAGE = "docs/peers.md"
EXAMPLE = dict(blocks(PAGE))["python"]
ONE_SIDED = EXAMPLE.replace("a[k].T @ d[k] + ", "")
RETURNING = f"""{EXAMPLE}
in_place = step

def step(weights, biases, x, rate):
    new = [w.copy() for w in weights], [b.copy() for b in biases]
    in_place(*new, x, rate)
    return new
"""
WRONG = {  # Each file's name maps to its text and to a pattern for the message about it.
    "one_sided": (
        ONE_SIDED,
        r"Step 1 of one_sided.py .* in weights\[0\], \S+ in weights\[1\], and",
    ),
    "no_bias": (EXAMPLE.replace("@ w + b", "@ w"), "is not the reference"),
    "idle": ("def step(*given): pass", r"is 1 in weights\[0\], .* 1 in biases\[3\], and 1e-10"),
    "once": (
        EXAMPLE.replace("    a = [x]", "    a = [x := vars(step).setdefault('x', x)]"),
        "Step 2 of once.py is not",
    ),
    "single": (
        RETURNING.replace("w.copy()", "w.astype('f')"),
        r"weights\[0\] as float32 \(12, 9\), not float64",
    ),
    "rounded": (EXAMPLE + "from_numpy = np.float32", "as float32"),
    "scribbler": (EXAMPLE + "    x *= 2\n", "changed x"),
    "loss": (EXAMPLE + "    return 0.5\n", r"must return None, or the pair"),
    "crash": ("def step(*given):\n    1 / 0", "crash.py, line 2: ZeroDivisionError"),
    "typo": ("def step(:", "SyntaxError.*typo.py, line 1"),
    "nameless": ("def train(): pass", "has no function step"),
}


@pytest.fixture
def contest(tmp_path, monkeypatch):
    """Return a function that runs a tiny contest between files with the given names and texts."""
    monkeypatch.setattr(dropped, "FOLDER", tmp_path)
    monkeypatch.setattr(contests, "LIBRARIES", {})
    monkeypatch.setitem(contests.OTHER_SHAPES, "narrow", ((12, 9, 3), 10, 30))
    monkeypatch.setattr(sampling, "CEILING_SIZE", 64)
    monkeypatch.setattr(contests, "settle", lambda: None)

    def run(precision, **texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.py").write_text(text)
        return contests.epoch("narrow", "cpu", precision, Options(samples=2))

    return run


def test_a_wrong_file_gets_no_time_and_is_told_what_differed(contest):
    wrong = {name: text for name, (text, _) in WRONG.items()}
    result = contest("float64", mine=EXAMPLE, returning=RETURNING, **wrong)
    assert {name: len(samples) for name, samples in result.series.items()} == dict.fromkeys(
        ("foldeddbn", "mine", "returning"), 2
    )
    for name, (_, message) in WRONG.items():
        assert re.search(message, result.failed[name]), result.failed[name]


def test_a_file_is_skipped_where_it_cannot_run(contest):
    card = EXAMPLE + "DEVICES = ['gpu']"
    result = contest("float32", mine=EXAMPLE, card=card, lacking="import no_such_library")
    assert set(result.series) == {"foldeddbn", "mine"} and not result.failed
    assert result.notes["skipped"] == {
        "card": "card.py does not list cpu in its DEVICES.",
        "lacking": "lacking.py, line 1: ModuleNotFoundError: No module named 'no_such_library'",
    }


def test_a_file_can_use_another_librarys_arrays(contest):
    pytest.importorskip("torch")
    text = EXAMPLE.replace("numpy as np", "torch as np") + "from_numpy = np.from_numpy"
    assert set(contest("float32", with_tensors=text).series) == {"foldeddbn", "with_tensors"}


def test_a_file_can_import_a_helper(contest, tmp_path, monkeypatch):
    monkeypatch.setattr(peers, "__path__", [*peers.__path__, str(tmp_path)])
    result = contest("float32", _steps=EXAMPLE, thin="from ._steps import step")
    assert set(result.series) == {"foldeddbn", "thin"}


def test_any_name_makes_a_series_of_its_own(tmp_path, monkeypatch):
    assert all((dropped.FOLDER / f"{name}.py").exists() for name in dropped.OURS)
    monkeypatch.setattr(dropped, "FOLDER", tmp_path)
    for name in ("torch.py", "my net-2.py", "_helper.py", "._mine.py", "race.py", "notes.txt"):
        (tmp_path / name).touch()
    assert list(dropped.files()) == ["my_net_2", "my_torch"]


def test_the_manuals_commands_from_the_run_to_the_removal(project):
    tiny = "Experiment((24, 9, 3), 20, 60),"
    project.rewrite("foldeddbn/data/paper.py", r"Experiment\(\(.*", tiny)
    project.rewrite("benchmarks/peers/peer.py", r"(?m)^LIBRARIES = .*", "LIBRARIES = {}")
    project.commit(2)
    project.env["FOLDEDDBN_DATA"] = str(project.path / "no-data")
    mine = project.path / "benchmarks/peers/mine.py"
    timing, comparing, _, removing = commands(PAGE)[:4]
    # A checkout of its own would have to compile the kernels again.
    sooner = ("--python=same", "--set-commit-hash=HEAD", "-a", "repeat=2")

    def run(command, *more, **options):
        variables, words = variables_and_words(command.line)
        return project.run(sys.executable, "-m", *words, *more, **variables, **options)

    def stored():
        return load_results(project.path / "results").query("status != 'skipped'")

    mine.write_text(EXAMPLE)
    run(timing, *sooner)
    timed = stored().set_index("series")
    assert timed["status"].to_dict() == {"foldeddbn": "measured", "mine": "measured"}
    ratio = timed.loc["mine", "value"] / timed.loc["foldeddbn", "value"]
    table = run(comparing)
    assert "B: mine on " in table and f" {ratio:.2f}  " in table
    assert "  mnist, cpu, float32 " in table

    mine.write_text(ONE_SIDED)
    output = run(timing, *sooner, expect=2)
    first, *_, last = wording(dict(blocks(PAGE))["text"]).split(",")  # The page has more layers.
    assert f"has no time for mine. {first}," in wording(output) and last in wording(output)
    mine.unlink()
    project.asv("run", "-b", "just-discover")
    own = stored().query("series == 'mine'")
    assert dict(zip(own["status"], own["superseded"], strict=True)) == {
        "failed": False,
        "measured": True,
    }
    run(removing, "-y")
    assert set(stored()["series"]) == {"foldeddbn"}
