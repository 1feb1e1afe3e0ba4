"""The processes, or ranks, that train one network together."""

from collections.abc import Callable
from typing import Any

from ..rows import Array

Action = Callable[[], None]


class Team:
    """The processes that share each batch: here, one. `mpi.py` has the other kind."""

    host = ""
    rank = local_rank = 0
    size = local_size = 1  # "local" means on this host
    sharing_cores = 1  # how many of them may run on the same cores as this one
    seconds = 0.0  # spent on communication so far

    def share(self, rows: int) -> slice:
        """This process's part of `rows` rows."""
        return slice(rows * self.rank // self.size, rows * (self.rank + 1) // self.size)

    def gather(self, value: Any) -> list[Any]:
        """Every process's `value`, in rank order."""
        return [value]

    def fail(self, announce: Action) -> None:
        """Announce an error once for the whole team, which then ends."""
        announce()

    def start_sum(self, array: Array) -> Action:
        """Begin to sum `array` over the team, in place. The result waits for the end."""
        return lambda: None


SOLO = Team()
