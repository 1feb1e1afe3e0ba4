"""A recipe holds the settings for fine-tuning."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import UserError, require_choice, require_count
from ..rows import Array
from .optimizers import OPTIMIZERS, Pace

WARM_UP = 0.05  # The linear schedule raises the rate over this fraction of all steps.


@dataclass(frozen=True)
class Recipe:
    """The defaults are the best general recipe that we know. SGD sums over the batch."""

    __module__ = "foldeddbn"  # Pickles store this path, so the class can move.

    epochs: int = 20
    batch_size: int = 128
    optimizer: str = "adam"
    learning_rate: float | None = None
    gradient: str = "exact"
    loss: str = "cross_entropy"
    shuffle: bool = True
    momentum: float | None = None
    schedule: str | None = None
    weight_decay: float = 0.0  # The decay applies to the weights, and not to the biases.

    def __post_init__(self) -> None:
        require_count("epochs", self.epochs, 0)
        require_count("batch_size", self.batch_size)
        require_choice("optimizer", self.optimizer, OPTIMIZERS)
        require_choice("gradient", self.gradient, ("exact", "decoder"))
        require_choice("loss", self.loss, ("cross_entropy", "squared"))
        rate, momentum, schedule = self.pace()
        require_choice("schedule", schedule, ("linear", "constant"))
        if not 0 < rate < math.inf:
            raise UserError(f"learning_rate must be positive and finite, not {rate!r}.")
        if not 0 <= self.weight_decay < math.inf:
            raise UserError(
                f"weight_decay must be finite and at least 0, not {self.weight_decay!r}."
            )
        if not 0 <= momentum < 1:
            raise UserError(f"momentum must be in [0, 1), not {momentum!r}.")

    def pace(self) -> Pace:
        """Return the learning rate, momentum and schedule, with the optimizer's defaults."""
        rate, momentum, schedule = OPTIMIZERS[self.optimizer].DEFAULTS
        return Pace(
            rate if self.learning_rate is None else self.learning_rate,
            momentum if self.momentum is None else self.momentum,
            self.schedule or schedule,
        )

    def is_plain_sgd(self) -> bool:
        _, momentum, schedule = self.pace()
        steady = schedule == "constant" and not (momentum or self.weight_decay)
        return self.optimizer == "sgd" and steady

    def rates(self, epoch: int, steps: int) -> Array:
        """Return the learning rate at each step of an epoch."""
        rate, _, schedule = self.pace()
        if schedule == "constant":
            return np.full(steps, rate)
        done = (epoch + (np.arange(steps) + 0.5) / steps) / self.epochs
        return np.asarray(rate * np.minimum(done / WARM_UP, (1 - done) / (1 - WARM_UP)))
