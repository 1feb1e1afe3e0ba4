"""Nothing clean is lost or hidden, whatever is run, merged or cut short. The times are invented."""

import json
import os
import random
import shutil
from contextlib import suppress

import pytest

import pages
from conftest import FIXTURES, ROOT
from foldeddbn.records import index, keeping
from foldeddbn.records.asv_json import write_json
from foldeddbn.records.merge import merge
from foldeddbn.records.result import Entry, Result, Series
from foldeddbn.report import figure4, load_results
from foldeddbn.report.latest import Latest
from foldeddbn.report.products import curves
from foldeddbn.report.write import write_report

NAME = "paper.Gemm.track_seconds"
SIZES = (64, 128, 256)
NOTES = {
    "clean": {"status": "measured"},
    "disturbed": {"status": "measured", "taken": 7, "disturbed": 7},
    "dirty": {"status": "measured", "dirty": True, "data": "stand-in"},
    "failed": {"status": "failed", "reason": "It was planted."},
    "skipped": {"status": "skipped", "reason": "It is too large."},
}
SECONDS = {"clean": 1.0, "disturbed": 2.0, "dirty": 3.0, "failed": None, "skipped": float("nan")}


def run(folder, commit, kind="clean", sizes=SIZES, version="1", more_axes=False):
    """Store a sweep as the plugin does. A time's whole seconds tell its kind."""
    axes = {"n": list(map(repr, SIZES)), "device": ["'cpu'"], "precision": ["'float64'"]}
    axes = {"layout": ["'rows'"]} | axes if more_axes else axes
    about = {"params": list(axes.values()), "version": version}
    described = {"machine": "box", "cpu": "Some CPU"}
    write_json(folder / "box/machine.json", described, 1)
    definition = about | {"param_names": list(axes), "unit": "seconds", "tiers": "ddd"}
    index.write(folder, index.read_if_any(folder) | {NAME: definition})
    header = {"commit_hash": str(commit) * 40, "date": commit, "env_name": "py"}
    header |= {"params": described, "result_columns": ["result", "params", "version"]}
    seconds = SECONDS[kind] and SECONDS[kind] + commit / 100
    entries = {
        tuple(repr(n) if axis == "n" else axes[axis][0] for axis in axes): Entry(
            {"result": seconds}, NOTES[kind]
        )
        for n in sizes
    }
    path = folder / f"box/{str(commit) * 8}-py.json"
    stored = Result.read(path) if path.exists() else Result(header)
    new = Result(header, {NAME: Series(NAME, about, entries)})
    keeping.add(stored, new, index.read(folder), newer=True)
    stored.write(path)
    return path


def clean_cells(folder):
    """Return the cells that have clean values, and check that no value has changed its kind."""
    frame = load_results(folder).query("value > 0")
    for row in frame.itertuples():
        assert row.notes | {"facts": 0} == NOTES[list(SECONDS)[int(row.value) - 1]] | {"facts": 0}
    clean = frame.query("value < 2")
    return {(int(r.commit[0]), r.version, len(r.params), r.n) for r in clean.itertuples()}


def drawn(folder):
    (curve,) = curves(Latest(load_results(folder)))
    return [(int(row.n), row.value) for row in curve.rows]


class Killed(BaseException):
    pass


def cut_short(monkeypatch, renames, work, *args, **options):
    """Do the work, but stop it for good after it has renamed this many files."""
    replace, left = os.replace, iter(range(renames))

    def limited(*paths):
        if next(left, None) is None:
            raise Killed
        replace(*paths)

    with monkeypatch.context() as patch, suppress(Killed):
        patch.setattr(os, "replace", limited)
        work(*args, **options)
        return False
    return True


