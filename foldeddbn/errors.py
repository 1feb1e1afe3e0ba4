"""These errors have a message for the user, which the command line prints without a traceback."""

from collections.abc import Collection
from numbers import Integral


class UserError(ValueError):
    """The user's input or settings cannot be used."""


class DivergenceError(UserError):
    """Training diverged, or the network collapsed to answering the mean row."""

    def __init__(self, stage: str, epoch: int) -> None:
        super().__init__(stage, epoch)
        self.stage, self.epoch = stage, epoch

    def __str__(self) -> str:
        return f"{self.stage} diverged in epoch {self.epoch}: lower the learning rate."


class UnavailableError(UserError):
    """This machine lacks the device, library, data or memory. Benchmarks record a skip."""


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise UserError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def require_count(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise UserError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def require_memory(what: str, needed: float, free: float | None = None) -> None:
    """Raise an error if `needed` bytes exceed `free`, which defaults to the free memory."""
    # Looking up the free memory would take longer than work this small.
    if free is None and needed < 2**20:
        return
    from .memory import free_memory

    free = free_memory() if free is None else free
    if needed > free:
        raise UnavailableError(
            f"{what} needs {needed / 2**30:,.1f} GiB of memory, "
            f"and {free / 2**30:,.1f} GiB is free."
        )
