"""`foldeddbn train` trains a network on a user's file, and says how well it did."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from ..backends import SOLO, Team, open_backend
from ..core.trainer import Run
from ..data.file_options import FileOptions
from ..data.user_files import read_data
from ..errors import DivergenceError, UserError
from ..files import require_writable
from ..training.defaults import make_job
from ..training.job import TELLING_ROWS, Job
from ..training.pca import PCA
from ..training.settings import Settings
from .progress import epoch_bar

# MPI's launchers set one of these to the number of ranks.
RANK_COUNTS = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


def train(path: Path, reading: FileOptions, settings: Settings, seed: int, out: Path) -> None:
    if all(os.environ.get(name, "1") == "1" for name in RANK_COUNTS):
        _train(path, reading, settings, seed, out, SOLO)
        return
    from ..backends.mpi import MpiTeam

    team = MpiTeam()
    if team.size == 1:
        raise UserError("The ranks cannot see each other: use the launcher of mpi4py's own MPI.")
    try:
        _train(path, reading, settings, seed, out, team)
    except Exception as error:
        message = str(error) if isinstance(error, UserError) else traceback.format_exc()
        team.fail(lambda: print(f"Error: {message}", file=sys.stderr, flush=True))
        sys.exit(1)


@contextmanager
def _sole_writer(out: Path) -> Iterator[None]:
    path = out.parent / f"{out.name}.lock"
    try:
        held = FileLock(path).acquire(timeout=0)
    except Timeout:
        raise UserError(f"Another run is training {out}: wait, or choose another --out.") from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # On Windows the lock removes its own file.
                path.unlink()


def _verdict(job: Job, run: Run, device: str) -> str:
    """Describe the network's error beside that of PCA, which learns from the same rows."""
    own_rows = job.own_rows()
    rows = job.held_out or own_rows
    codes = run.network.sizes[-1]
    pca = PCA.of(own_rows, codes, open_backend(device, run.network.dtype))
    theirs, mean_row = pca.error(rows), rows.spread(pca.mean)
    ours = float(np.mean(run.network.row_errors(rows)))
    if job.held_out:
        epoch = job.best_epoch() if run.network is job.best else len(run.errors)
        text = f"Held-out error {ours:.5g} on {len(rows):,} rows, after epoch {epoch} of "
        text += f"{len(run.errors)}."
    else:
        text = f"Training error {ours:.5g}, with no rows held out."
    text += f" PCA with {codes} codes has {theirs:.5g}, and the mean row {mean_row:.5g}."
    if job.held_out and len(rows) < TELLING_ROWS:
        text += " So few rows can favour any of them by chance."
    elif mean_row < ours:
        return f"{text}\nPCA is better here, and so is the mean row."
    return f"{text}\nPCA is better here." if theirs < ours else text


def _train(
    path: Path, reading: FileOptions, settings: Settings, seed: int, out: Path, team: Team
) -> None:
    leader = team.rank == 0
    checkpoint = out.parent / f"{out.name}.checkpoint"
    picture = out.parent / f"{out.stem}-training.png"
    if leader:
        require_writable(out, path)
        require_writable(picture, path)
    with _sole_writer(out) if leader else nullcontext():
        data = read_data(path, reading)
        if leader:
            print(data.described(path), flush=True)
        job = make_job(data.X, settings, seed, team, checkpoint)
        if leader:
            units = "Gaussian" if job.start.gaussian else "logistic"
            print(f"Layers {'-'.join(map(str, job.start.sizes))}, with {units} visible units.")
            if job.run.errors:
                print(f"Resuming from {checkpoint}.")
        try:
            with epoch_bar(silent=not leader) as show:
                run = job.train(show)
        except DivergenceError:
            if leader:
                checkpoint.unlink(missing_ok=True)  # Resuming could only diverge again.
            raise
        if not leader:
            return
        from ..report.pictures import training_picture

        replace(run.network, columns=tuple(data.columns), source=data.source).save(out)
        checkpoint.unlink()
        training_picture(picture, run, job.history.held_out, job.held_out or job.rows, data.shape)
    print(f"Wrote {out} and {picture}.")
    print(_verdict(job, run, settings.device))