@pytest.mark.parametrize("seed", range(12))
def test_random_runs_merges_and_interruptions(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    folders = [tmp_path / "home", tmp_path / "away"]
    known = {}
    for folder in folders:
        run(folder, 1, "dirty")
        known[folder] = set()
    for _ in range(16):
        here, there = rng.sample(folders, 2)
        renames = rng.choice([0, 1, 2, 3, 99, 99, 99, 99])
        if rng.random() < 0.25:
            if cut_short(monkeypatch, renames, merge, there, here):
                assert clean_cells(here) >= known[here]
                merge(there, here)
            known[here] |= known[there]
        else:
            commit, kind = rng.randint(1, 3), rng.choice(["clean", "clean", *NOTES])
            sizes = rng.choice([SIZES, SIZES, SIZES[:1], SIZES[1:]])
            version, more = rng.choice("1112"), rng.random() < 0.15
            killed = cut_short(monkeypatch, renames, run, here, commit, kind, sizes, version, more)
            if kind == "clean" and not killed:
                known[here] |= {(commit, version, 3 + more, n) for n in sizes}
        assert clean_cells(here) == known[here]
        sweeps = {cell[:3] for cell in known[here]}
        if whole := [s for s in sweeps if all((*s, n) in known[here] for n in SIZES)]:
            points = drawn(here)
            assert (
                all(seconds < 2 for _, seconds in points) and len(set(dict(points).values())) == 1
            )
            skips = load_results(here)["reason"].eq("It is too large.").any()
            assert skips or (
                tuple(dict(points)) == SIZES
                and round(100 * points[0][1]) - 100 in [s[0] for s in whole]
            )


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [("clean", SIZES[:1]), ("disturbed", SIZES), ("dirty", SIZES), ("failed", SIZES[:1])],
)
def test_a_partial_or_flawed_sweep_displaces_no_whole_clean_one(kind, sizes, tmp_path):
    run(tmp_path, 1)
    run(tmp_path, 2, kind, sizes)
    (axes,) = figure4(load_results(tmp_path)).axes
    assert list(axes.lines[0].get_xdata()) == list(SIZES) and drawn(tmp_path)[0] == (64, 1.01)
    run(tmp_path, 3)
    assert drawn(tmp_path)[0] == (64, 1.03)


def test_a_size_that_was_skipped_leaves_a_sweep_whole(tmp_path):
    run(tmp_path, 1)
    run(tmp_path, 2, sizes=SIZES[:2])
    run(tmp_path, 2, "skipped", SIZES[2:])
    assert drawn(tmp_path) == [(64, 1.02), (128, 1.02)]


def test_without_a_whole_clean_sweep_a_whole_one_is_shown_and_marked(tmp_path):
    run(tmp_path, 1, "disturbed")
    run(tmp_path, 2, sizes=SIZES[:1])
    (axes,) = figure4(load_results(tmp_path)).axes
    assert {line.get_label(): len(line.get_xdata()) for line in axes.lines} == {
        "box: CPU, float64": 3,
        "disturbed by other work": 3,
    }


def test_a_raised_version_that_fails_erases_nothing_and_can_be_taken_back(tmp_path):
    path = run(tmp_path, 1)
    run(tmp_path, 1, "failed", SIZES[:1], version="2")
    frame = load_results(tmp_path).query("status != 'skipped'")
    found = frame.groupby(["version", "status", "superseded"]).size().to_dict()
    assert found == {("1", "measured", True): 3, ("2", "failed", False): 1}
    assert Result.read(path).series[NAME].about["version"] == "1"  # It is what asv's tools see.
    run(tmp_path, 1, "skipped", SIZES[:1])
    assert not load_results(tmp_path).query("value > 0")["superseded"].any()


def test_an_added_axis_keeps_the_old_values_under_their_own_axes(tmp_path):
    run(tmp_path, 1)
    run(tmp_path, 1, more_axes=True)
    frame = load_results(tmp_path).query("n == 64").set_index("superseded")
    assert frame.loc[True, "params"] == {"n": 64, "device": "cpu", "precision": "float64"}
    assert frame.loc[False, "layout"] == "rows"


