"""This module measures how much of this process's cores other work takes."""

import math
import os
import time

import psutil

TICK = 0.01  # The system counts each core's work in steps of this many seconds.


def cores() -> list[int]:
    """Return the numbers of the cores that this process may run on."""
    everywhere = range(psutil.cpu_count() or 1)
    return sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else everywhere)


def tolerated(threads: int) -> float:
    """Return how many cores other work may take: those that our threads leave, and 5% of ours."""
    return max(0, len(cores()) - threads) + 0.05 * max(2, threads)


def _others() -> float:
    """Return the seconds that our cores have worked, except for this process and its children."""
    own_cores = set(cores())
    busy = 0.0
    for core, times in enumerate(psutil.cpu_times(percpu=True)):
        if core in own_cores:
            busy += sum(getattr(times, kind, 0) for kind in ("user", "nice", "system", "steal"))
    return busy - time.process_time() - sum(os.times()[2:4])


class Load:
    """This object counts the time that other processes or the hypervisor take after it is made."""

    def __init__(self) -> None:
        self.began = time.perf_counter()
        self.before = _others()

    def seconds(self) -> float:
        """Return the time taken on all cores together. Rounding can make it slightly negative."""
        return _others() - self.before

    def cores(self) -> float:
        """Return the average number of cores that were taken."""
        return round(max(0.0, self.seconds()) / (time.perf_counter() - self.began), 2)

    def disturbs(self, threads: int) -> bool:
        """Return whether more was taken than is tolerated, beyond what rounding can explain."""
        rounding = 2 * TICK * math.sqrt(len(cores()))
        return self.seconds() - rounding > tolerated(threads) * (time.perf_counter() - self.began)
