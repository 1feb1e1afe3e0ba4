"""`foldeddbn reproduce` and `replicate` choose the cells to measure, and hand them to asv."""

import hashlib
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.network import floats_in_memory, operations
from ..data import paper
from ..data.file_options import FileOptions
from ..data.published import PARTS, part_of_paper
from ..data.user_files import read_data
from ..errors import UserError, require_choice, require_memory
from ..files import require_writable
from ..harness import machine
from ..harness.benchmark import DEFAULT, Benchmark, Cell
from ..harness.driver import Driver
from ..harness.groups import Group, groups
from ..measure import Measurement, replication
from ..measure.options import Options
from ..records import labels, sidecar
from ..records.load import load_results
from ..report.terminal import summary
from ..report.write import Report
from ..rows import Rows, require_finite
from .archive import packing
from .opening import cpu_gflops, has_card, introduce, prepare_data
from .own_process import in_own_process
from .progress import epoch_bar

QUICK_SIZES = (128, 512, 2048)
NOISE_ROWS = 10_000  # A user's network is timed on this many rows if it comes without data.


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


def _failure(driver: Driver) -> str:
    return f"Some benchmarks failed, so their results are missing. See {driver.log}."


def require_passed(passed: bool, driver: Driver) -> None:
    if not passed:
        raise UserError(_failure(driver))


def write_own_report(driver: Driver, networks: bool = False) -> str:
    """Write the report with this machine first, and return its summary for the terminal."""
    report = Report(load_results(driver.results), machine.describe()["machine"])
    report.save(driver.plots)
    report.save_on_site(driver.html)
    return summary(report.latest, driver.plots / "index.html", networks)


def _run(driver: Driver, todo: list[Group], label: str | None) -> bool:
    """Measure the groups and build asv's site. Return whether every benchmark passed."""
    with resumable():
        passed = driver.run(todo)
    if label:
        labels.choose(driver.results / machine.describe()["machine"], label)
    driver.live.say("Making the report and asv's site.")
    try:
        driver.asv("publish")
        driver.live.say(f"To see the site, run: python -m http.server --directory {driver.html}")
    except UserError:  # The run goes on to write the report, which says what failed.
        driver.live.warn(f"asv's site could not be built. See {driver.log}.")
    return passed


def _end(driver: Driver, passed: bool, screen: str) -> None:
    """Print the summary last, even after a failure, so that it stays on the screen."""
    if not passed:
        print(f"Error: {_failure(driver)}", file=sys.stderr, flush=True)
    print(f"\n{screen}")
    if not passed:
        sys.exit(1)


def reproduce(
    out: Path, quick: bool, full: bool, everything: bool, offline: bool, only: list[str],
    archive: Path | None, label: str | None,
) -> None:  # fmt: skip
    for part in only:
        require_choice("--only", part, sorted(PARTS))
    if archive:
        require_writable(archive)
    driver = _driver(out, quick, full)
    quick, full = driver.options.quick, driver.options.full
    # Cells that are not in the paper have "" as their part.
    parts = only or ((*PARTS, "") if everything or full else PARTS)
    card = has_card()

    def wanted(benchmark: Benchmark, cell: Cell) -> bool:
        if cell.get("device") == "gpu" and not card:
            return False
        if quick and "n" in cell and cell["n"] not in QUICK_SIZES:
            return False
        chosen = part_of_paper(benchmark.suite(), cell) in parts
        return chosen and (full or benchmark.tier(cell) == DEFAULT)

    todo = groups(wanted, quick, cpu_gflops())
    with packing(driver, archive):
        introduce(driver, todo, label)
        if set(only) != {"figure4"}:
            prepare_data(offline)
        passed = _run(driver, todo, label)
        screen = write_own_report(driver)
    _end(driver, passed, screen)


def own_network(
    out: Path, quick: bool, sizes: list[int], batch: int, data: Path | None, reading: FileOptions,
    label: str | None,
) -> None:  # fmt: skip
    """Time an epoch of the user's network, as a benchmark that is named after it."""
    driver = _driver(out, quick)
    rows = max(NOISE_ROWS, batch)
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
        # The benchmark reads a .npy file of rows, so any other kind of file is copied into one.
        if not (isinstance(X, np.memmap) and np.load(data, mmap_mode="r").shape == X.shape):
            saved = str(driver.work / "own-data.npy")
            np.save(saved, X)
    if len(sizes) < 2:
        raise UserError("Without --data, --layers needs the input size and at least one layer.")
    require_memory("This network", 8 * floats_in_memory(sizes, min(batch, rows), 10))
    name = f"Net_{'_'.join(map(str, sizes))}_batch{batch}_rows{rows}_{source}"
    network = {"sizes": sizes, "batch_size": batch, "rows": rows, "data": saved}
    driver.options = replace(driver.options, networks=json.dumps({name: network}))
    epoch = rows * operations(sizes, "decoder")["overall"] / cpu_gflops() / 1e9
    todo = []
    for device in ("cpu", "gpu") if has_card() else ("cpu",):
        cells = [(repr(device), repr(precision)) for precision in ("float32", "float64")]
        keys = [sidecar.key(f"custom.{name}", cell) for cell in cells]
        cost = 15 + (10 * epoch if device == "cpu" and not quick else 0)
        todo.append(Group(f"Your network on the {device.upper()}", keys, cost))
    introduce(driver, todo, label)
    passed = _run(driver, todo, label)
    _end(driver, passed, write_own_report(driver, networks=True))


def _train_as_in_paper(network: str, device: str, precision: str, options: Options) -> Measurement:
    with epoch_bar() as show:
        return replication.replicate(network, device, precision, options, show)


def replicate(out: Path, network: str, device: str, precision: str, offline: bool) -> None:
    """Train outside asv, so that progress can be shown. Then let asv record the finished run."""
    require_choice("The network", network, paper.EXPERIMENTS)
    require_choice("--dtype", precision, ("float64", "float32"))
    driver = _driver(out, full=True)
    if not offline and paper.source(network) != "real":
        paper.fetch()
    options = driver.options.working_in(driver.work)
    with resumable():
        errors = in_own_process(_train_as_in_paper, network, device, precision, options).series
    cell = {"network": network, "device": device, "precision": precision}
    (group,) = groups(lambda b, other: b.suite() == "learning.Replicate" and other == cell)
    # This step is short, because asv finds the checkpoint and only checks it and computes errors.
    passed = _run(driver, [replace(group, cost=30)], None)
    write_own_report(driver)
    require_passed(passed, driver)
    first, second, third = errors["before"]
    print(f"Fine-tuning took the training error from {first:.4f} to {errors['after'][0]:.4f}.")
    print(f"The test error is {errors['test'][0]:.4f}.")
    print(f"With two other seeds, pre-training ends at errors of {second:.4f} and {third:.4f}.")
    print(f"Report: {driver.plots / 'index.html'}")
