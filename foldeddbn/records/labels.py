"""A label is a machine's name for people: the one that its user chose, or its hardware's."""

import re
from pathlib import Path
from typing import Any

from ..errors import UserError
from ..files import reading, replacing

NAME = "label.txt"  # This file is in the machine's folder.
LONGEST = 60
# These are LLVM's names for cores that need more than capitals and spaces to read well.
CORES = {"skylake-avx512": "Skylake", "icelake-server": "Ice Lake", "znver1": "Zen"}
# Sidecars before format 3 have no name for the core, only its family and model.
GENERATIONS = {"f25m1": "znver3", "f26m2": "znver5"}


def chosen(folder: Path) -> str:
    with reading(folder / NAME, "a label"):
        return (folder / NAME).read_text("utf-8").strip() if (folder / NAME).exists() else ""


def checked(label: str) -> str:
    label = label.strip()
    if not (0 < len(label) <= LONGEST and label.isprintable()):
        raise UserError(f"A label is one line of 1 to {LONGEST} characters, not {label!r}.")
    return label


def choose(folder: Path, label: str) -> None:
    label = checked(label)
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / NAME) as draft:
        draft.write_text(label + "\n", "utf-8")


def _core_name(core: str) -> str:
    words = re.sub(r"(?<=[a-z]{6})(lake|rapids|forest)$", r" \1", core).replace("znver", "zen ")
    return CORES.get(core, words.replace("-", " ").title())


def cpu_name(described: dict[str, Any], core: str | None = None) -> str:
    """Name the CPU, as in "Intel Core i5-3570K". If a cloud hides the model, add the core."""
    model = re.sub(r"(?i)\((r|tm)\)|\b(cpu|processor|\d+-core)\b|@.*", "", described.get("cpu", ""))
    model = " ".join(model.split())
    if generation := described.get("generation"):
        core = core or GENERATIONS.get(generation, "generic")
        numbers = re.sub(r"^f(\d+)m(\d+)$", r"family \1, model \2", generation)
        model += f" ({numbers if core == 'generic' else _core_name(core)})"
    return model


def default(described: dict[str, Any], core: str | None = None) -> str:
    """Make a label from the hardware, unless a person named the machine with `asv machine`."""
    if "cpu" not in described or not re.search(r"-\d+cpu(-|$)", described["machine"]):
        return str(described["machine"])
    card = described.get("gpu", "none").removeprefix("NVIDIA ")
    return cpu_name(described, core) + ("" if card == "none" else f" with {card}")
