"""A benchmark's process uses this module to report progress to the command that started it.

asv holds a process's output back until it ends, so the news is appended to a file instead.
"""

import json
from functools import cache
from typing import Any

from .options import Options


def tell(**news: Any) -> None:
    if path := Options.from_environment().news:
        with open(path, "a", encoding="utf-8") as file:
            file.write(json.dumps(news) + "\n")


@cache
def tell_of_compiling() -> None:
    """Start to report whenever Numba compiles something that its cache lacks."""
    from numba.core import event

    class Compiling(event.Listener):
        def on_start(self, _: Any) -> None:
            tell(say="Compiling the CPU's kernels for this step. Later runs reuse them.")

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Compiling())
