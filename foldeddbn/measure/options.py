"""How a run measures. asv's processes share only their environment, so the options cross in it."""

import os
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Options:
    """Each field crosses as FOLDEDDBN_<NAME>. Earlier commits read these too: never rename one."""

    full: bool = False  # no time budgets, and the opt-in cells
    quick: bool = False  # estimates
    data: str = ""  # the data folder
    mpiexec: str = ""  # a command that ends before the number of ranks, such as "srun -n"
    checkpoints: str = "."  # the folder for those of long runs
    notes: str = "."  # the folder where benchmark processes leave notes for the plugin
    networks: str = "{}"  # users' networks as JSON, for benchmarks/custom.py

    @staticmethod
    def from_environment() -> "Options":
        found: dict[str, Any] = {}
        for field in fields(Options):
            if text := os.environ.get(f"FOLDEDDBN_{field.name.upper()}"):
                found[field.name] = text != "0" if field.type is bool else text
        if "data" in found:  # benchmarks run in a scratch folder, where a relative path fails
            found["data"] = str(Path(found["data"]).expanduser().resolve())
        return Options(**found)

    def environment(self) -> dict[str, str]:
        return {
            f"FOLDEDDBN_{name.upper()}": value if isinstance(value, str) else str(int(value))
            for name, value in asdict(self).items()
        }

    @property
    def least_samples(self) -> int:
        """With six a side, asv's rank test cannot reach significance."""
        return 3 if self.quick else 7
