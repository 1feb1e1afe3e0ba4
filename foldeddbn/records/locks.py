"""These locks make processes that share a folder take turns."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout


def acquire(path: Path, say: Callable[[str], object] = lambda _: None) -> Any:
    """Take a lock, and `say` so if that means waiting.

    The lock is held to the end of a `with` block, or else for as long as the caller keeps the
    returned object.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        return lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another run in {path.parent.resolve()}, as two at once would spoil both.")
        return lock.acquire()


def running(work: Path, say: Callable[[str], object]) -> Any:
    """Take the lock for running or publishing with asv, whose .asv folder is `work`."""
    return acquire(work / "asv.lock", say)


def writing(results: Path) -> Any:
    """Take the lock for reading a file of `results`, changing it and writing it back."""
    return acquire(results / ".lock")
