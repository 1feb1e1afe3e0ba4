"""Runs asv a few cells at a time, as it saves only at the end: for progress, and for resuming."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from subprocess import PIPE, STDOUT

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from ..errors import UserError
from ..files import replacing
from ..host import revision
from ..measure import setup
from ..measure.options import Options
from ..records import locks
from . import machine
from .environment import importing_from
from .groups import Group
from .publishing import SHALLOW, require_replaceable
from .saving import KEPT

Progressed = Callable[[Group, bool], None]  # with whether that group passed
RUN_FLAGS = ("--set-commit-hash=HEAD", "--show-stderr")


class Driver:
    """asv, configured to measure the installed code and to write under `out`.

    It has `out` to itself for as long as it exists.
    """

    def __init__(self, out: Path, options: Options) -> None:
        if not (revision.current() or options.quick):
            raise UserError(revision.UNKNOWN)
        self.console = Console(highlight=False, markup=False, soft_wrap=True)
        self.out = out.resolve()
        self.work = self.out / ".asv"
        self.log = self.work / "asv.log"
        self._turn = locks.acquire(self.work / "driver.lock", self.console.print)
        # Estimates stay out of results/, and off the plots and the site made from it.
        self.results = out / "quick" / "results" if options.quick else out / "results"
        shown = out / "quick" if options.quick and (out / "results").exists() else out
        self.html = shown / "html"
        self.plots = shown / "plots"
        require_replaceable(self.html)
        machine.require_own_folder(self.results)
        self.options = replace(options, setup=json.dumps(setup.loaded()))

    def _configuration(self, command: str) -> Path:
        folders = {
            "repo": revision.SUITE,
            "benchmark_dir": revision.SUITE / "benchmarks",
            "env_dir": self.work / "env",
            # The plugin itself sends a quick run to quick/results.
            "results_dir": self.out / "results" if command == "run" else self.results.resolve(),
            "html_dir": self.html.resolve(),
        }
        settings = json.loads((revision.SUITE / "asv.conf.json").read_text())
        settings |= {name: str(path) for name, path in folders.items()}
        path = self.work / "asv.conf.json"
        path.write_text(json.dumps(settings | {"environment_type": "existing"}))
        return path

    def asv(self, *args: str) -> bool:
        """Whether every benchmark passed. asv's output goes to a log."""
        line = [sys.executable, "-m", "asv", *args, "--config", str(self._configuration(args[0]))]
        env = os.environ | self.options.environment() | importing_from(revision.PACKAGE.parent)
        done = subprocess.run(
            line, env=env | {"PYTHONUTF8": "1"}, cwd=self.work, stdout=PIPE, stderr=STDOUT,
            encoding="utf-8", errors="replace",
        )  # fmt: skip
        with self.log.open("a", encoding="utf-8") as log:
            log.write(done.stdout)
        if done.returncode not in (0, 2):
            raise UserError(f"asv {args[0]} failed:\n{done.stdout[-2000:]}")
        for message in re.findall(f"(?:{KEPT}|{SHALLOW}).*", done.stdout):
            self.console.print(message)
        return done.returncode == 0

    def _ledger(self, todo: Sequence[Group]) -> Path:
        """The groups that have passed, for this code, machine, setup and selection alone."""
        sources = [*revision.PACKAGE.rglob("*.py"), *revision.SUITE.glob("benchmarks/**/*.py")]
        options = replace(self.options, deadline=0)
        job = (revision.current(), machine.describe(), options, todo)
        return self.work / f"finished-{revision.digest(sources, repr(job))}.txt"

    def run(self, todo: Sequence[Group], after: Progressed = lambda *_: None) -> bool:
        """Run the groups that an interrupted call left or failed, until the options' deadline."""
        ledger = self._ledger(todo)
        resumable = ledger.exists() and self.results.exists()
        finished = ledger.read_text().splitlines() if resumable else []
        if finished:
            self.console.print(f"Continuing: {len(finished)} of {len(todo)} groups are done.")
        left = [group for group in todo if group.patterns[0] not in finished]
        total = sum(group.cost for group in left)
        done = 0.0
        began = time.monotonic()
        passed = True
        columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
        with Progress(*columns, console=self.console, transient=True) as progress:
            bar = progress.add_task("", total=total)
            for number, group in enumerate(left, len(finished) + 1):
                elapsed = time.monotonic() - began
                minutes = (total - done) * (elapsed + 30) / (done + 30) / 60
                step = f"[{number}/{len(todo)}] {group.title}"
                self.console.print(f"{step}, about {minutes:.1f} min left")
                progress.update(bar, description=step, completed=done)
                selection = [f"--bench={pattern}" for pattern in group.patterns]
                group_passed = self.asv("run", *RUN_FLAGS, *selection)
                if not group_passed:
                    self.console.print(f"{group.title} failed: see {self.log}")
                    passed = False
                cut_short = self.options.late()
                after(group, group_passed)
                if cut_short:
                    self.console.print("Time is up: the same command runs the remaining groups.")
                    return passed
                done += group.cost
                if group_passed:
                    finished.append(group.patterns[0])
                    with replacing(ledger) as draft:
                        draft.write_text("\n".join(finished))
        ledger.unlink(missing_ok=True)
        return passed
