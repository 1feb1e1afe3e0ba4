"""Finds the instructions and the settings with which Numba compiles."""

from typing import Any

import numba
from llvmlite import binding
from numba.core.codegen import get_host_cpu_features

_config: Any = numba.config
_listed = get_host_cpu_features() if _config.CPU_FEATURES is None else _config.CPU_FEATURES
FEATURES = {name[1:] for name in _listed.split(",") if name.startswith("+")}

WIDE_FMA = {"avx2", "fma"} <= FEATURES  # Every CPU with AVX-512 has these too.
VECTOR_BYTES = 64 if "avx512f" in FEATURES else 32 if "avx" in FEATURES else 16
BFLOAT16 = "avx512bf16" in FEATURES
# A core has at least this much L2 cache. Only AMD's CPUs have sse4a.
L2_BYTES = 2**20 if VECTOR_BYTES == 64 else 2**19 if "sse4a" in FEATURES else 2**18


def _unusual_settings() -> str:
    """List those of Numba's settings that change the compiled code and are not the defaults."""
    lost_avx = not _config.ENABLE_AVX and binding.get_host_cpu_features().get("avx")
    settings = {  # Each has its value, and then its default.
        "OPT": ("max" if _config.OPT.is_opt_max else int(_config.OPT), 3),
        "LOOP_VECTORIZE": (_config.LOOP_VECTORIZE, 1),
        "SLP_VECTORIZE": (_config.SLP_VECTORIZE, 0),
        "ENABLE_AVX": (0 if lost_avx else 1, 1),
        "CPU_NAME": (_config.CPU_NAME, None),
        "CPU_FEATURES": (_config.CPU_FEATURES, None),
        "BOUNDSCHECK": (_config.BOUNDSCHECK or 0, 0),
        "DEBUGINFO": (_config.DEBUGINFO_DEFAULT, 0),
    }
    unusual = {name: value for name, (value, default) in settings.items() if value != default}
    return " ".join(f"NUMBA_{name}={value}" for name, value in unusual.items())


SETTINGS = _unusual_settings()
