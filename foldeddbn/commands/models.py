"""`foldeddbn train` and `foldeddbn encode`."""

import os
import sys
import traceback
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from ..backends import SOLO, Team, open_backend
from ..core.network import PASS_ROWS, Network
from ..data.file_options import FileOptions
from ..data.user_files import read_data
from ..errors import DivergenceError, UserError
from ..files import replacing, require_writable
from ..training.defaults import make_job
from ..training.settings import Settings
from .progress import epoch_bar

RANK_COUNTS = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")  # set by launchers
FAR_OUTSIDE = 10  # times the training range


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


def _train(
    path: Path, reading: FileOptions, settings: Settings, seed: int, out: Path, team: Team
) -> None:
    leader = team.rank == 0
    say = Console(quiet=not leader, markup=False, highlight=False, soft_wrap=True).print
    checkpoint = out.parent / f"{out.name}.checkpoint"
    picture = out.parent / f"{out.stem}-training.png"
    if leader:
        require_writable(out, path)
        require_writable(picture, path)
    data = read_data(path, reading)
    job = make_job(data.X, settings, seed, team, checkpoint)
    units = "Gaussian" if job.start.gaussian else "logistic"
    say(f"{path}: {len(data.X):,} rows of {data.X.shape[1]:,} columns, for {units} visible units.")
    if data.left_out:
        say(f"Left out: {', '.join(data.left_out)}.")
    if job.run.errors:
        say(f"Resuming from {checkpoint}.")
    try:
        with epoch_bar(silent=not leader) as show:
            run = job.train(show)
    except DivergenceError:
        if leader:
            checkpoint.unlink(missing_ok=True)  # it could only diverge again
        raise
    if leader:
        from ..report.pictures import training_picture

        replace(run.network, columns=tuple(data.columns)).save(out)
        checkpoint.unlink()
        training_picture(picture, run, job.history.held_out, job.held_out or job.rows, data.shape)
    if errors := job.history.held_out:
        best = int(np.argmin(errors))
        say(f"Held-out error {errors[best]:.5g}, after epoch {best} of {len(run.errors)}.")
    say(f"Wrote {out} and {picture}.")


def encode(model: Path, path: Path, reading: FileOptions, device: str, out: Path) -> None:
    if out.suffix.lower() != ".npy":
        raise UserError(f"Cannot write {out}: the codes are a .npy file.")
    require_writable(out, model, path)
    net = Network.load(model)
    rows = net.rows(read_data(path, reading).in_order(net.columns))
    backend = open_backend(device, net.dtype)
    sample = rows.sample(1000)
    if not net.gaussian and abs(sample.scaled()).max() > FAR_OUTSIDE:
        low, span = rows.scaling.offset[0], rows.scaling.span[0]
        raise UserError(
            f"{model} was trained on values from {low:g} to {low + span:g}, and {path} reaches "
            f"{abs(sample.raw()).max():g}: give it the same units."
        )
    shape = (len(rows), net.sizes[-1])
    blocks = net.passes(rows, range(net.depth), backend)
    total = -(-len(rows) // PASS_ROWS)
    console = Console(stderr=True)
    with replacing(out) as draft, draft.open("wb") as file:
        header = {"descr": backend.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for _, codes in track(blocks, "Encoding", total, console=console, transient=True):
            file.write(backend.download(codes).tobytes())
    print(f"Wrote {shape[0]:,} rows of {shape[1]} codes to {out}.")
