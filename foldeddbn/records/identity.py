"""Name the machine and the setup that a result belongs to.

A setup is what a run really loaded. Its name serves as the name of asv's environment, so two setups
on one machine and commit are stored in two files.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..errors import UserError
from .asv_json import read_json, read_result
from .folders import result_paths

HARDWARE = ("cpu", "generation", "arch", "num_cpu", "gpu")


def as_folder(machine: str) -> str:
    """Replace the characters that some file system forbids in a folder's name."""
    return re.sub(r'[\\/:*?"<>|\x00-\x1f]|^\.+', "_", machine)


def setup_name(asked_for: str, loaded: dict[str, Any]) -> str:
    """Name a setup, as in "py3.11-openblas-Haswell-2t-b4aee0".

    `asked_for` is asv's name for the Python version and the entry of its matrix. The final hash
    covers everything in `loaded`, so setups that read alike still get different names.
    """
    digest = hashlib.sha256(json.dumps([asked_for, loaded], sort_keys=True).encode()).hexdigest()
    parts = (asked_for, loaded["blas"], loaded["blas_kernel"], f"{loaded['threads']}t", digest[:6])
    return "-".join(as_folder(part) for part in parts if part)


def read_machine(folder: Path) -> dict[str, Any]:
    """Read the folder's machine.json or, if that is missing, the copy of it in a result."""
    if (folder / "machine.json").exists():
        return read_json(folder / "machine.json", "asv's description of a machine", 1)
    for path in result_paths(folder)[:1]:
        params = read_result(path)["params"]
        return {key: params[key] for key in ("machine", "os", "ram", *HARDWARE) if key in params}
    return {}


def require_same_hardware(
    folder: Path, described: dict[str, Any], remedy: str, keys: Sequence[str] = HARDWARE
) -> None:
    """Raise an error if the folder's results are from other hardware than `described`.

    Only the keys that both descriptions have are compared.
    """
    known = read_machine(folder)
    differences = [
        f"{key} {known[key]}, not {described[key]}"
        for key in keys
        if key in known and key in described and known[key] != described[key]
    ]
    if differences:
        raise UserError(f"{folder} belongs to other hardware ({'; '.join(differences)}): {remedy}")
