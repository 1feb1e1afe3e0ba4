"""Pre-training, fine-tuning and the benchmarks all use the epoch loop in this module."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..backends import Action, Backend, Clock, Matrix
from ..backends.plan import KEY, MOMENTUM, RATE, batch_sizes, plan_for
from ..errors import DivergenceError, require_count
from ..rows import Array, Rows
from .network import Network
from .optimizers import Optimizer

BLOWN_UP = 1e4  # No parameter of a sound network comes near this size.


@dataclass(frozen=True)
class Run:
    """A run holds all that training needs to resume, given the same data and settings."""

    __module__ = "foldeddbn"  # Pickles store this path, so the class can move.

    network: Network
    # Each epoch has one error, to which each batch contributes before its update.
    errors: list[float] = field(default_factory=list)
    # The moments are the optimizer's state.
    moments: list[Array] = field(default_factory=list, repr=False)


class Trainer(ABC):
    """Random numbers depend only on the seed and the epoch, so a run can resume at any epoch."""

    stage: str
    parameters: list[Matrix]
    optimizer: Optimizer

    def __init__(
        self, backend: Backend, start: Run, rows: Rows, batch_size: int, shuffle: bool, seed: int
    ) -> None:
        require_count("seed", seed, 0)
        start.network.require_shapes()
        self.backend = backend
        self.start = start
        self.rows = rows
        self.shuffle = shuffle
        self.seed = seed
        self.errors = list(start.errors)
        self.batch = min(batch_size, len(rows))
        # No process gets more rows of a batch than this.
        self.rank_batch = math.ceil(self.batch / backend.team.size)
        self.feed = backend.feed(rows, self.rank_batch, reused=True)
        # The product ones.T @ d sums the columns of d.
        self.ones = backend.upload(np.ones((2 * self.rank_batch, 1)))
        self._steps: dict[tuple[int, bool], list[Action]] = {}

    @abstractmethod
    def phases(self, share: slice) -> Sequence[Action]:
        """Return the phases of a step, for this process's `share` of a batch."""

    @abstractmethod
    def schedule(self, sizes: Array) -> tuple[Array | float, float]:
        """Return the rates and the momentum for the next epoch, whose batches have `sizes`."""

    @abstractmethod
    def assemble(self, parameters: list[Array]) -> Network: ...

    @property
    def epochs_done(self) -> int:
        return len(self.errors)

    def _step(self, size: int, phases_apart: bool) -> list[Action]:
        """Return the recorded step for `size` rows, as one action or as one for each phase."""
        if (size, phases_apart) not in self._steps:
            phases = self.phases(self.backend.team.share(size))

            def whole_step() -> None:
                for phase in phases:
                    phase()

            parts = phases if phases_apart else [whole_step]
            self._steps[size, phases_apart] = [self.backend.record(part) for part in parts]
        return self._steps[size, phases_apart]

    def epoch(self, clock: Clock | None = None, batches: int | None = None) -> float:
        """Train on every row, or on the first few `batches`. A `clock` marks each phase."""
        team = self.backend.team
        rng = np.random.default_rng([self.seed, len(self.errors)])
        order = rng.permutation(self.rows.index) if self.shuffle else self.rows.index
        sizes = batch_sizes(len(order), self.batch)[:batches]
        own_rows = [order[i * self.batch :][team.share(size)] for i, size in enumerate(sizes)]
        plan = plan_for([len(rows) for rows in own_rows])
        plan[:, RATE], plan[:, MOMENTUM] = self.schedule(np.array(sizes))
        plan[:, KEY] = rng.integers(2**53, size=len(plan))
        mark = clock.mark if clock else lambda: None
        with self.backend.working():
            mark()
            for step in self.feed.steps(np.concatenate(own_rows), plan):
                for part in self._step(sizes[step], phases_apart=clock is not None):
                    part()
                    mark()
        self.errors.append(sum(team.gather(self.backend.take_error())) / sum(sizes))
        if not np.isfinite(self.errors[-1]):
            raise DivergenceError(self.stage, self.epochs_done)
        return self.errors[-1]

    def snapshot(self) -> Run:
        parameters = [self.backend.download(p) for p in self.parameters]
        if not all(p.min() > -BLOWN_UP and p.max() < BLOWN_UP for p in parameters):
            raise DivergenceError(self.stage, self.epochs_done)
        moments = [self.backend.download(m) for m in self.optimizer.moments]
        return Run(self.assemble(parameters), list(self.errors), moments)
