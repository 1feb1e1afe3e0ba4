"""This module finds the setup: the libraries, kernels and threads that can change a time.

The plugin runs this file in each environment.
"""

import json
import platform
from importlib.metadata import distributions
from typing import Any

import numba

from ..backends import open_backend
from ..host import cards, conditions


def loaded() -> dict[str, Any]:
    """Describe the setup. No card is opened, so the GPU's libraries are known by their packages."""
    facts = conditions.facts() | open_backend("cpu").describe()
    # These belong to the machine, the setup's name or a benchmark.
    del facts["cpu"], facts["core"], facts["python"], facts["launched"]
    if cards.gpus():
        names = ("cupy", "nvidia-cublas", "nvidia-cuda-nvrtc")
        facts |= {p.name: p.version for p in distributions() if (p.name or "").startswith(names)}
    return facts | {"os": platform.system(), "numba_cpu": numba.config.CPU_NAME}  # type: ignore[attr-defined]


if __name__ == "__main__":
    print(json.dumps(loaded()))
