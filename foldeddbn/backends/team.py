"""A team is the processes, or ranks, that train one network together."""

from collections.abc import Callable
from typing import Any

from ..rows import Array

Action = Callable[[], None]


class Team:
    """This team has a single process. Its subclass in `mpi.py` shares each batch among several."""

    host = ""
    rank = local_rank = 0
    size = local_size = 1  # "Local" means on this host.
    sharing_cores = 1  # This many processes, including this one, may run on its cores.
    seconds = 0.0  # The process has spent this long on communication so far.

    def share(self, rows: int) -> slice:
        """Return this process's part of `rows` rows."""
        return slice(rows * self.rank // self.size, rows * (self.rank + 1) // self.size)

    def gather(self, value: Any) -> list[Any]:
        """Return every process's `value`, in the order of the ranks."""
        return [value]

    def fail(self, announce: Action) -> None:
        """Announce an error once for the whole team, which then ends."""
        announce()

    def start_sum(self, array: Array) -> Action:
        """Begin to sum `array` over the team in place, and return a function that waits for it."""
        return lambda: None


SOLO = Team()