@pytest.mark.parametrize("left", ["no sidecar", "an older sidecar"])
def test_a_value_without_its_sidecar_is_marked_and_yields_to_the_true_one(left, tmp_path):
    home, away = tmp_path / "home", tmp_path / "away"
    sidecar = run(home, 1, sizes=SIZES[:1]).with_suffix(".sidecar")
    older = sidecar.read_bytes()
    run(home, 1, "dirty")
    sidecar.unlink() if left == "no sidecar" else sidecar.write_bytes(older)
    run(home, 1, "failed")
    write_report(home, tmp_path)
    assert pages.table(tmp_path, "figure4")[0]["Remarks"] == "notes lost"
    run(away, 1)
    assert merge(away, home)["added"] == 3 and len(clean_cells(home)) == 3


def test_a_skip_takes_the_place_of_an_older_failure(tmp_path):
    for commit in (1, 2):
        run(tmp_path / str(commit), 1, "failed")
        run(tmp_path / str(commit), commit, "skipped")
        latest = Latest(load_results(tmp_path / str(commit)))
        assert not any(outcome.failed for outcome in latest.all("paper.Gemm"))


def test_hidden_copies_are_no_results(tmp_path):
    path = run(tmp_path, 1)
    before = load_results(tmp_path)
    shutil.copytree(path.parent, path.parent / ".ipynb_checkpoints")
    (path.parent / f"._{path.name}").write_bytes(b"\0\5\26\7")
    assert load_results(tmp_path).equals(before)
    assert merge(tmp_path, tmp_path / ".elsewhere")["added"] == 3


def test_a_merge_describes_a_machine_whose_description_is_missing(tmp_path):
    run(tmp_path / "away", 1)
    (tmp_path / "away/box/machine.json").unlink()
    for missing in ("box/machine.json", "benchmarks.json", None):
        merge(tmp_path / "away", tmp_path / "home")
        described = json.loads((tmp_path / "home/box/machine.json").read_text())
        assert described == {"machine": "box", "cpu": "Some CPU", "version": 1}
        assert len(clean_cells(tmp_path / "home")) == 3
        if missing:
            (tmp_path / "home" / missing).unlink()


def test_the_first_release_and_todays_merge_either_way_with_the_right_one_current(tmp_path):
    folders = {"first": FIXTURES / "results-format-1", "today": ROOT / "results"}
    listed = json.loads((ROOT / "results/benchmarks.json").read_text())
    earlier = {n: own | {"version": "1"} for n, own in listed.items() if n.startswith("paper.Ep")}
    counts = sum(load_results(folder)["value"].count() for folder in folders.values())
    for home, away in (folders, reversed(folders)):
        shutil.copytree(folders["first"], first := tmp_path / home / "first")
        shutil.copytree(folders["today"], tmp_path / home / "today")
        index.write(first, index.read(first) | earlier)
        merge(tmp_path / home / away, tmp_path / home / home)
        frame = load_results(tmp_path / home / home)
        epochs = frame.query("benchmark == 'paper.Epoch'")
        assert epochs.groupby("version")["superseded"].agg(set).to_dict() == {
            "1": {True},
            "2": {False},
        }
        assert frame["value"].count() == counts


@pytest.mark.parametrize(
    "folder", [FIXTURES / "results-format-1", ROOT / "results"], ids=["1", "2"]
)
def test_each_released_format_opens_whole(folder):
    frame = load_results(folder)
    stored = 0
    for path in folder.glob("*/*-*.json"):
        content = json.loads(path.read_text())
        own = frame[
            (frame["commit"] == content["commit_hash"]) & (frame["setup"] == content["env_name"])
        ]
        for name, row in content["results"].items():
            values = [value for value in row[0] or () if value == value and value is not None]
            suite, _, series = name.partition(".track_")
            loaded = own[(own["benchmark"] == suite) & (own["series"] == series)].dropna(
                subset="value"
            )
            assert list(loaded["value"]) == values and loaded["blas"].notna().all()
            stored += len(values)
    assert stored == frame["value"].count() > 0
