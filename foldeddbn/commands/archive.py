"""This module packs a run into one .zip, with its results, its report and its logs."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from ..files import replacing
from ..harness.driver import Driver
from ..host import cards, revision

VARIABLES = ("CUDA_", "CUPY_", "NCCL_", "NVIDIA_", "FOLDEDDBN_", "OMP_", "OPENBLAS_", "LD_LIBRARY")


def _versions() -> str:
    """Describe the software and the settings, which help to diagnose a failure."""
    lines = [
        f"{revision.current()}",
        f"Python {platform.python_version()} on {platform.platform()}",
    ]
    lines += sorted(
        f"{name}={os.environ[name]}" for name in os.environ if name.startswith(VARIABLES)
    )
    lines += sorted(f"{package.name}=={package.version}" for package in distributions())
    if answer := cards.nvidia_smi():
        lines.append(answer.text)
    return "\n".join(lines)


def pack(driver: Driver, archive: Path) -> None:
    with replacing(archive) as draft, ZipFile(draft, "w", ZIP_DEFLATED) as packed:
        for path in sorted(driver.results.rglob("[!.]*")):
            packed.write(path, path.relative_to(driver.results))
        for path in sorted(driver.plots.glob("*")):
            packed.write(path, f"plots/{path.name}")
        for path in sorted(driver.work.glob("*.log")):
            packed.write(path, f"logs/{path.name}")
        packed.writestr("logs/versions.txt", _versions())


@contextmanager
def packing(driver: Driver, archive: Path | None) -> Iterator[None]:
    """Write the archive at the end of the block, even if the run fails or is interrupted."""
    try:
        yield
    finally:
        if archive:
            pack(driver, archive)
            print(f"Wrote {archive}. To add it to the results on another machine, run this there:")
            print(f"  foldeddbn merge {archive.name} && foldeddbn report")
