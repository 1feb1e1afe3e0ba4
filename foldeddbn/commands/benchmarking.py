"""`foldeddbn reproduce`, `replicate` and `gpu-suite`: each picks cells and hands them to asv."""

import hashlib
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.network import floats_in_memory
from ..data import paper
from ..data.file_options import FileOptions
from ..data.published import TABLES
from ..data.user_files import read_data
from ..errors import UnavailableError, UserError, require_choice, require_memory
from ..files import require_writable
from ..harness import machine
from ..harness.benchmark import DEFAULT, Benchmark, Cell
from ..harness.driver import Driver
from ..harness.groups import Group, groups
from ..host import cards
from ..measure import Measurement, replication
from ..measure.options import Options
from ..report.write import write_report
from ..rows import Rows, require_finite
from .archive import packing
from .own_process import gpu_problem, in_own_process
from .progress import epoch_bar

QUICK_SIZES = (128, 512, 2048)
STAND_IN_ROWS = 10_000


def _driver(out: Path, quick: bool = False, full: bool = False) -> Driver:
    usual = Options.from_environment()
    return Driver(out, replace(usual, quick=quick or usual.quick, full=full or usual.full))


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("\nInterrupted. The same command continues from here.", file=sys.stderr)
        sys.exit(130)


def require_passed(passed: bool, driver: Driver) -> None:
    if not passed:
        raise UserError(f"Some benchmarks failed, and have no time. See {driver.log}.")


def _finish(driver: Driver, todo: list[Group]) -> None:
    if problem := cards.gpus() and gpu_problem(driver.log):
        print(problem)
    with resumable():
        passed = driver.run(todo)
    print(write_report(driver.results, driver.plots, machine.describe()["machine"]))
    driver.asv("publish")
    print(f"asv's site: python -m http.server --directory {driver.html}")
    if problem:
        print(f"The GPU rows were skipped. {problem}")
    require_passed(passed, driver)


def prepare_data(offline: bool) -> None:
    if not offline:
        try:
            paper.fetch()
        except UnavailableError as error:
            print(error, file=sys.stderr)
    for name in paper.EXPERIMENTS:
        if paper.source(name) != "real":
            print(f"{name} is not in {paper.folder()}, so its timings use stand-in images.")


def _part_of_paper(benchmark: Benchmark, cell: Cell) -> str:
    """Which figure or table a cell is for, if any."""
    if benchmark.tier(cell) == DEFAULT and benchmark.suite() == "paper.Gemm":
        return "figure4"
    as_in_paper = cell.get("precision") == "float64" and cell.get("launch") != "fused"
    in_a_table = benchmark.suite() == "paper.Epoch" and as_in_paper
    return TABLES[cell["network"]].file if in_a_table and benchmark.tier(cell) == DEFAULT else ""


def reproduce(
    out: Path, quick: bool, full: bool, offline: bool, only: list[str], archive: Path | None
) -> None:
    for part in only:
        require_choice("--only", part, ("figure4", "table3", "table4"))
    if archive:
        require_writable(archive)
    driver = _driver(out, quick, full)
    if set(only) != {"figure4"}:
        prepare_data(offline)

    def wanted(benchmark: Benchmark, cell: Cell) -> bool:
        if only and _part_of_paper(benchmark, cell) not in only:
            return False
        if not quick:
            return driver.options.full or benchmark.tier(cell) == DEFAULT
        if benchmark.tier(cell) != DEFAULT or (cell.get("device") == "gpu" and not cards.gpus()):
            return False
        if "n" in cell:
            return cell["n"] in QUICK_SIZES and benchmark.suite() != "paper.FusedGemm"
        return bool(_part_of_paper(benchmark, cell))

    with packing(driver, archive):
        _finish(driver, groups(wanted, quick))


def own_network(
    out: Path, quick: bool, sizes: list[int], batch: int, data: Path | None, reading: FileOptions
) -> None:
    driver = _driver(out, quick)
    rows = max(STAND_IN_ROWS, batch)
    saved = None
    source = "noise"
    if data is not None:
        X = read_data(data, reading).X
        require_finite(X)
        rows = len(X)
        sizes = [X.shape[1], *sizes]
        sample = Rows.of(X, None).sample(256).raw()
        source = hashlib.sha256(sample.astype("f8").tobytes()).hexdigest()[:6]
        saved = str(data.resolve())
        if not (isinstance(X, np.memmap) and np.load(data, mmap_mode="r").shape == X.shape):
            saved = str(driver.work / "own-data.npy")
            np.save(saved, X)
    if len(sizes) < 2:
        raise UserError("Without --data, --layers needs the input size and at least one layer.")
    require_memory("This network", 8 * floats_in_memory(sizes, min(batch, rows), 10))
    name = f"Net_{'_'.join(map(str, sizes))}_batch{batch}_rows{rows}_{source}"
    network = {"sizes": sizes, "batch_size": batch, "rows": rows, "data": saved}
    driver.options = replace(driver.options, networks=json.dumps({name: network}))
    patterns = {device: rf"^custom\.{name}\.\w+\('{device}'" for device in ("cpu", "gpu")}
    _finish(driver, [Group(f"{name} {on}", [pattern], 10) for on, pattern in patterns.items()])


def _train_as_in_paper(network: str, device: str, precision: str, options: Options) -> Measurement:
    with epoch_bar() as show:
        return replication.replicate(network, device, precision, options, show)


def replicate(out: Path, network: str, device: str, precision: str, offline: bool) -> None:
    """Train first, so that progress shows. asv then records the finished checkpoint."""
    require_choice("The network", network, paper.EXPERIMENTS)
    require_choice("--dtype", precision, ("float64", "float32"))
    driver = _driver(out, full=True)
    if not offline and paper.source(network) != "real":
        paper.fetch()
    options = driver.options.working_in(driver.work)
    with resumable():
        errors = in_own_process(_train_as_in_paper, network, device, precision, options).series
    cell = {"network": network, "device": device, "precision": precision}
    _finish(driver, groups(lambda b, other: b.suite() == "learning.Replicate" and other == cell))
    print("Training error {before[0]:.4f} -> {after[0]:.4f}; test {test[0]:.4f}.".format(**errors))
    print("Other seeds pre-train to {before[1]:.4f} and {before[2]:.4f}.".format(**errors))
