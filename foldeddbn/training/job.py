"""A job runs pre-training and fine-tuning, with early stopping and checkpoints."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..backends import Backend
from ..core.finetuning import FineTuner
from ..core.network import Network, floats_in_memory
from ..core.rbm import Pretraining, pretraining_epochs
from ..core.recipes import Recipe
from ..core.trainer import Run, Trainer
from ..errors import UserError
from ..host.load import Load
from ..rows import Rows
from .checkpoints import History, full_identity, load_checkpoint, sampled_identity, save_checkpoint

SAVE_SHARE = 0.02  # Checkpoints take at most this share of the time.
WEIGHT_COPIES = 9  # Fine-tuning with Adam needs eight, and the job keeps the pre-trained weights.
TELLING_ROWS = 10  # Fewer held-out rows than this can favour the mean row by chance.
# After each epoch this is called with the job, the stage, the epochs so far and the error.
OnEpoch = Callable[["Job", str, int, float], None]


@dataclass
class Job:
    backend: Backend
    start: Network
    rows: Rows
    pretraining: Pretraining
    recipe: Recipe
    seed: int = 0
    held_out: Rows | None = None
    patience: int | None = None  # The job stops after this many epochs without a new best.
    checkpoint: Path | None = None
    origin: str = ""  # This names the commit, if the time is to be recorded.
    copies: int = 1  # `rows` holds this many versions of the user's rows, their own first
    must_learn: bool = False  # If this is set, ending no better than the mean row is an error.

    def __post_init__(self) -> None:
        self.run = Run(self.start)
        # The best network has the lowest held-out error, or else is the pre-trained one.
        self.best = self.start
        self.history = History("")
        self._next_save = 0.0
        team = self.backend.team
        if not self.checkpoint and team.size == 1:
            return
        settings = (self.start.sizes, self.backend.precision, len(self.rows), self.seed)
        sampled = sampled_identity(settings, self.pretraining, self.recipe, self.rows, self.start)
        more = (self.patience, self.pretraining.shuffle)
        identity = full_identity(sampled, more, self.start, self.rows, self.held_out)
        if self.checkpoint and self.checkpoint.exists():
            run, best, self.history = load_checkpoint(self.checkpoint)
            if self.history.identity not in (identity, sampled):
                raise UserError(
                    f"{self.checkpoint} is from a run with other data or settings: repeat that "
                    "command to resume it, or delete the file to start afresh."
                )
            self.run = replace(run, network=replace(run.network, scaling=self.start.scaling))
            self.best = replace(best, scaling=self.start.scaling)
        self.history.identity = identity
        if len(set(team.gather((identity, len(self.run.errors))))) > 1:
            raise UserError("The ranks see different data or checkpoints: use a shared folder.")

    def own_rows(self) -> Rows:
        """Return the training rows, without their copies."""
        return self.rows.take(slice(len(self.rows) // self.copies))

    def best_epoch(self) -> int:
        return int(np.argmin(self.history.held_out))

    @property
    def total_epochs(self) -> int:
        return self.pretraining.epochs * self.start.depth + self.recipe.epochs

    def _save(self, snapshot: Callable[[], Run], final: bool = False) -> None:
        """Write the checkpoint, unless that would take more than SAVE_SHARE of the time."""
        began = time.perf_counter()
        if self.checkpoint and self.backend.team.rank == 0 and (final or began > self._next_save):
            save_checkpoint(self.checkpoint, snapshot(), self.best, self.history)
            self._next_save = began + (time.perf_counter() - began) / SAVE_SHARE

    def _judge(self, net: Network) -> None:
        if self.held_out is not None:
            self.history.held_out.append(net.error_on(self.held_out, self.backend))
            if self.history.held_out[-1] == min(self.history.held_out):
                self.best = net

    def _stalled(self) -> bool:
        errors = self.history.held_out
        if not errors or self.patience is None:
            return False
        return len(errors) - 1 - self.best_epoch() >= self.patience

    def _learned(self, *candidates: Network) -> Network:
        """Return the first candidate that beats the mean row, or raise an error if none does."""
        own_rows = self.own_rows()
        rows = self.held_out if self.held_out and len(self.held_out) >= TELLING_ROWS else own_rows
        mean_row = rows.spread(own_rows.mean())
        for net in candidates:
            if (error := net.error_on(rows, self.backend)) <= mean_row:
                return net
        raise UserError(
            f"The network learned nothing: its error is {error:.4g}, and the mean row's "
            f"{mean_row:.4g}. Give it more rows, or check what was read."
        )

    def train(self, on_epoch: OnEpoch = lambda *_: None) -> Run:
        """Run the job to its end, and return the network that is worth keeping."""
        history = self.history
        load = Load()

        def after_epoch(trainer: Trainer, stage: str, earlier: int) -> None:
            nonlocal load
            seconds = time.perf_counter() - load.began
            history.seconds[stage] = history.seconds.get(stage, 0) + seconds
            history.busy_seconds += load.seconds()
            history.origins = sorted({*history.origins, self.origin})
            self._save(trainer.snapshot)
            on_epoch(self, trainer.stage, earlier + len(trainer.errors), trainer.errors[-1])
            load = Load()

        if not history.pretrained:
            batch = min(self.recipe.batch_size, len(self.rows)) // self.backend.team.size
            needed = floats_in_memory(self.start.sizes, batch, WEIGHT_COPIES)
            self.backend.require(FineTuner.stage, needed)
            rbm = None
            inputs = (self.run, self.rows, self.pretraining, self.seed)
            for rbm in pretraining_epochs(self.backend, *inputs):
                after_epoch(rbm, "pretraining", 0)
            self.best = (rbm.snapshot() if rbm else self.run).network
            del rbm  # Fine-tuning needs its memory.
            self.run = Run(self.best)
            history.pretrained = True
            self._judge(self.best)
        tuner = FineTuner(self.backend, self.run, self.rows, self.recipe, self.seed)
        epochs = tuner.epochs()
        while not self._stalled() and next(epochs, None):
            if self.held_out is not None:
                self._judge(tuner.snapshot().network)
            after_epoch(tuner, "finetuning", self.total_epochs - self.recipe.epochs)
        self.run = tuner.result(self.best)
        self._save(lambda: self.run, final=True)
        kept = self.run.network if self.held_out is None else self.best
        if self.must_learn:
            kept = self._learned(kept, self.run.network)
        return self.run if kept is self.run.network else Run(kept, self.run.errors)
