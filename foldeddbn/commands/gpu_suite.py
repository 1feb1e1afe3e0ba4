"""`foldeddbn gpu-suite` runs the GPU benchmarks within a time limit, starting with the paper's."""

import time
from dataclasses import replace
from pathlib import Path

from ..data.published import part_of_paper
from ..errors import UserError
from ..files import require_writable
from ..harness.benchmark import DEFAULT, Benchmark, Cell
from ..harness.driver import Driver
from ..harness.groups import Group, groups
from ..measure.options import Options
from .archive import pack, packing
from .benchmarking import require_passed, resumable, write_own_report
from .gpu_tests import GpuTests
from .opening import prepare_data
from .own_process import gpu_problem

HOME = Path(".asv/gpu-suite")
# The stages run in this order, with the GPU tests between the two lists.
BEFORE_TESTS = ("tables gpu", "figure gpu")
# The CPU comes last, because it needs no GPU, and a slow CPU takes longer than all the rest.
AFTER_TESTS = ("default gpu", "variation gpu", "peers gpu", "tables cpu", "figure cpu")


def _stage(benchmark: Benchmark, cell: Cell) -> str:
    """Return the name of the cell's stage. A cell runs only if its stage is listed above."""
    suite = benchmark.suite()
    device = cell.get("device")
    if part := part_of_paper(suite, cell):
        return f"figure {device}" if part == "figure4" else f"tables {device}"
    if benchmark.tier(cell) == DEFAULT:
        return f"default {device}"
    if suite.startswith("paper.") and cell.get("update", "decoder") == "decoder":
        return f"variation {device}" if cell.get("n", 4096) == 4096 else ""
    return f"peers {device}" if suite.endswith("Contest") and cell["precision"] == "float32" else ""


def _groups(stage: str) -> list[Group]:
    found = groups(lambda benchmark, cell: _stage(benchmark, cell) == stage)
    if stage == "variation gpu":  # These would otherwise have the titles of the default groups.
        return [replace(group, title=f"{group.title}, in other settings") for group in found]
    return found


def gpu_suite(archive: Path, minutes: float, offline: bool) -> None:
    require_writable(archive)
    deadline = time.time() + 60 * minutes
    options = replace(Options.from_environment(), full=False, opt_in=True, deadline=deadline)
    driver = Driver(HOME, options)
    tests = GpuTests(driver)
    first = [group for stage in BEFORE_TESTS for group in _groups(stage)]
    later = [group for stage in AFTER_TESTS for group in _groups(stage)]

    def after(group: Group, passed: bool) -> None:
        pack(driver, archive)  # An archive then exists even if the machine is switched off.
        # The tests run once the paper's cells are done, or as soon as a benchmark fails.
        if not passed or group not in first[:-1]:
            tests.run()
            pack(driver, archive)

    with packing(driver, archive), resumable():
        if problem := gpu_problem(driver.log):
            raise UserError(problem)
        pack(driver, archive)
        prepare_data(offline)
        tests.run_if_due()
        passed = driver.run(first + later, after)
        print(write_own_report(driver))
    require_passed(passed, driver)
    if tests.failed:
        raise UserError(
            f"Some GPU tests failed, although every benchmark passed its checks. See {tests.log}."
        )
