"""This module makes a team of MPI ranks. Importing it starts MPI."""

import time
from typing import Any

import psutil

from ..errors import UnavailableError
from ..rows import Array
from .team import Action, Team

try:
    from mpi4py import MPI
except (ImportError, RuntimeError) as error:
    raise UnavailableError(
        f"Several ranks need the mpi extra and an MPI library ({error})."
    ) from None


class MpiTeam(Team):
    def __init__(self) -> None:
        self.world = MPI.COMM_WORLD
        local = self.world.Split_type(MPI.COMM_TYPE_SHARED)
        self.host = MPI.Get_processor_name()
        self.rank, self.size = self.world.rank, self.world.size
        self.local_rank, self.local_size = local.Get_rank(), local.Get_size()
        # psutil has no `cpu_affinity` on macOS.
        cores = set(getattr(psutil.Process(), "cpu_affinity", lambda: [0])())
        self.sharing_cores = sum(bool(cores & theirs) for theirs in local.allgather(cores))
        self.failures = self.world.Dup()
        self.pending: list[MPI.Request] = []

    def gather(self, value: Any) -> list[Any]:
        return self.world.allgather(value)

    def fail(self, announce: Action) -> None:
        """End the job with one announcement, whether all ranks have met the error or only some."""
        everyone = self.failures.Ibarrier()
        deadline = time.monotonic() + 2 + 2 * self.rank / self.size
        while not everyone.Test():
            if time.monotonic() > deadline:
                announce()
                time.sleep(0.2)  # The launcher needs time to pass the message on.
                self.world.Abort(1)
            time.sleep(0.01)
        if self.rank == 0:
            announce()

    def start_sum(self, array: Array) -> Action:
        began = time.perf_counter()
        request = self.world.Iallreduce(MPI.IN_PLACE, array)
        self.pending = [*filter(None, self.pending), request]
        MPI.Request.Testall(self.pending)  # Many MPI libraries only make progress inside a call.
        self.seconds += time.perf_counter() - began

        def wait() -> None:
            began = time.perf_counter()
            request.Wait()
            self.seconds += time.perf_counter() - began

        return wait
