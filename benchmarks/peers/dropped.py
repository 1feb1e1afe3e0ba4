"""This module finds the users' own implementations in this folder, without importing them."""

import hashlib
import re
from pathlib import Path

FOLDER = Path(__file__).parent
OURS = ("contests", "dropped", "one_step", "peer", "race", "with_jax", "with_numpy", "with_torch")
TAKEN = ("foldeddbn", "numpy", "torch", "torch_compile", "jax", "sklearn", "peer")


def files() -> dict[str, Path]:
    """Map the name of each series to its file. A file whose name starts with _ is left out."""
    found = {}
    for path in sorted(FOLDER.glob("[!_.]*.py")):
        if path.stem not in OURS:
            name = re.sub(r"\W", "_", path.stem)
            while name in TAKEN or name in found:
                name = f"my_{name}"
            found[name] = path
    return found


def digest(path: Path) -> str:
    """Return a short hash of the file, which is the same with either kind of line ending."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:8]
