"""A process holds one set of streams, handles and kernels on a card, which its back ends share."""

import warnings
from functools import cache
from pathlib import Path
from typing import Any

from ...errors import UnavailableError, UserError
from .. import plan
from . import cublas, libraries
from .matrix import ALIGN

LANES = 4  # The weight update runs on this many streams.
ERROR_SLOTS = 64  # The error has this many partial sums, so blocks seldom wait for each other.


def kernel_source(dtype: str) -> str:
    names = {name: getattr(plan, name) for name in ("START", "RATE", "MOMENTUM", "KEY")}
    names |= {"ALIGN": ALIGN, "ERROR_SLOTS": ERROR_SLOTS}
    names["real"] = "double" if dtype == "float64" else "float"
    defines = "".join(f"#define {name} {value}\n" for name, value in names.items())
    return defines + Path(__file__).with_name("kernels.cu").read_text()


class Card:
    def __init__(self, cupy: Any, number: int) -> None:
        self.cupy = cupy
        properties = cupy.cuda.runtime.getDeviceProperties(number)
        self.name: str = properties["name"].decode()
        self.capability = float("{major}.{minor}".format(**properties))
        self.memory = f"{round(properties['totalGlobalMem'] / 2**30)}GB"
        libraries.require_matching(cupy, self.capability)
        try:
            streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(1 + LANES)]
            workspaces = [cupy.empty(cublas.WORKSPACE_BYTES, "u1") for _ in streams]
        except (RuntimeError, MemoryError) as error:
            raise UnavailableError(
                f"The GPU cannot be opened ({error}): see in nvidia-smi what else is using it."
            ) from error
        self.main, *self.lanes = map(cublas.Handle, streams, workspaces)
        self.graphs_tried: set[str] = set()  # Graphs have been checked in these precisions.
        self.graph_fault: str | None = None
        self._kernels: dict[tuple[str, str], Any] = {}

    def kernel(self, dtype: str, name: str) -> Any:
        """Return a kernel. The first call for each `dtype` is slow, as NVRTC compiles them all."""
        if (dtype, name) not in self._kernels:
            kernel = self.cupy.RawKernel(kernel_source(dtype), name)
            try:
                kernel.compile()
            except self.cupy.cuda.compiler.CompileException as error:
                raise UserError(
                    f"NVRTC cannot compile foldeddbn's kernels for the {self.name}. Please report "
                    f"this, with what NVRTC says:\n{error}"
                ) from error
            self._kernels[dtype, name] = kernel
        return self._kernels[dtype, name]

    def give_up_graphs(self, fault: str) -> None:
        if not self.graph_fault:
            self.graph_fault = fault
            warnings.warn(f"Plain launches replace CUDA graphs, as {fault}", stacklevel=2)

    def describe(self) -> dict[str, Any]:
        runtime = self.cupy.cuda.runtime
        return {
            "gpu": self.name,
            "gpu_memory": self.memory,
            "capability": self.capability,
            "cuda_driver": runtime.driverGetVersion(),
            "cuda_runtime": runtime.runtimeGetVersion(),
            "cublas": self.main.version(),
            "nvrtc": "{}.{}".format(*self.cupy.cuda.nvrtc.getVersion()),
            "cupy": self.cupy.__version__,
        }


open_card = cache(Card)
