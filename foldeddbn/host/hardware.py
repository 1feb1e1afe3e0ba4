"""The machine's name and description, from its hardware and never from its host name."""

import os
import platform
import re

from asv.util import get_cpu_info, get_memsize

from . import cards


def describe() -> dict[str, str]:
    """asv starts a new graph when any of these changes, so none follows a system update."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cpu = str(get_cpu_info() or platform.machine())
    card = cards.in_use()
    gpu = [card.name] if card else []
    words = " ".join([cpu.split("@")[0], f"{cores}cpu", *gpu]).lower()
    words = re.sub(r"\((r|tm)\)|\b(cpu|processor|nvidia|\d+-core)\b", " ", words)
    chosen = re.sub(r'[\\/:*?"|\x00-\x1f]|^\.+', "_", os.environ.get("FOLDEDDBN_MACHINE", ""))
    return {
        "machine": chosen or "-".join(re.findall("[a-z0-9]+", words)),
        "os": platform.system(),
        "arch": platform.machine(),
        "cpu": cpu,
        "num_cpu": str(cores),
        "ram": f"{round(int(get_memsize() or 0) / 2**30)}GB",
        "gpu": "".join(gpu) or "none",
    }
