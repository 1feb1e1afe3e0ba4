"""This is the asv suite.

asv runs this folder against any commit's package, so the package must keep the names used here.
"""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from inspect import signature
from typing import Any

from foldeddbn.errors import UnavailableError

NETWORKS = ("mnist", "olivetti")
DEVICES = ("cpu", "gpu")
PAPER_PRECISIONS = ("float32", "float64")
PRECISIONS = (*PAPER_PRECISIONS, "tf32", "bfloat16")
LAUNCHES = ("plain", "graph", "fused")
PHASES = dict.fromkeys(("fp", "bp", "wu", "overall"), "seconds")


def call(name: str, assumes: dict[str, Any] | None = None, **fixed: Any) -> Callable[..., Any]:
    """Return a `measure` method that passes a cell's values to the function called `name`.

    The function must take every axis, except one whose only value is given in `assumes`. It also
    gets the options, if it takes them. It is imported late, because asv loads the whole suite for
    every cell. The benchmark is skipped at a commit that lacks the function or the cell's `launch`.
    """

    def measure(self: object, **given: Any) -> Any:
        module, _, attribute = name.partition(":")
        function = find_spec(module) and getattr(import_module(module), attribute, None)
        if not function:
            raise UnavailableError(f"This commit has no {name}.")
        if "launch" in given:
            launches = import_module("foldeddbn.backends").LAUNCHES[given["device"]]
            if given["launch"] not in launches:
                raise UnavailableError(f"This commit has no {given['launch']} mode.")
        taken = signature(function).parameters
        for axis, value in given.items():
            if axis not in (*taken, "options") and (axis, value) not in (assumes or {}).items():
                raise TypeError(f"{name} does not read the axis {axis}, so {value!r} cannot run.")
        return function(**fixed, **{key: given[key] for key in given if key in taken})

    return measure
