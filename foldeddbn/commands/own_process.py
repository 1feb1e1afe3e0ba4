"""A command opens the GPU only in a child process, which then ends.

A GPU in exclusive mode serves one process at a time, and asv's processes need it next.
"""

import os
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

from ..backends import open_backend
from ..errors import UserError
from ..host import cards

T = TypeVar("T")


def in_own_process(function: Callable[..., T], *args: Any) -> T:
    os.environ.update(cards.SAME_ORDER)
    with ProcessPoolExecutor(1, get_context("spawn")) as child:
        return child.submit(function, *args).result()


def _describe_gpu() -> dict[str, Any]:
    return open_backend("gpu", launch="plain").describe()


def gpu_problem(log: Path) -> str | None:
    """Open the GPU and compile its kernels, and return the reason if that fails.

    The log receives the traceback of a failure, or else the GPU's description.
    """
    with log.open("a") as file:
        try:
            print("The GPU:", in_own_process(_describe_gpu), file=file)
        except Exception as error:
            traceback.print_exc(file=file)
            known = isinstance(error, UserError)
            return str(error) if known else f"The GPU failed to open ({error!r}): see {log}."
    return None
