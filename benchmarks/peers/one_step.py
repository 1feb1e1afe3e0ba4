"""This module makes a peer of a user's file with a function `step`, as docs/peers.md describes."""

import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from foldeddbn.errors import UnavailableError
from foldeddbn.measure import CheckError, checks, reference
from foldeddbn.rows import Array

from .peer import Learner


@contextmanager
def naming_the_line(path: Path) -> Iterator[None]:
    """Add the line number to any error that is raised in the user's file."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        if not lines:
            raise
        message = f"{path.name}, line {lines[-1]}: {type(error).__name__}: {error}"
        kind = UnavailableError if isinstance(error, ModuleNotFoundError) else CheckError
        raise kind(message) from error


def _imported(path: Path) -> ModuleType:
    """Import a file of any name, so that it can import its own helpers with `from . import _x`."""
    spec = spec_from_file_location(f"{__package__}.{path.stem.replace('.', '_')}", path)
    assert spec and spec.loader
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class UsersFile:
    """This wraps a user's file in the parts of a peer that a `Stepper` needs."""

    def __init__(self, path: Path, device: str, precision: str) -> None:
        self.path = path
        self.precision = precision
        self.dtype = "float64" if precision == "float64" else "float32"
        defined = vars(_imported(path))
        if not callable(defined.get("step")):
            raise CheckError(f"{path.name} has no function step(weights, biases, x, rate).")
        for name, asked, usual in (
            ("DEVICES", device, ["cpu"]),
            ("PRECISIONS", precision, ["float32", "float64"]),
        ):
            if asked not in defined.get(name, usual):
                raise UnavailableError(f"{path.name} does not list {asked} in its {name}.")
        self.step = defined["step"]
        self.from_numpy = defined.get("from_numpy", np.asarray)
        self.to_numpy = defined.get("to_numpy", np.asarray)

    def put(self, X: Array) -> Any:
        """Convert a copy of `X`, so that the user's code cannot change the peers' input."""
        floats = np.array(X, self.dtype, order="C")
        return self.from_numpy(floats / 255 if X.dtype == np.uint8 else floats)


class Stepper(Learner):
    def reset(self, parameters: Sequence[Array]) -> None:
        own = [self.peer.put(p) for p in parameters]
        depth = len(own) // 3
        self.weights, self.biases = own[:depth], own[depth:]

    def run(self, X: Any, rates: Array, order: Array | None) -> None:
        for i, rate in enumerate(rates.tolist()):
            x = X[i * self.batch : (i + 1) * self.batch]
            if (new := self.step(self.weights, self.biases, x, rate)) is not None:
                if not (isinstance(new, tuple | list) and len(new) == 2):
                    raise CheckError(
                        "The function step must return None, or the pair (weights, biases)."
                    )
                self.weights, self.biases = new
        for p in (*self.weights, *self.biases):
            # Reading a value waits for a library that works in the background.
            self.peer.to_numpy(p[:1])

    def parameters(self) -> list[Array]:
        return [self.peer.to_numpy(p).copy() for p in (*self.weights, *self.biases)]


def _fault(file: UsersFile, before: list[Array], after: list[Array], changes: list[Array]) -> str:
    """Say what is wrong after a step, in the names of `step`'s arguments, or return ""."""
    depth = len(before) // 3
    names = [f"weights[{k}]" for k in range(depth)] + [f"biases[{k}]" for k in range(2 * depth)]
    if len(after) != len(before):
        return f"It left {len(after)} arrays, and there must be {len(before)}."
    wrong = []
    for name, old, new, change in zip(names, before, after, changes, strict=True):
        if (new.dtype, new.shape) != (file.dtype, old.shape):
            return f"It left {name} as {new.dtype} {new.shape}, not {file.dtype} {old.shape}."
        try:
            checks.require_update([old], [new], [change], file.precision)
        except CheckError:
            wrong.append(f"{checks.relative_error(new.astype('f8') - old, change):.2g} in {name}")
    if not wrong:
        return ""
    allowed = checks.STEP_ERROR[file.precision]
    return f"The update's relative error is {', '.join(wrong)}, and {allowed:g} is allowed."


def check_steps(learner: Stepper, start: Sequence[Array], X: Array, rate: float) -> None:
    """Check two steps on different rows, from non-zero biases, so that every input matters."""
    file = learner.peer
    depth = len(start) // 3
    rng = np.random.default_rng(0)
    learner.reset([*start[:depth], *(rng.normal(0, 0.1, b.shape) for b in start[depth:])])
    for number, rows in enumerate(np.split(X[: 2 * learner.batch], 2), 1):
        x = file.put(rows)
        given = file.to_numpy(x).copy()
        before = learner.parameters()
        learner.run(x, np.array([rate]), None)
        changes = [rate * g for g in reference.descent(before[:depth], before[depth:], given)]
        if fault := _fault(file, before, learner.parameters(), changes):
            raise CheckError(f"Step {number} of {file.path.name} is not the reference's. {fault}")
        if not np.array_equal(file.to_numpy(x), given):
            raise CheckError(f"The step of {file.path.name} changed x, which it may only read.")
