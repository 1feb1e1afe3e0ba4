"""This module names and describes a machine by its hardware, and never by its host name."""

import platform
import re
import sys
from functools import cache
from pathlib import Path

import psutil
from asv.util import get_cpu_info

from . import cards, load

CPUINFO = Path("/proc/cpuinfo")


def _from_registry() -> str:
    """Read the CPU's name from the Windows registry, because asv would need pywin32 for it."""
    if sys.platform != "win32":
        return ""
    import winreg

    first_core = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
    with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, first_core) as key:
        return str(winreg.QueryValueEx(key, "ProcessorNameString")[0])


@cache
def cpu_model() -> str:
    return str(get_cpu_info() or _from_registry() or platform.machine())


def _generation(model: str) -> str:
    """Return the CPU's part or family numbers if its name does not tell its generation.

    That is so on ARM, and for names such as a cloud's plain "AMD EPYC".
    """
    text = CPUINFO.read_text(errors="replace") if CPUINFO.exists() else platform.processor()
    if parts := re.findall(r"(?s)CPU implementer\s*: 0x(\w+).*?CPU part\s*: 0x(\w+)", text):
        return "-".join(f"{maker}{part}" for maker, part in sorted(set(parts)))
    numbered = re.search(r"\d\d\d|[a-z]\d", model.replace(platform.machine().lower(), ""))
    found = re.search(r"(?is)family\s*:? (\d+)\s+model\s*:? (\d+)", text)
    return f"f{found[1]}m{found[2]}" if found and not numbered else ""


def describe() -> dict[str, str]:
    """Return the machine's description for asv.

    asv starts a new graph when any value changes, so no value may depend on a system update.
    """
    cores = len(load.cores())
    card = cards.in_use()
    model = re.sub(r"\d+-core|@.*", "", cpu_model().lower())
    generation = _generation(model)
    words = f"{model} {generation} {cores}cpu {card.name.lower() if card else ''}"
    words = re.sub(r"\((r|tm)\)|\b(cpu|processor|nvidia)\b", " ", words)
    described = {
        "machine": "-".join(re.findall("[a-z0-9]+", words)),
        "os": platform.system(),
        "arch": platform.machine(),
        "cpu": cpu_model(),
        "num_cpu": str(cores),
        "ram": f"{round(psutil.virtual_memory().total / 2**30)}GB",
        "gpu": card.name if card else "none",
    }
    return described | {"generation": generation} if generation else described
