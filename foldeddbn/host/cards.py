"""The NVIDIA cards that the driver reports. `run.py` reads this before anything is installed."""

import os
import shutil
import subprocess
from functools import cache
from typing import NamedTuple

# CUDA numbers the fastest card first unless this is set, and nvidia-smi goes by the bus.
SAME_ORDER = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
NEEDS = {13: (580, 7.5), 12: (525, 5.0)}  # CUDA's major version: the least driver and capability
FIELDS = ("name", "driver_version", "uuid", "compute_mode", "compute_cap")


class Gpu(NamedTuple):
    name: str
    driver: str
    uuid: str
    compute_mode: str
    capability: str = "N/A"

    def runs(self, cuda: int) -> bool:
        """What the driver does not tell counts as enough for CUDA 12 alone."""
        found = (self.driver.partition(".")[0], self.capability)
        return all(
            float(text) >= least if text[:1].isdigit() else cuda == 12
            for text, least in zip(found, NEEDS[cuda], strict=True)
        )


@cache
def gpus() -> list[Gpu]:
    if not shutil.which("nvidia-smi"):
        return []
    for fields in (FIELDS, FIELDS[:-1]):  # drivers before 510 refuse to be asked the capability
        query = ["nvidia-smi", f"--query-gpu={','.join(fields)}", "--format=csv,noheader"]
        answer = subprocess.run(query, capture_output=True, text=True)
        if answer.returncode == 0:
            rows = [line.rsplit(", ", len(fields) - 1) for line in answer.stdout.splitlines()]
            return [Gpu(*row) for row in rows if len(row) == len(fields)]
    return []


def visible() -> list[Gpu]:
    """Those that CUDA_VISIBLE_DEVICES names, by number or UUID, up to its first unknown entry."""
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return gpus()
    found = []
    for entry in map(str.strip, os.environ["CUDA_VISIBLE_DEVICES"].split(",")):
        if entry.isdecimal():
            named = gpus()[int(entry) :]
        else:
            named = [gpu for gpu in gpus() if entry and gpu.uuid.startswith(entry)]
        if not named:
            break
        found.append(named[0])
    return found


def in_use() -> Gpu | None:
    """The card that benchmarks run on. Hiding every card does not make this another machine."""
    return next(iter(visible() or gpus()), None)


def cuda_extras() -> list[str]:
    """The extra with the newest CUDA that the driver and the visible cards all run, if any."""
    cards = visible() or gpus()
    return [f"cuda{major}" for major in NEEDS if cards and all(c.runs(major) for c in cards)][:1]
