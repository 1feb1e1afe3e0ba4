"""The CPU back end has two modes: `plain` calls the BLAS library, and `fused` does without."""

from functools import cache
from typing import Any

from ...errors import UnavailableError, UserError


@cache
def mode(launch: str | None, bfloat16: bool) -> Any:
    """Return the back end's class. The default is fused on a CPU with AVX2 and FMA."""
    from numba import config

    from .features import WIDE_FMA

    if config.DISABLE_JIT:  # type: ignore[attr-defined]
        raise UnavailableError("The CPU's kernels must be compiled: unset NUMBA_DISABLE_JIT.")
    if launch == "fused" or (launch is None and (WIDE_FMA or bfloat16)):
        from .fused import FusedBackend

        return FusedBackend
    if bfloat16:
        raise UserError("The CPU's BLAS library has no bfloat16: use launch='fused'.")
    from .plain import PlainBackend

    return PlainBackend
