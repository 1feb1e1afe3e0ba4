"""How much of this process's cores other work takes."""

import math
import os
import time

import psutil

TICK = 0.01  # seconds: the system counts each core's work in these


def cores() -> list[int]:
    everywhere = range(psutil.cpu_count() or 1)
    return sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else everywhere)


def tolerated(threads: int) -> float:
    """The cores that others may take beside our `threads`: the spare ones, and 5% of ours."""
    return max(0, len(cores()) - threads) + 0.05 * max(2, threads)


def _others() -> float:
    own_cores = set(cores())
    busy = 0.0
    for core, times in enumerate(psutil.cpu_times(percpu=True)):
        if core in own_cores:
            busy += sum(getattr(times, kind, 0) for kind in ("user", "nice", "system", "steal"))
    return busy - time.process_time() - sum(os.times()[2:4])  # less ours, and our children's


class Load:
    """What other processes, or the hypervisor, have taken since this object was made."""

    def __init__(self) -> None:
        self.began = time.perf_counter()
        self.before = _others()

    def seconds(self) -> float:
        """Summed over the cores. Rounding can make it slightly negative."""
        return _others() - self.before

    def cores(self) -> float:
        return round(max(0.0, self.seconds()) / (time.perf_counter() - self.began), 2)

    def disturbs(self, threads: int) -> bool:
        rounding = 2 * TICK * math.sqrt(len(cores()))
        return self.seconds() - rounding > tolerated(threads) * (time.perf_counter() - self.began)
