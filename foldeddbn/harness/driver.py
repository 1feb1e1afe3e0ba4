"""Runs asv a few cells at a time, as it saves only at the end: for progress, and for resuming."""

import hashlib
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from asv_runner.discovery import disc_modules, update_sys_path
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from ..errors import UserError
from ..files import replacing
from ..measure import CHECKPOINTS, QUICK, switched_on
from . import hardware, revision, sidecar
from .benchmark import Benchmark, possible
from .environment import importing_from

Cell = dict[str, Any]


@dataclass(frozen=True)
class Group:
    title: str
    patterns: list[str]
    cost: float


def groups(wanted: Callable[[Benchmark, Cell], bool]) -> list[Group]:
    """The wanted cells. Those that take seconds share a run of asv with their neighbours."""
    root = str(revision.SUITE / "benchmarks")
    update_sys_path(root)
    list(disc_modules("benchmarks"))
    found = []
    for suite in Benchmark.__subclasses__():
        cells = [cell for cell in suite.cells() if possible(cell) and wanted(suite(), cell)]

        def cost(cell: Cell, benchmark: Benchmark = suite()) -> float:  # noqa: B008
            if cell.get("device") == "gpu":
                return 5 if hardware.gpus() else 0.3
            return min(benchmark.cost(cell), 3) if switched_on(QUICK) else benchmark.cost(cell)

        def title(cell: Cell, name: str = suite.__name__) -> str:
            shown = cell.values() if cost(cell) > 20 else [cell.get("device", "")]
            return " ".join(map(str, [name, *shown])).strip()

        for name, members in groupby(sorted(cells, key=title), title):
            together = list(members)
            names = (sidecar.key("", map(repr, cell.values())) for cell in together)
            patterns = [rf"^{re.escape(suite.suite())}\.\w+{re.escape(n)}$" for n in names]
            found.append(Group(name, patterns, sum(map(cost, together))))
    return found


@dataclass
class Driver:
    """asv, configured to measure the installed code and to write under `out`."""

    out: Path
    results: Path
    html: Path
    console: Console = field(
        default_factory=lambda: Console(highlight=False, markup=False, soft_wrap=True)
    )

    def __post_init__(self) -> None:
        from .plugin import anchor_data_folder, require_replaceable

        if not (revision.current() or switched_on(QUICK)):
            raise UserError(revision.UNKNOWN)
        require_replaceable(self.html)
        self.work = self.out.resolve() / ".asv"
        self.config = self.work / "asv.conf.json"
        folders = {
            "repo": revision.SUITE,
            "benchmark_dir": revision.SUITE / "benchmarks",
            "env_dir": self.work / "env",
            "results_dir": self.results.resolve(),
            "html_dir": self.html.resolve(),
        }
        settings = json.loads((revision.SUITE / "asv.conf.json").read_text())
        settings |= {name: str(path) for name, path in folders.items()}
        self.work.mkdir(parents=True, exist_ok=True)
        self.config.write_text(json.dumps(settings | {"environment_type": "existing"}))
        os.environ.setdefault(CHECKPOINTS, str(self.work / "checkpoints"))
        anchor_data_folder()

    def asv(self, *args: str) -> bool:
        """Whether every benchmark passed. asv's output goes to a log, and its warnings to us."""
        command = [sys.executable, "-m", "asv", *args, "--config", str(self.config)]
        done = subprocess.run(
            command,
            env=os.environ | importing_from(revision.PACKAGE.parent),
            cwd=self.work,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        with (self.work / "asv.log").open("a") as log:
            log.write(done.stdout)
        if done.returncode not in (0, 2):
            raise UserError(f"asv {args[0]} failed:\n{done.stdout[-2000:]}")
        return done.returncode == 0

    def run(self, todo: Sequence[Group], seconds: float = float("inf")) -> bool:
        """Run the groups that an interrupted call left, starting none after `seconds`."""
        sources = sorted(
            [*revision.PACKAGE.rglob("*.py"), *revision.SUITE.glob("benchmarks/**/*.py")]
        )
        job = (revision.current(), hardware.describe(), todo, str(self.results.resolve()))
        digest = hashlib.sha256(repr(job).encode() + b"".join(map(Path.read_bytes, sources)))
        ledger = self.work / f"finished-{digest.hexdigest()[:12]}.txt"
        resumable = ledger.exists() and self.results.exists()
        finished = ledger.read_text().splitlines() if resumable else []
        if finished:
            self.console.print(f"Continuing: {len(finished)} of {len(todo)} groups are done.")
        left = [group for group in todo if group.patterns[0] not in finished]
        total, done, began, passed = sum(g.cost for g in left), 0.0, time.monotonic(), True
        columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
        with Progress(*columns, console=self.console, transient=True) as progress:
            bar = progress.add_task("", total=total)
            for group in left:
                if (elapsed := time.monotonic() - began) > seconds:
                    self.console.print("Time is up: the same command runs the remaining groups.")
                    return passed
                minutes = (total - done) * (elapsed + 30) / (done + 30) / 60
                step = f"[{len(finished) + 1}/{len(todo)}] {group.title}"
                self.console.print(f"{step}, about {minutes:.1f} min left")
                progress.update(bar, description=step, completed=done)
                selection = [f"--bench={pattern}" for pattern in group.patterns]
                if not self.asv("run", "--set-commit-hash=HEAD", "--show-stderr", *selection):
                    self.console.print(f"{group.title} failed: see {self.work / 'asv.log'}")
                    passed = False
                done += group.cost
                finished.append(group.patterns[0])
                with replacing(ledger) as draft:
                    draft.write_text("\n".join(finished))
        ledger.unlink(missing_ok=True)
        return passed
