"""What the CPU that Numba compiles for can do."""

from typing import Any

import numba
from numba.core.codegen import get_host_cpu_features

_config: Any = numba.config
_listed = get_host_cpu_features() if _config.CPU_FEATURES is None else _config.CPU_FEATURES
FEATURES = {name[1:] for name in _listed.split(",") if name.startswith("+")}

WIDE_FMA = {"avx2", "fma"} <= FEATURES  # every CPU with AVX-512 has these too
VECTOR_BYTES = 64 if "avx512f" in FEATURES else 32 if "avx" in FEATURES else 16
BFLOAT16 = "avx512bf16" in FEATURES
# A core's L2 cache, at least. Only AMD's have sse4a.
L2_BYTES = 2**20 if VECTOR_BYTES == 64 else 2**19 if "sse4a" in FEATURES else 2**18
