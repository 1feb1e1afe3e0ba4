"""This module shows a training job's progress through its epochs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from ..training.job import Job, OnEpoch

LOG_EVERY = 10  # Without a terminal, lines that are this many seconds apart replace the bar.


@contextmanager
def epoch_bar(silent: bool = False) -> Iterator[OnEpoch]:
    console = Console(stderr=True, quiet=silent, highlight=False)
    last_line = -float(LOG_EVERY)
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True, speed_estimate_period=600) as progress:
        bar = progress.add_task("Starting", total=None)

        def show(job: Job, stage: str, epochs: int, error: float) -> None:
            nonlocal last_line
            text = f"{stage}: error {error:.4g}"
            text += "".join(f", held out {value:.4g}" for value in job.history.held_out[-1:])
            progress.update(bar, description=text, completed=epochs, total=job.total_epochs)
            if not console.is_terminal and time.monotonic() > last_line + LOG_EVERY:
                console.print(f"{epochs}/{job.total_epochs} {text}")
                last_line = time.monotonic()

        yield show
