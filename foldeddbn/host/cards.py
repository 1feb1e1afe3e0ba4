"""This module asks nvidia-smi about the NVIDIA cards.

It may import only the standard library, because `run.py` runs it before anything is installed.
"""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

# CUDA numbers the fastest card first unless this is set, whereas nvidia-smi uses the bus order.
SAME_ORDER = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
# Each major version of CUDA needs at least this driver and compute capability. Our kernels call
# atomicAdd on doubles, which needs capability 6.0.
NEEDS = {13: (580, 7.5), 12: (525, 6.0)}
FIELDS = ("name", "driver_version", "uuid", "compute_mode", "compute_cap")
WSL_FOLDER = "/usr/lib/wsl/lib"  # WSL keeps nvidia-smi here, and leaves it off the PATH under ssh.
PCI_DEVICES = Path("/sys/bus/pci/devices")
NVIDIA_VENDOR, DISPLAY_CLASS = "0x10de", "0x03"
PATIENCE = 60  # We wait this many seconds, because nvidia-smi never answers if a card has hung.
# `nvidia-smi -L` describes a slice in this form.
SLICE = re.compile(r"(MIG \S+) +Device +\d+: \(UUID: (\S+)\)")


class Gpu(NamedTuple):
    """This is a card, or one slice of a card that MIG (Multi-Instance GPU) has divided."""

    name: str
    driver: str
    uuid: str
    compute_mode: str
    capability: str = "N/A"
    slices: tuple["Gpu", ...] = ()

    def runs(self, cuda: int) -> bool:
        """Return whether the driver and the card support this major version of CUDA.

        A version that the driver does not report counts as enough for CUDA 12, but not for 13.
        """
        found = (self.driver.partition(".")[0], self.capability)
        return all(
            float(text) >= least if text[:1].isdigit() else cuda == 12
            for text, least in zip(found, NEEDS[cuda], strict=True)
        )


class Answer(NamedTuple):
    succeeded: bool
    text: str


def nvidia_smi(*args: str) -> Answer | None:
    """Return the answer of nvidia-smi, or None if it is not installed."""
    program = shutil.which("nvidia-smi") or shutil.which("nvidia-smi", path=WSL_FOLDER)
    return _ask(program, *args) if program else None


@cache
def _ask(program: str, *args: str) -> Answer:
    """Ask each question only once, because a hung card makes every one wait for the timeout."""
    try:
        done = subprocess.run(
            [program, *args], capture_output=True, text=True, errors="replace", timeout=PATIENCE
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return Answer(False, str(error))
    if done.returncode:
        return Answer(False, done.stdout + done.stderr)
    return Answer(True, done.stdout)


def _with_slices(card: Gpu, listing: str) -> Gpu:
    """Add the card's slices, which `nvidia-smi -L` lists on the lines below the card's own."""
    own_lines = listing.partition(f"(UUID: {card.uuid})")[2].partition("\nGPU ")[0]
    slices = [
        card._replace(name=f"{card.name} {profile}", uuid=uuid)
        for profile, uuid in SLICE.findall(own_lines)
    ]
    return card._replace(slices=tuple(slices))


@cache
def gpus() -> list[Gpu]:
    """Return the cards that nvidia-smi lists. If there are none, `problem` may say why."""
    listing = nvidia_smi("-L")
    if not (listing and listing.succeeded):
        return []
    for fields in (FIELDS, FIELDS[:-1]):  # Drivers before 510 reject a query for the capability.
        answer = nvidia_smi(f"--query-gpu={','.join(fields)}", "--format=csv,noheader")
        if answer and answer.succeeded:
            rows = [line.rsplit(", ", len(fields) - 1) for line in answer.text.splitlines()]
            found = [Gpu(*row) for row in rows if len(row) == len(fields)]  # type: ignore[arg-type]
            return [_with_slices(card, listing.text) for card in found]
    return []


def _card_on_the_bus() -> bool:
    """Return whether Linux lists an NVIDIA card, which it does even if there is no driver."""
    return any(
        vendor.read_text().strip() == NVIDIA_VENDOR
        and vendor.with_name("class").read_text().startswith(DISPLAY_CLASS)
        for vendor in PCI_DEVICES.glob("*/vendor")
    )


def problem() -> str | None:
    """Return the cause and the remedy if a card seems to be present but `gpus` finds none."""
    if gpus():
        return None
    answer = nvidia_smi("-L")
    if answer is None:
        if not _card_on_the_bus():
            return None
        return (
            "This machine has an NVIDIA GPU, but no nvidia-smi: install NVIDIA's driver, or start "
            "the container with `--gpus all`."
        )
    message = " ".join(answer.text.split())
    if "version mismatch" in message:
        remedy = "restart the machine, so that it loads the driver that was just installed"
    elif "No devices" in message:
        remedy = "ask for a GPU in this job or container, or check that the driver supports yours"
    else:
        remedy = "if this machine has a card, restart it, and then reinstall NVIDIA's driver"
    return f'The GPU cannot be used, as nvidia-smi says "{message}": {remedy}.'


def _chosen() -> list[Gpu]:
    """Return the cards that CUDA_VISIBLE_DEVICES names by number or by UUID.

    CUDA ignores that list from its first unknown entry onwards, and so does this function.
    """
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return gpus()
    known = [*gpus(), *(part for card in gpus() for part in card.slices)]
    found = []
    for entry in map(str.strip, os.environ["CUDA_VISIBLE_DEVICES"].split(",")):
        if entry.isdecimal():
            named = gpus()[int(entry) :]
        else:
            named = [gpu for gpu in known if entry and gpu.uuid.startswith(entry)]
        if not named:
            break
        found.append(named[0])
    return found


def _as_cuda_counts(devices: list[Gpu]) -> list[Gpu]:
    """Apply CUDA's rule that a process which can see MIG slices gets only the first of them."""
    for device in devices:
        if device.slices:
            return [device.slices[0]]
        if device.uuid.startswith("MIG-"):
            return [device]
    return devices


def visible() -> list[Gpu]:
    """Return the devices that CUDA gives to this process."""
    return _as_cuda_counts(_chosen())


def in_use() -> Gpu | None:
    """Return the device that benchmarks run on.

    If every card is hidden, return the first, so that the machine keeps its name.
    """
    return next(iter(visible() or _as_cuda_counts(gpus())), None)


def runnable_extras() -> list[str]:
    """Return the pip extras whose CUDA runs on the driver and every visible card, newest first."""
    cards = visible() or gpus()
    return [f"cuda{major}" for major in NEEDS if cards and all(c.runs(major) for c in cards)]


def cuda_extras() -> list[str]:
    """Return a list of the one extra to install, which is empty if no card can be used."""
    return runnable_extras()[:1]
