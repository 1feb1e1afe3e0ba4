"""A folded deep belief network, and the benchmarks that measure it.

Names load on first use: asv's plugin and `foldeddbn --help` must start without NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import DivergenceError, UserError
    from .finetuning import finetune
    from .inputs import Scaling
    from .loop import Run
    from .network import Network
    from .rbm import pretrain
    from .recipes import Recipe

__all__ = [
    "DivergenceError", "Network", "Recipe", "Run", "Scaling", "UserError", "finetune", "pretrain",
]  # fmt: skip

_MODULES = ("errors", "inputs", "recipes", "network", "loop", "rbm", "finetuning")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f".{module}", __name__) for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__
