"""This machine's name, which the user may have chosen."""

import os
import platform
from pathlib import Path

from asv import util
from asv.machine import MachineCollection

from ..host import hardware
from ..records import identity


def _from_asv_machine() -> str:
    """As asv reads its file: this host's entry, or else the only one."""
    path = Path(MachineCollection.get_machine_file_path())
    entries = util.load_json(path, MachineCollection.api_version) if path.exists() else {}
    users = [entry for entry in entries.values() if "gpu" not in entry]  # 0.1.0 wrote the others
    entry = entries.get(platform.node(), users[0] if len(users) == 1 else {})
    return str(entry.get("machine", ""))


def describe(name: str | None = None) -> dict[str, str]:
    described = hardware.describe()
    chosen = name or os.environ.get("FOLDEDDBN_MACHINE") or _from_asv_machine()
    return described | {"machine": identity.as_folder(chosen or described["machine"])}


def require_own_folder(results: Path, name: str | None = None) -> None:
    described = describe(name)
    remedy = "give this machine another name, with `asv machine` or FOLDEDDBN_MACHINE."
    identity.require_same_hardware(results / described["machine"], described, remedy)
