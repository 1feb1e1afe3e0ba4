"""This module finds the machine's name, which the user may have chosen."""

import os
import platform
from pathlib import Path

from asv import util
from asv.machine import MachineCollection

from ..host import hardware
from ..records import identity


def _could_be_this(entry: dict[str, str], described: dict[str, str]) -> bool:
    # asv counts all of the host's cores, including those that this process may not use.
    cores = (described["num_cpu"], str(os.cpu_count()))
    same_cpu = all(entry.get(key) in (None, "", described[key]) for key in ("cpu", "arch"))
    return same_cpu and entry.get("num_cpu", cores[0]) in cores


def _from_asv_machine(described: dict[str, str]) -> str:
    """Return the name that the user gave with `asv machine`, or "" if there is none.

    A container's host name changes, so the file's only entry counts even under another host name.
    It must then describe this hardware, because several machines may share a home folder.
    """
    path = Path(MachineCollection.get_machine_file_path())
    entries = util.load_json(path, MachineCollection.api_version) if path.exists() else {}
    # An entry with "gpu" was stored by foldeddbn 0.1.0, and is not the user's choice.
    users = [entry for entry in entries.values() if "gpu" not in entry]
    only = users[0] if len(users) == 1 and _could_be_this(users[0], described) else {}
    entry = entries.get(platform.node(), only)
    return str(entry.get("machine", ""))


def describe(name: str | None = None) -> dict[str, str]:
    described = hardware.describe()
    chosen = name or os.environ.get("FOLDEDDBN_MACHINE") or _from_asv_machine(described)
    return described | {"machine": identity.as_folder(chosen or described["machine"])}


def require_own_folder(results: Path, name: str | None = None) -> None:
    """Refuse to go on if this machine's folder of results belongs to other hardware."""
    described = describe(name)
    remedy = "give this machine another name, with `asv machine` or FOLDEDDBN_MACHINE."
    identity.require_same_hardware(results / described["machine"], described, remedy)
