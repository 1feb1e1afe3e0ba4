"""`gpu-suite` runs the tests marked `gpu`, and remembers the outcome from one call to the next.

The tests help to locate a fault. No benchmark depends on them, because each checks what it times.
"""

import os
import subprocess
import sys
from functools import partial
from importlib.util import find_spec

from ..harness import machine
from ..harness.driver import Driver
from ..host import revision

# These files have `gpu` tests. Other files may import libraries that the gpu-tests extra lacks.
FILES = (
    "tests/backends/test_cuda.py",
    "tests/backends/test_cuda_opening.py",
    "tests/backends/test_freeing.py",
    "tests/core/test_finetuning.py",
    "tests/core/test_rbm.py",
    "tests/measure/test_checks.py",
    "tests/training/test_job.py",
    "tests/training/test_pca.py",
)
SECONDS = 300


class GpuTests:
    def __init__(self, driver: Driver) -> None:
        self.options = driver.options
        self.log = driver.work / "tests.log"
        self.failed = False
        self._ran_in_this_call = False
        # One file says that the tests are "due", "passed" or "failed", for this code and machine.
        self._state = driver.work / "tests.state"
        where = repr((machine.describe(), driver.options.setup))
        self._job = revision.digest(revision.sources(), where)

    def _are(self, state: str) -> bool:
        return self._state.exists() and self._state.read_text() == f"{self._job} {state}"

    def _note(self, state: str) -> None:
        self._state.write_text(f"{self._job} {state}")

    def run_if_due(self) -> None:
        """Run the tests if an earlier call had no time left for them."""
        if self._are("due"):
            self.run()

    def run(self) -> None:
        """Run the tests, unless they have passed before. If time is up, the next call runs them."""
        if self._ran_in_this_call or self._are("passed"):
            return
        self._note("due")
        if self.options.late():
            return
        self._ran_in_this_call = True
        if not ((revision.SUITE / "tests").is_dir() and find_spec("pytest")):
            self.log.write_text("The tests need the source tree and the gpu-tests extra.\n")
            return
        print("Running the GPU tests.", flush=True)
        self.failed = not self._pytest_passes()
        self._note("failed" if self.failed else "passed")

    def _pytest_passes(self) -> bool:
        line = [sys.executable, "-m", "pytest", "-m", "gpu", "-v", "--tb=short", *FILES]
        env = os.environ | {"FOLDEDDBN_DATA": self.options.data}
        pytest = partial(subprocess.call, line, cwd=revision.SUITE, env=env, timeout=SECONDS)
        with self.log.open("w") as file:
            try:
                return pytest(stdout=file, stderr=file) == 0
            except subprocess.TimeoutExpired:
                print(f"\nThe tests were stopped after {SECONDS} s.", file=file)
                return False
