"""This package trains a folded deep belief network, and measures how fast it does so.

Each name below is imported on first use, because asv's plugin and `foldeddbn --help` must start
without NumPy.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .core.finetuning import finetune as finetune
    from .core.network import Network as Network
    from .core.rbm import pretrain as pretrain
    from .core.recipes import Recipe as Recipe
    from .core.trainer import Run as Run
    from .errors import DivergenceError as DivergenceError
    from .errors import UserError as UserError
    from .rows import Scaling as Scaling

_HOMES = {
    "DivergenceError": ".errors",
    "Network": ".core.network",
    "Recipe": ".core.recipes",
    "Run": ".core.trainer",
    "Scaling": ".rows",
    "UserError": ".errors",
    "finetune": ".core.finetuning",
    "pretrain": ".core.rbm",
}
__all__ = list(_HOMES)

# Pickles of release 0.1.0 look for their classes in these modules, so each is an alias of this one.
for _pickled in ("inputs", "loop", "network", "recipes"):
    sys.modules[f"{__name__}.{_pickled}"] = sys.modules[__name__]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
