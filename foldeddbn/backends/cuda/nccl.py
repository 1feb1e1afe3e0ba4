"""Several ranks, each with a card of its own, sum their gradients through NCCL."""

from functools import partial
from typing import Any

from ...errors import UnavailableError
from ..team import Action, Team
from .matrix import Matrix


def take_own_card(runtime: Any, team: Team) -> None:
    number = int(team.local_rank % runtime.getDeviceCount())
    if len(set(team.gather((team.host, runtime.deviceGetPCIBusId(number))))) < team.size:
        raise UnavailableError("NCCL needs a GPU for each rank: start fewer ranks on a host.")
    runtime.setDevice(number)


class Sums:
    def __init__(self, team: Team, double: bool) -> None:
        from cupy.cuda import nccl

        if not nccl.available:
            raise UnavailableError("Several GPUs need NCCL: install nvidia-nccl-cu12 or -cu13.")
        identity = team.gather(nccl.get_unique_id() if team.rank == 0 else None)[0]
        self.communicator = nccl.NcclCommunicator(team.size, identity, team.rank)
        self.kind = (nccl.NCCL_FLOAT64 if double else nccl.NCCL_FLOAT32, nccl.NCCL_SUM)

    def in_place(self, matrix: Matrix, stream: Any) -> Action:
        at = matrix.pointer
        count = matrix.shape[0] * matrix.stride
        return partial(self.communicator.allReduce, at, at, count, *self.kind, stream.ptr)
