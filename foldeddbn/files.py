"""These helpers read and write files so that nothing is lost and every failure names its file."""

import os
import re
import shutil
import tempfile
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import UserError

# A spreadsheet takes a cell that begins like this for a formula.
FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.]+(e[-+]?\d+)?$)")


def inert(cell: str) -> str:
    """Escape a cell of a CSV file, so that a spreadsheet will not run it as a formula."""
    return f"'{cell}" if FORMULA.match(cell) else cell


def _is_abandoned(draft: Path) -> bool:
    """Say whether the process that began a draft has ended, even if its id has been reused."""
    import psutil

    try:
        writer = psutil.Process(int(draft.name.split(".")[2]))
        return bool(writer.create_time() > draft.stat().st_mtime)
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only once it is whole and on disk.

    The file keeps its permissions. Drafts of it that a killed process left behind are removed.
    """
    target = path.resolve()
    # The file's own name may be too long to take a suffix, so a checksum replaces it.
    prefix = f".{zlib.crc32(os.fsencode(target.name)):08x}"
    draft = target.with_name(f"{prefix}.{os.getpid()}.{uuid.uuid4().hex[:12]}.partial")
    try:
        for earlier in target.parent.glob(f"{prefix}.*.*.partial"):
            # The draft may have just been renamed, or belong to another user.
            with suppress(OSError):
                if _is_abandoned(earlier):
                    earlier.unlink()
        if target.exists():
            draft.touch(0o600)  # The target may be private.
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        with suppress(OSError):  # The file may be new, or its file system may have no permissions.
            shutil.copymode(target, draft)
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
    """Turn any error that a parser raises on a damaged file into a message that names the file."""
    try:
        yield
    except UserError as error:
        if str(path) in str(error):
            raise
        raise UserError(f"Could not read {path} as {kind} ({str(error).rstrip('.')}).") from error
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
        raise UserError(f"Could not read {path} as {kind} ({cause.strip()}).") from error
