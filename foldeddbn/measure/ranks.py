"""This module times data-parallel epochs over MPI. `data_parallel` runs it on every rank."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ..backends import open_backend
from ..core.network import operations
from ..errors import UnavailableError
from ..host import cards
from . import CheckError, Measurement
from .checks import check_backend
from .epochs import PHASES
from .options import Options
from .sampling import timed
from .step_checks import check_step, rewinder
from .workloads import Workload

STEPS = 10
# This marks the result, because NCCL_DEBUG and launchers write to the same output.
MARK = "foldeddbn measured: "


def mpiexec() -> str | None:
    """Find mpiexec, first beside the interpreter, which is where the mpich wheel puts it."""
    return shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")


def _launcher(ranks: int, device: str, options: Options) -> list[str]:
    """Return the command that starts the ranks, up to their number.

    This opens no card, because a card in exclusive mode would then be closed to the ranks.
    """
    if options.mpiexec:
        # A path on Windows must keep its backslashes.
        words = shlex.split(options.mpiexec, posix=os.name != "nt")
        return [word.strip('"') for word in words]
    if device == "gpu":
        places, kind = len(cards.visible()), "GPUs"
    else:
        places, kind = open_backend().describe()["threads"], "cores"
    if ranks > places:
        raise UnavailableError(
            f"This host has {places} {kind}. To start ranks on other hosts, set FOLDEDDBN_MPIEXEC."
        )
    if program := mpiexec():
        return [program, "-n"]
    raise UnavailableError("mpiexec is not installed.")


def data_parallel(mode: str, ranks: int, device: str, options: Options) -> Measurement:
    """The ranks share one batch if `mode` is "strong", and have one each if it is "weak"."""
    line = [*_launcher(ranks, device, options), str(ranks), sys.executable, "-m", "mpi4py"]
    line += ["-m", __name__, mode, device, str(options.least_samples)]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}
    job = subprocess.run(line, env=one_thread, capture_output=True, text=True)
    if job.returncode:
        missing = "UnavailableError" in job.stderr or "No module named" in job.stderr
        raise (UnavailableError if missing else CheckError)(job.stderr.strip()[-300:])
    return Measurement(**json.JSONDecoder().raw_decode(job.stdout.partition(MARK)[2])[0])


def _rank(mode: str, device: str, samples: str) -> None:
    """Do one rank's part of the measurement. Rank 0 prints the result.

    The whole team takes turns with rank 0 alone, so that the speedup is a ratio within one run.
    """
    from ..backends.mpi import MpiTeam

    team = MpiTeam()
    backend = open_backend(device, "float32", team=team)
    work = Workload.of_paper("mnist")
    batch = work.batch_size * (team.size if mode == "weak" else 1)
    X = np.resize(work.X, (STEPS * batch, work.sizes[0]))
    tuner = replace(work, X=X, batch_size=batch).tuner(backend, "exact")
    alone = work.tuner(open_backend(device, "float32"), "exact")
    clock = backend.clock()
    check_backend(alone.backend)
    check_step(tuner, clock)
    check_step(tuner)
    check_step(alone)
    rewind, rewind_alone = rewinder(tuner), rewinder(alone)
    series: dict[str, list[float]] = {name: [] for name in (*PHASES, "communication", "overall")}
    one_rank = []
    for _ in range(int(samples)):
        rewind()
        rewind_alone()
        if team.rank == 0:
            one_rank.append(timed(alone.backend, lambda: alone.epoch(batches=STEPS)))
        barrier = team.world.Ibarrier()
        while not barrier.Test():  # A blocking barrier would spin beside the lone rank.
            time.sleep(0.001)
        team.seconds = 0.0
        overall = timed(backend, lambda: tuner.epoch(clock))
        fp, bp, wu = clock.laps().reshape(-1, 3).sum(axis=0).tolist()
        values = (fp, bp, wu - team.seconds, team.seconds, overall)
        for name, value in zip(series, values, strict=True):
            series[name].append(value)
        if backend.marks_cost_time:  # Overall is then timed without marks, as the lone rank is.
            rewind()
            series["overall"][-1] = timed(backend, tuner.epoch)
    hosts = len(set(team.gather(team.host)))
    if team.rank == 0:
        flops = {name: len(X) * n for name, n in operations(work.sizes, "exact").items()}
        notes = {"one_rank": np.median(one_rank), "hosts": hosts, "flops": flops, "data": work.data}
        if not any(series["communication"]):
            del series["communication"]
            reason = "NCCL's sums run on the card, and count under WU."
            notes["skipped"] = {
                "communication": reason if team.size > 1 else "A single rank does not communicate."
            }
        print(MARK + json.dumps(asdict(Measurement(series, notes, backend.describe()))), flush=True)


if __name__ == "__main__":
    _rank(*sys.argv[1:])
