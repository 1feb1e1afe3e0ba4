"""The driver runs asv on a few cells at a time.

asv saves only at the end of a run, so short runs let a command show progress and be resumed.
"""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from ..errors import UserError
from ..files import replacing
from ..host import cards, revision
from ..measure import setup
from ..measure.options import Options
from ..records import locks
from . import machine
from .environment import importing_from
from .groups import Group
from .live import INDENT, Live, minutes
from .publishing import SHALLOW, require_replaceable
from .saving import KEPT

Progressed = Callable[[Group, bool], None]  # It is called with a group and whether that passed.
RUN_FLAGS = ("--set-commit-hash=HEAD", "--show-stderr")
GLANCE = 0.25  # The file of news is read once in this many seconds.


def _pattern(cell: str) -> str:
    """Return a pattern for asv's --bench that selects every series of the cell."""
    benchmark, bracket, values = cell.partition("(")
    return rf"^{re.escape(benchmark)}\.\w+{re.escape(bracket + values)}$"


class Driver:
    """A driver runs asv on the installed code, and has it write under `out`.

    It holds a lock on `out` for as long as it exists.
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
        self.live = Live(self.work / "news.jsonl", self.console)
        self.options = replace(options, setup=json.dumps(setup.loaded()), news=str(self.live.path))

    def _configuration(self, command: str) -> Path:
        """Write asv's configuration for this command, and return the file's path."""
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
        path.write_text(
            json.dumps(settings | {"environment_type": "existing", "with_report": False})
        )
        return path

    def asv(self, *args: str, meanwhile: Callable[[], None] = lambda: None) -> bool:
        """Run asv with its output going to the log, and return whether every benchmark passed."""
        line = [sys.executable, "-m", "asv", *args, "--config", str(self._configuration(args[0]))]
        env = os.environ | self.options.environment() | importing_from(revision.PACKAGE.parent)
        env |= {"PYTHONUTF8": "1"}
        with self.log.open("a+b") as log:
            start = log.tell()
            with subprocess.Popen(line, env=env, cwd=self.work, stdout=log, stderr=log) as process:
                while process.poll() is None:
                    time.sleep(GLANCE)
                    meanwhile()
            log.seek(start)
            output = log.read().decode(errors="replace")
        meanwhile()
        if process.returncode not in (0, 2):
            raise UserError(f"asv {args[0]} failed:\n{output[-2000:]}")
        for message in re.findall(f"(?:{KEPT}|{SHALLOW}).*", output):
            self.live.say(message)
        return process.returncode == 0

    def _ledger(self, todo: Sequence[Group]) -> Path:
        """Return the path of the file that lists the finished cells.

        Its name changes with the code, the machine, the setup and the selection, so that a run
        never continues a different one.
        """
        options = replace(self.options, deadline=0)
        job = (revision.current(), machine.describe(), options, [group.cells for group in todo])
        return self.work / f"finished-{revision.digest(revision.sources(), repr(job))}.txt"

    def _measure(self, group: Group, cells: list[str]) -> bool:
        self.live.start(len(group.cells))
        columns = (
            SpinnerColumn("line"),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
        )
        hidden = not self.console.is_terminal
        with Progress(
            *columns, console=self.console, transient=True, auto_refresh=False, disable=hidden
        ) as progress:
            line = progress.add_task("", total=None)

            def show() -> None:
                self.live.catch_up()
                progress.update(line, description=self.live.status, refresh=True)

            selection = [f"--bench={_pattern(cell)}" for cell in cells]
            # Most of a sweep's processes only read a file, and forking starts them far sooner.
            # Forking breaks CUDA, so it is used only on a machine without a GPU.
            forking = group.part == "figure4" and sys.platform == "linux" and not cards.gpus()
            flags = [*RUN_FLAGS, "--launch-method=forkserver"] if forking else RUN_FLAGS
            return self.asv("run", *flags, *selection, meanwhile=show)

    def run(self, todo: Sequence[Group], after: Progressed = lambda *_: None) -> bool:
        """Measure the groups until the deadline, and return whether they all passed.

        The cells that an interrupted call has finished are not measured again, unless they failed.
        """
        ledger = self._ledger(todo)
        resumable = ledger.exists() and self.results.exists()
        finished = set(ledger.read_text("utf-8").splitlines() if resumable else ())
        left = [group for group in todo if not finished.issuperset(group.cells)]
        if finished:
            self.live.say(f"Continuing: {len(todo) - len(left)} of {len(todo)} groups are done.")
        began = time.monotonic()
        passed = True
        for place, group in enumerate(left):
            # The time left follows the plan for about a minute, and then the pace so far.
            done = sum(earlier.cost for earlier in left[:place])
            pace = (time.monotonic() - began + 60) / (done + 60)
            remaining = minutes(pace * sum(later.cost for later in left[place:]))
            self.live.say(f"[{todo.index(group) + 1}/{len(todo)}] {group.title}, {remaining} left")
            group_passed = self._measure(group, [c for c in group.cells if c not in finished])
            if not group_passed:
                self.live.say(f"The log has the details: {self.log}", INDENT)
                passed = False
            finished |= self.live.settled
            with replacing(ledger) as draft:
                draft.write_text("\n".join(sorted(finished)), "utf-8")
            after(group, group_passed)
            unfinished = any(not finished.issuperset(later.cells) for later in left[place:])
            if unfinished and self.options.late():
                self.live.say("Time is up. Run the same command to measure the remaining groups.")
                return passed
        ledger.unlink(missing_ok=True)
        return passed
