"""A back end does the arithmetic on one device. No other package asks which device it is on."""

import numpy as np
from numpy.typing import DTypeLike

from ..errors import require_choice
from .interface import Backend, Clock, Matrix, Product
from .team import SOLO, Action, Team

__all__ = [
    "PRECISIONS", "SOLO", "Action", "Backend", "Clock", "Matrix", "Product", "Team", "open_backend",
]  # fmt: skip

PRECISIONS = {
    "cpu": ("float32", "float64", "bfloat16"),
    "gpu": ("float32", "float64", "tf32", "bfloat16"),
}
LAUNCHES = {"cpu": ("fused", "plain"), "gpu": ("graph", "plain")}


def open_backend(
    device: str = "cpu", dtype: DTypeLike = "float32", launch: str | None = None,
    team: Team = SOLO, threads: int | None = None,
) -> Backend:  # fmt: skip
    """Open a device's back end.

    Without `launch` it runs in the device's fastest mode. `threads` applies only to the CPU.
    """
    precision = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    require_choice("device", device, PRECISIONS)
    require_choice(f"dtype on the {device.upper()}", precision, PRECISIONS[device])
    if launch is not None:
        require_choice(f"launch on the {device.upper()}", launch, LAUNCHES[device])
    if device == "gpu":
        from .cuda.backend import CudaBackend

        return CudaBackend(precision, team, graphs=launch != "plain")
    from . import cpu

    return cpu.mode(launch, precision == "bfloat16")(precision, team, threads)
