"""Data-parallel epochs over MPI. `scaling` starts this module as the ranks of one job."""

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
from ..errors import UnavailableError
from ..network import operations
from . import CheckError, Measurement
from .checks import check_backend, check_step, read_state, write_state
from .epochs import PHASES, Workload
from .sampling import least_samples, timed

STEPS = 10
LAUNCHER = "FOLDEDDBN_MPIEXEC"  # a command that ends before the number of ranks, such as "srun -n"


def mpiexec() -> str | None:
    """The mpich wheel puts it beside the interpreter."""
    return shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")


def scaling(mode: str, ranks: int, device: str) -> Measurement:
    cores = open_backend(device).describe().get("threads", ranks)
    if launcher := shlex.split(os.environ.get(LAUNCHER, "")):
        pass
    elif ranks > cores:
        raise UnavailableError(f"This host has {cores} usable cores: {LAUNCHER} can reach others.")
    elif program := mpiexec():
        launcher = [program, "-n"]
    else:
        raise UnavailableError("mpiexec is not installed.")
    job = subprocess.run(
        [*launcher, str(ranks), sys.executable, "-m", "mpi4py", "-m", __name__, mode, device],
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    if job.returncode:
        missing = "UnavailableError" in job.stderr or "No module named" in job.stderr
        raise (UnavailableError if missing else CheckError)(job.stderr.strip()[-300:])
    return Measurement(**json.loads(job.stdout.splitlines()[-1]))


def _rank(mode: str, device: str) -> None:
    """The team takes turns with rank 0 alone, so that the speedup is a ratio within one run."""
    from ..mpi import MpiTeam

    team = MpiTeam()
    backend, work = open_backend(device, "float32", team=team), Workload.of_paper("mnist")
    batch = work.batch_size * (team.size if mode == "weak" else 1)
    X = np.resize(work.X, (STEPS * batch, work.sizes[0]))
    tuner = replace(work, X=X, batch_size=batch).tuner(backend, "exact")
    alone = work.tuner(open_backend(device, "float32"), "exact")
    clock = backend.clock()
    check_backend(alone.backend)
    check_step(tuner, clock)
    check_step(alone)
    start, start_alone = read_state(tuner), read_state(alone)
    series: dict[str, list[float]] = {name: [] for name in (*PHASES, "communication", "overall")}
    one_rank = []
    for _ in range(least_samples()):
        write_state(tuner, start)
        write_state(alone, start_alone)
        if team.rank == 0:
            one_rank.append(timed(alone.backend, lambda: alone.epoch(batches=STEPS)))
        barrier = team.world.Ibarrier()
        while not barrier.Test():  # a blocking barrier would spin beside the lone rank
            time.sleep(0.001)
        team.seconds = 0.0
        overall = timed(backend, lambda: tuner.epoch(clock))
        fp, bp, wu = clock.laps().reshape(-1, 3).sum(axis=0).tolist()
        for name, value in zip(
            series, (fp, bp, wu - team.seconds, team.seconds, overall), strict=True
        ):
            series[name].append(value)
    notes = {
        "one_rank": float(np.median(one_rank or [0])),
        "hosts": len(set(team.gather(team.host))),
        "flops": {name: len(X) * n for name, n in operations(work.sizes, "exact").items()},
        "data": work.data,
    }
    if team.rank == 0:
        print(json.dumps(asdict(Measurement(series, notes, backend.describe()))))


if __name__ == "__main__":
    _rank(*sys.argv[1:])
