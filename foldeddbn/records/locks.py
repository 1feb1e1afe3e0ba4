"""Turns for processes that share a folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout


def acquire(path: Path, say: Callable[[str], object] = lambda _: None) -> Any:
    """Held to the end of a `with` block, or else for as long as the result is kept."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        return lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another run in {path.parent.resolve()}, as two at once would spoil both.")
        return lock.acquire()


def running(work: Path, say: Callable[[str], object]) -> Any:
    """Around a run of asv, or its publishing. `work` is its .asv folder."""
    return acquire(work / "asv.lock", say)


def writing(results: Path) -> Any:
    """Around reading a file of `results`, changing it and writing it back."""
    return acquire(results / ".lock")
