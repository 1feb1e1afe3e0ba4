"""Where the arithmetic happens. Nothing outside this package asks which device it is on."""

import numpy as np
from numpy.typing import DTypeLike

from ..errors import require_choice
from .interface import Backend, Clock, Matrix
from .team import SOLO, Action, Team

__all__ = ["PRECISIONS", "SOLO", "Action", "Backend", "Clock", "Matrix", "Team", "open_backend"]

PRECISIONS = {"cpu": ("float32", "float64"), "gpu": ("float32", "float64", "tf32", "bfloat16")}
LAUNCHES = {"cpu": ("plain",), "gpu": ("graph", "plain")}  # the fastest first


def open_backend(
    device: str = "cpu", dtype: DTypeLike = "float32", launch: str | None = None, team: Team = SOLO
) -> Backend:
    precision = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    require_choice("device", device, PRECISIONS)
    require_choice(f"dtype on the {device.upper()}", precision, PRECISIONS[device])
    launch = LAUNCHES[device][0] if launch is None else launch
    require_choice(f"launch on the {device.upper()}", launch, LAUNCHES[device])
    if device == "gpu":
        from .cuda.backend import CudaBackend

        return CudaBackend(precision, team, graphs=launch == "graph")
    from .cpu.backend import CpuBackend

    return CpuBackend(precision, team)
