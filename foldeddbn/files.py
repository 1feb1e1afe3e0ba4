"""Reading and writing files so that nothing is lost, and every failure names its file."""

import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import UserError

FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.]+(e[-+]?\d+)?$)")  # its start, in a spreadsheet


def inert(cell: str) -> str:
    """Text for a CSV file, which a spreadsheet will not run."""
    return f"'{cell}" if FORMULA.match(cell) else cell


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` only once it is whole and on disk."""
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise UserError(f"Could not write {path}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def require_writable(path: Path, *inputs: Path) -> None:
    """Refuse an output path before the work that it would hold is done."""
    if path.is_dir():
        raise UserError(f"Cannot write {path}: it is a folder.")
    if any(path.exists() and source.exists() and path.samefile(source) for source in inputs):
        raise UserError(f"Cannot write {path}: it is also an input.")
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def reading(path: Path | str, kind: str) -> Iterator[None]:
    """Parsers fail in many ways on a damaged file. Turn them all into one message that names it."""
    try:
        yield
    except UserError as error:
        if str(path) in str(error):
            raise
        raise UserError(f"Could not read {path} as {kind} ({str(error).rstrip('.')}).") from error
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
        raise UserError(f"Could not read {path} as {kind} ({cause.strip()}).") from error
