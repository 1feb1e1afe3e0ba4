"""These options say how a run measures. They reach asv's processes as environment variables."""

import math
import os
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from ..errors import require_choice

ON, OFF = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


def _switch(name: str, text: str) -> bool:
    word = text.strip().lower()
    require_choice(f"FOLDEDDBN_{name.upper()}", word, ON + OFF)
    return word in ON


@dataclass(frozen=True)
class Options:
    """Each field travels as the variable FOLDEDDBN_<NAME>.

    Never rename a field, because asv also runs earlier commits, which read these variables.
    """

    full: bool = False  # This lifts the time budgets and runs the opt-in cells.
    opt_in: bool = False  # This runs the opt-in cells and keeps the time budgets.
    deadline: float = math.inf  # No cell starts once `time.time()` has passed this.
    quick: bool = False  # This takes short estimates in place of measurements.
    comparing: bool = False  # A comparison of commits takes all seven samples, however slow.
    samples: int = 0  # Exactly this many are taken, if asv's `-a repeat` has set it.
    data: str = ""  # This folder holds the data sets.
    mpiexec: str = ""  # This command starts MPI's ranks. Their number is appended, as to "srun -n".
    checkpoints: str = "."  # Long runs keep their checkpoints in this folder.
    notes: str = "."  # The benchmarks' processes leave notes for the plugin in this folder.
    networks: str = "{}"  # This JSON describes users' networks to benchmarks/custom.py.
    setup: str = ""  # This is what `setup.py` prints, once that is known.
    news: str = ""  # `news.py` reaches the driver through this file.

    @staticmethod
    def from_environment() -> "Options":
        found: dict[str, Any] = {}
        for field in fields(Options):
            if text := os.environ.get(f"FOLDEDDBN_{field.name.upper()}"):
                kind: Any = field.type
                found[field.name] = _switch(field.name, text) if kind is bool else kind(text)
        if "data" in found:  # Benchmarks run in a scratch folder, where a relative path fails.
            found["data"] = str(Path(found["data"]).expanduser().resolve())
        return Options(**found)

    def environment(self) -> dict[str, str]:
        return {
            f"FOLDEDDBN_{name.upper()}": str(int(value) if isinstance(value, bool) else value)
            for name, value in asdict(self).items()
        }

    def working_in(self, work: Path) -> "Options":
        """Return a copy that keeps its checkpoints under `work`, which is an .asv folder."""
        return replace(self, checkpoints=str(work / "checkpoints"))

    def late(self) -> bool:
        return time.time() > self.deadline

    def cut_short(self, seconds: Sequence[float], budget: float) -> bool:
        """Say whether to stop after samples that took these `seconds`.

        Three are always taken. After that, sampling stops at the deadline, or if one more sample
        would overrun the `budget`.
        """
        if len(seconds) < 3:
            return False
        budgeted = not (self.full or self.comparing or self.samples)
        return self.late() or (budgeted and sum(seconds) + min(seconds) > budget)

    @property
    def least_samples(self) -> int:
        """The usual number is seven, as asv's rank test cannot reach significance with six."""
        return self.samples or (3 if self.quick else 7)
