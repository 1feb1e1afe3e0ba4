"""What a user can say about training. The command line imports this, so it needs no NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """None means: choose by the size of the data."""

    layers: Sequence[int] | None = None
    epochs: int | None = None
    pretrain_epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    holdout: float = 0.1
    patience: int | None = None
    scaling: str = "auto"
    device: str = "cpu"
    dtype: str = "float32"
    launch: str | None = None
    swap_noise: float | None = None
