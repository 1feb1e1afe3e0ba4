"""This module decides what a run keeps.

asv's `Results` object holds only the current run's values. `records.keeping` adds them to the
result file as it stands at the moment of saving.
"""

import json
import os
import tempfile
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from asv.benchmarks import Benchmarks
from asv.commands import find, run
from asv.console import log
from asv.machine import Machine
from asv.results import Results

from ..errors import UserError
from ..host import revision
from ..measure.options import Options
from ..records import asv_json, folders, index, keeping, locks, sidecar
from ..records.result import Entry, Params, Result
from .benchmark import SELECTED
from .environment import Installed
from .output import summarise
from .wrapping import Original, wrapping

KEPT = "Kept what was stored"


@dataclass
class Request:
    """This holds the asv command's options, and the cells that its earlier rounds have saved."""

    append: bool = False
    skip_values: bool = False
    skip_failures: bool = False
    saved: dict[Path, set[tuple[str, Params]]] = field(default_factory=dict)


REQUEST = Request()


@wrapping(Results, "load_data")
def _start_empty(load: Original, results: Any, folder: str) -> None:
    results.path = Path(folder, results._filename)
    results.notes = {}
    if folders.is_recorded(results.path):
        raise UserError(
            f"{results.path} is the name of one of the project's own results. To measure that "
            "commit again, give this machine another name with FOLDEDDBN_MACHINE."
        )


def _still_to_run(benchmarks: Any, path: Path | None) -> Any:
    """Apply --skip-existing cell by cell.

    asv applies it to whole benchmarks, and so would skip cells that never ran.
    """
    if not (path and path.exists() and (REQUEST.skip_values or REQUEST.skip_failures)):
        return benchmarks
    stored = Result.read(path).series
    left = benchmarks.filter_out(())
    for name, benchmark in benchmarks.items():
        if name in stored and index.is_current(benchmark, stored[name].about):
            cells = list(product(*benchmark["params"]))
            left.benchmark_selection[name] = []
            for i in benchmarks.benchmark_selection[name]:
                entry = stored[name].entries.get(cells[i], Entry())
                done = REQUEST.skip_values and entry.has_value and not entry.note.get("dirty")
                earlier_round = (name, cells[i]) in REQUEST.saved.get(path, ())
                if earlier_round or not (done or (REQUEST.skip_failures and entry.failed)):
                    left.benchmark_selection[name].append(i)
            if not left.benchmark_selection[name]:
                del left[name]
    return left


def _selected_cells(benchmarks: Any) -> list[str]:
    keys = []
    for name, benchmark in benchmarks.items():
        cells = list(product(*benchmark["params"]))
        for i in benchmarks.benchmark_selection[name] or ():
            keys.append(sidecar.key(name.rpartition(".")[0], cells[i]))
    return keys


@wrapping(run, "run_benchmarks")
@wrapping(find, "run_benchmarks")
def _measure(measure: Original, benchmarks: Any, env: Any, results: Any, **arguments: Any) -> Any:
    benchmarks = _still_to_run(benchmarks, getattr(results, "path", None))
    attributes = arguments.get("extra_params") or {}
    repeat = attributes.get("repeat", 0)
    # asv also takes a tuple of the least samples, the most samples and the seconds.
    samples = repeat if isinstance(repeat, int) else repeat[0]
    for benchmark in benchmarks.values():
        benchmark["timeout"] = attributes.get("timeout", benchmark.get("timeout"))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, SELECTED).write_text(json.dumps(_selected_cells(benchmarks)))
        options = replace(Options.from_environment(), notes=folder, samples=samples)
        os.environ.update(replace(options, setup=env.loaded).environment())
        measure(benchmarks, env, results=results, **arguments | {"record_samples": True})
        files = [path for path in Path(folder).iterdir() if path.name != SELECTED]
        measured = [json.loads(path.read_text()) for path in files]
    if isinstance(env, Installed):
        dirty = getattr(revision.current(), "dirty", None)
    else:  # The package comes from a commit, but asv always takes benchmarks/ from the tree.
        dirty = revision.changed("benchmarks")
    results.notes = {item["key"]: item["note"] | {"dirty": dirty} for item in measured}
    results.benchmarks = benchmarks
    summarise(measured, samples)
    return results


def _as_result(save: Original, results: Any) -> Result:
    """Let asv save this run in a scratch folder, and read it back with the run's notes."""
    with tempfile.TemporaryDirectory() as scratch:
        save(results, scratch)
        result = Result.read(Path(scratch, results._filename), results.notes)
    # asv's site would otherwise average the setups.
    result.header["params"]["setup"] = results.env_name
    return result


@wrapping(Results, "save")
def _save(save: Original, results: Any, folder: str) -> None:
    path = Path(folder, results._filename)
    with locks.writing(Path(folder)):
        if not hasattr(results, "path"):  # `asv rm` has loaded this file and removed benchmarks.
            stored = Result.read(path)
            left = results.get_all_result_keys()
            stored.series = {name: stored.series[name] for name in stored.series if name in left}
            stored.others = [series for series in stored.others if series.name in left]
            stored.write(path)
            return
        if hasattr(results, "benchmarks"):
            results.benchmarks.save()  # `asv find` would otherwise leave its results unlisted.
        new = _as_result(save, results)
        stored = Result.read(path) if path.exists() else Result(new.header)
        ran = {(name, cell) for name in new.series for cell in new.series[name].entries}
        earlier = REQUEST.saved.setdefault(path, set())
        listed = index.read_if_any(Path(folder))
        pool = ran if REQUEST.append else earlier
        counts = keeping.add(stored, new, listed, newer=True, pool=pool)
        earlier |= {(name, cell) for name, cell in ran if new.series[name].entries[cell].has_value}
        if counts["added"]:
            stored.write(path)
    if counts["refused"]:
        log.warning(
            f"{KEPT} for {counts['refused']} values, because the new measurements failed or were "
            "less sound: they had uncommitted changes, noise in place of the data, or a "
            "disturbance. To replace a stored result, remove it with `asv rm` first."
        )


@wrapping(Results, "rm")
def _remove_sidecar_too(remove: Original, results: Any, folder: str) -> None:
    remove(results, folder)
    Path(folder, results._filename).with_suffix(sidecar.SUFFIX).unlink(missing_ok=True)


class Described(Machine):
    """This machine saves machine.json atomically, and never over one that git tracks."""

    def save(self, results: str) -> None:
        home = Path(results, self.machine)
        if not ((home / "machine.json").exists() and folders.holds_recorded(home)):
            asv_json.write_json(home / "machine.json", dict(vars(self)), self.api_version)


class Listing(Benchmarks):
    """This list of benchmarks is saved atomically, and never over the one that git tracks.

    Unlike asv's own list, it also remembers the benchmarks that the suite has dropped.
    """

    def save(self) -> None:
        results = Path(self._conf.results_dir)
        index.write(results, index.read_if_any(results) | self._all_benchmarks)


@wrapping(Benchmarks, "load")
def _load_listing(load: Original, conf: Any, regex: Any = None) -> Any:
    results = Path(conf.results_dir)
    if (results / index.LOCAL).exists():
        return Benchmarks(conf, index.read(results).values(), regex)
    return load(conf, regex)
