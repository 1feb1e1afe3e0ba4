"""These are the user's options for training. The command line imports them without NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """A setting that is None is chosen automatically, mostly by the size of the data."""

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
