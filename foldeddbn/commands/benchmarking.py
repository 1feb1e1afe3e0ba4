"""`foldeddbn reproduce`, `replicate` and `gpu-suite`: each picks cells and hands them to asv."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..data import paper
from ..errors import UnavailableError, UserError, require_choice, require_memory
from ..files import replacing, require_writable
from ..harness import hardware, revision
from ..harness.benchmark import DEFAULT, Benchmark
from ..harness.driver import Cell, Driver, groups
from ..measure import FULL, NETWORK, QUICK, switched_on

QUICK_SIZES = (128, 512, 2048)
STAND_IN_ROWS = 10_000


def _driver(out: Path, quick: bool = False) -> tuple[Driver, Path]:
    """Also the folder for plots. Estimates stay out of results/, and off the plots made from it."""
    if not quick:
        return Driver(out, out / "results", out / "html"), out / "plots"
    os.environ[QUICK] = "1"
    shown = out / "quick" if (out / "results").exists() else out
    return Driver(out, out / "quick" / "results", shown / "html"), shown / "plots"


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("\nInterrupted. The same command continues from here.", file=sys.stderr)
        sys.exit(130)


def _finish(driver: Driver, plots: Path, wanted: Callable[[Benchmark, Cell], bool]) -> None:
    from ..report.write import write_report

    with _resumable():
        passed = driver.run(groups(wanted))
    print(write_report(driver.results, plots, hardware.describe()["machine"]))
    driver.asv("publish")
    print(f"asv's site: python -m http.server --directory {driver.html}")
    if not passed:
        raise UserError(f"Some benchmarks failed, and have no time. See {driver.work / 'asv.log'}.")


def _prepare_data(offline: bool) -> None:
    if not offline:
        try:
            paper.fetch()
        except UnavailableError as error:
            print(error, file=sys.stderr)
    for name in paper.EXPERIMENTS:
        if paper.source(name) != "real":
            print(f"{name} is not in {paper.folder()}, so its timings use stand-in images.")


def reproduce(out: Path, quick: bool, full: bool, offline: bool) -> None:
    driver, plots = _driver(out, quick)
    _prepare_data(offline)
    if full:
        os.environ[FULL] = "1"

    def wanted(benchmark: Benchmark, cell: Cell) -> bool:
        if not quick:
            return switched_on(FULL) or benchmark.tier(cell) == DEFAULT
        if benchmark.tier(cell) != DEFAULT or (cell.get("device") == "gpu" and not hardware.gpus()):
            return False
        return cell.get("n") in QUICK_SIZES or ("update" in cell and cell["precision"] == "float64")

    _finish(driver, plots, wanted)


def own_network(
    out: Path,
    quick: bool,
    sizes: list[int],
    batch_size: int,
    data: Path | None,
    reading: dict[str, Any],
) -> None:
    import numpy as np

    from ..data.user_files import read_data
    from ..finetuning import training_numbers
    from ..inputs import require_finite

    driver, plots = _driver(out, quick)
    rows, saved, source = max(STAND_IN_ROWS, batch_size), None, "noise"
    if data is not None:
        X = read_data(data, **reading).X
        require_finite(X)
        rows, sizes = len(X), [X.shape[1], *sizes]
        source = hashlib.sha256(X[:: rows // 256 + 1].astype("f8").tobytes()).hexdigest()[:6]
        saved = data.resolve()
        if not (isinstance(X, np.memmap) and np.load(data, mmap_mode="r").shape == X.shape):
            saved = driver.work / "own-data.npy"
            np.save(saved, X)
    if len(sizes) < 2:
        raise UserError("Without --data, --layers needs the input size and at least one layer.")
    require_memory("This network", 8 * training_numbers(sizes, min(batch_size, rows), 10))
    name = f"Net_{'_'.join(map(str, sizes))}_batch{batch_size}_rows{rows}_{source}"
    network = {"sizes": sizes, "batch_size": batch_size, "rows": rows, "data": saved and str(saved)}
    os.environ[NETWORK] = json.dumps({"name": name} | network)
    _finish(driver, plots, lambda benchmark, _: benchmark.suite() == f"custom.{name}")


def replicate(out: Path, network: str, device: str, precision: str, offline: bool) -> None:
    """Train here, where progress shows. asv then records the finished checkpoint."""
    from ..measure import learning
    from .progress import epoch_bar

    require_choice("The network", network, paper.EXPERIMENTS)
    require_choice("--dtype", precision, ("float64", "float32"))
    driver, plots = _driver(out)
    if not offline and paper.source(network) != "real":
        paper.fetch()
    with _resumable(), epoch_bar() as show:
        errors = learning.replicate(network, device, precision, show).series
    os.environ[FULL] = "1"
    cell = {"network": network, "device": device, "precision": precision}
    _finish(driver, plots, lambda b, other: b.suite() == "learning.Replicate" and other == cell)
    print("Training error {before[0]:.4f} -> {after[0]:.4f}; test {test[0]:.4f}.".format(**errors))


def gpu_suite(archive: Path, minutes: float) -> None:
    from ..backends import open_backend

    began = time.monotonic()
    require_writable(archive)
    open_backend("gpu")
    if not (revision.SUITE / "tests").is_dir():
        raise UserError("The GPU tests are not in a wheel: run this in a copy of the source tree.")
    if subprocess.call([sys.executable, "-m", "pytest", "-q", "-m", "gpu"], cwd=revision.SUITE):
        raise UserError("The GPU tests failed, so nothing was timed.")
    home = Path(".asv/gpu-suite")
    driver = Driver(Path(), home / "results", home / "html")
    os.environ[FULL] = "1"

    def default(benchmark: Benchmark, cell: Cell) -> bool:
        return cell.get("device") == "gpu" and benchmark.tier(cell) == DEFAULT

    def variation(benchmark: Benchmark, cell: Cell) -> bool:
        paper_like = cell.get("update", "decoder") == "decoder" and cell.get("n", 4096) == 4096
        chosen = benchmark.suite().startswith("paper.") and cell.get("device") == "gpu"
        return chosen and paper_like and not default(benchmark, cell)

    def contest(benchmark: Benchmark, cell: Cell) -> bool:
        chosen = benchmark.suite().endswith("Contest") and cell["device"] == "gpu"
        return chosen and cell["precision"] == "float32"

    with _resumable():
        todo = [group for kind in (default, variation, contest) for group in groups(kind)]
        passed = driver.run(todo, 60 * minutes - (time.monotonic() - began))
    with replacing(archive) as draft:
        shutil.move(shutil.make_archive(str(home / "results"), "zip", driver.results), draft)
    print(f"Wrote {archive}. At home: foldeddbn merge {archive.name} && foldeddbn report")
    if not passed:
        raise UserError(f"Some benchmarks failed, and have no time. See {driver.work / 'asv.log'}.")
