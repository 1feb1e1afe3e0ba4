"""A whole job around the core: pre-training, fine-tuning, early stopping and checkpoints."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from ..backends import Backend
from ..core.finetuning import FineTuner
from ..core.network import Network
from ..core.rbm import Pretraining, pretraining_epochs
from ..core.recipes import Recipe
from ..core.trainer import Run, Trainer
from ..errors import UserError
from ..host.load import Load
from ..rows import Rows
from .checkpoints import History, load_checkpoint, save_checkpoint

SAVE_SHARE = 0.05
Report = Callable[["Job", str, int, float], None]  # with the stage, the epochs so far, the error


@dataclass
class Job:
    backend: Backend
    start: Network
    rows: Rows
    pretraining: Pretraining
    recipe: Recipe
    seed: int = 0
    held_out: Rows | None = None
    patience: int | None = None  # epochs without a new best held-out error
    checkpoint: Path | None = None
    origin: str = ""  # the commit, where the time is to be recorded

    def __post_init__(self) -> None:
        identity = self._identity()
        self.run = Run(self.start)
        self.best = self.start  # by held-out error. Without one it stays the pre-trained network.
        self.history = History(identity)
        if self.checkpoint and self.checkpoint.exists():
            self.run, self.best, self.history = load_checkpoint(self.checkpoint)
            if self.history.identity != identity:
                raise UserError(
                    f"{self.checkpoint} is from a run with other data or settings: repeat that "
                    "command to resume it, or delete the file to start afresh."
                )
        if len(set(self.backend.team.gather((identity, len(self.run.errors))))) > 1:
            raise UserError("The ranks see different data or checkpoints: use a shared folder.")
        self._next_save = 0.0

    def _identity(self) -> str:
        settings = (self.start.sizes, self.backend.precision, len(self.rows), self.seed)
        recipes = (asdict(self.pretraining), asdict(self.recipe))
        digest = hashlib.sha256(repr((settings, recipes)).encode())
        digest.update(self.rows.sample(256).scaled().tobytes())
        digest.update(self.start.weights[0].tobytes())
        return digest.hexdigest()

    @property
    def total_epochs(self) -> int:
        return self.pretraining.epochs * self.start.depth + self.recipe.epochs

    def _save(self, snapshot: Callable[[], Run], final: bool = False) -> None:
        """After every epoch, unless that would take more than SAVE_SHARE of the time."""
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
        return len(errors) - 1 - int(np.argmin(errors)) >= self.patience

    def train(self, report: Report = lambda *_: None) -> Run:
        """Run to the end. After each epoch, call `report`."""
        history = self.history
        load = Load()

        def after_epoch(trainer: Trainer, stage: str, earlier: int) -> None:
            nonlocal load
            seconds = time.perf_counter() - load.began
            history.seconds[stage] = history.seconds.get(stage, 0) + seconds
            history.busy_seconds += load.seconds()
            history.origins = sorted({*history.origins, self.origin})
            self._save(trainer.snapshot)
            report(self, trainer.stage, earlier + len(trainer.errors), trainer.errors[-1])
            load = Load()

        if not history.pretrained:
            rbm = None
            inputs = (self.run, self.rows, self.pretraining, self.seed)
            for rbm in pretraining_epochs(self.backend, *inputs):
                after_epoch(rbm, "pretraining", 0)
            self.best = (rbm.snapshot() if rbm else self.run).network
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
        return self.run if self.held_out is None else Run(self.best, self.run.errors)
