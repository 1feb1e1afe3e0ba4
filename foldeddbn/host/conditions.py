"""This module records what ran a measurement, and warns of what may have spoiled it."""

import platform
import time
from importlib.metadata import version
from typing import Any

from joblib import cpu_count
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

from . import cards, hardware, load

# OpenBLAS's x86 kernels use vectors of these widths. The older kernels use 128 bits.
VECTOR_BITS = dict.fromkeys(("SapphireRapids", "Cooperlake", "SkylakeX"), 512)
VECTOR_BITS |= dict.fromkeys(("Zen", "Haswell"), 256)
WATCH_SECONDS = 0.3  # In this time, the rounding to `load.TICK` cannot look like a busy machine.


def facts() -> dict[str, Any]:
    return {
        "cpu": hardware.cpu_model(),
        "core": get_host_cpu_name(),
        "usable_cores": cpu_count(),
        "python": platform.python_version(),
        "gpu_driver": getattr(cards.in_use(), "driver", None),
    } | {name: version(name) for name in ("numpy", "scipy", "numba")}


def warnings(facts: dict[str, Any], busy_cores: float) -> list[str]:
    found = []
    if busy_cores > max(0.25, load.tolerated(facts.get("threads", 1))):
        found.append(
            f"The machine was busy: other work took {busy_cores:.1f} cores. Stop it and run again."
        )
    if fault := facts.get("graph_fault"):
        found.append(f"Plain launches took the place of CUDA graphs: {fault}")
    if settings := facts.get("numba_settings"):
        found.append(f"Numba compiles with {settings}, so its code may be slower than usual.")
    if (most := facts.get("blas_threads")) and most < facts.get("threads", 0):
        found.append(
            f"The matrix library stops at {most} threads, so Figure 4 has {most} and the tables "
            f"have {facts['threads']}. Set OMP_NUM_THREADS={most} to give both the same."
        )
    features = get_host_cpu_features()
    kernel = facts.get("blas_kernel")
    supported = 512 if features.get("avx512f") else 256 if features.get("avx2") else 0
    if facts.get("blas") == "openblas" and (used := VECTOR_BITS.get(str(kernel), 128)) < supported:
        found.append(
            f"OpenBLAS runs its {kernel} kernel, tuned for {used}-bit vectors, on a "
            f"{supported}-bit CPU. Unset OPENBLAS_CORETYPE, or upgrade SciPy."
        )
    return found


def current_warnings(facts: dict[str, Any]) -> list[str]:
    """Watch the machine's load for a moment, and return the warnings that a run would get."""
    watched = load.Load()
    time.sleep(WATCH_SECONDS)
    return warnings(facts, watched.cores())
