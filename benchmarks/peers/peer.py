"""These classes define what each peer offers.

This folder has no __init__.py, so asv does not search it for benchmarks.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from typing import Any

from foldeddbn import Recipe
from foldeddbn.errors import UnavailableError
from foldeddbn.rows import Array

from . import dropped

LIBRARIES = {"numpy": "numpy", "torch": "torch", "torch_compile": "torch", "jax": "jax"}


class Learner(ABC):
    """A learner trains one model. Its parameters are weights and then biases, as in `Network`."""

    def __init__(
        self, peer: Any, parameters: Sequence[Array], batch: int, step: Callable[..., Any]
    ) -> None:
        self.peer = peer
        self.batch = batch
        self.step = step
        self.reset(parameters)

    @abstractmethod
    def reset(self, parameters: Sequence[Array]) -> None:
        """Start again from these parameters, and forget the optimizer's state."""

    @abstractmethod
    def run(self, X: Any, rates: Array, order: Array | None) -> None:
        """Take one step for each rate, and return when the work is done.

        Each line of `order` lists the rows of one batch. If it is None, the rows are taken in turn.
        """

    @abstractmethod
    def parameters(self) -> list[Array]: ...


@dataclass
class Peer(ABC):
    name: str
    device: str
    precision: str

    @abstractmethod
    def __post_init__(self) -> None:
        """Raise UnavailableError if the library lacks this device or precision."""

    @property
    def dtype(self) -> str:
        return "float64" if self.precision == "float64" else "float32"

    @abstractmethod
    def put(self, X: Array) -> Any:
        """Copy `X` to the device as floats. Pixels of type uint8 are scaled to [0, 1]."""

    @abstractmethod
    def hidden(self, X: Any, w: Array, bias: Array) -> Any: ...

    @abstractmethod
    def tuner(self, parameters: Sequence[Array], recipe: Recipe) -> Learner:
        """Return a learner that fine-tunes a folded network with the exact gradient."""

    @abstractmethod
    def rbm(
        self, parameters: Sequence[Array], batch: int, momentum: float, linear: bool
    ) -> Learner:
        """Return a CD-1 learner for the weights, the hidden bias and the visible bias."""


def open_peer(name: str, device: str, precision: str) -> Peer:
    try:
        module = import_module(f".with_{LIBRARIES[name]}", __package__)
    except ImportError as error:
        raise UnavailableError(f"{name} needs the peers extra ({error}).") from None
    peer: Peer = module.Implementation(name, device, precision)
    return peer


def peer_version(name: str) -> str:
    if path := dropped.files().get(name):
        return dropped.digest(path)
    return version((LIBRARIES | {"sklearn": "scikit-learn"}).get(name, name))
