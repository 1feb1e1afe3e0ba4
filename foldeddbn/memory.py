"""How much memory this process may still take."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
GROUP_FILES = {  # by controller: the limit, the use, and the part of that which is idle file cache
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def _left_in_groups() -> Iterator[int]:
    """Under each control group that has a limit: a container's, a Slurm job's or a service's."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller in GROUP_FILES:
            limit, use, cache = GROUP_FILES[controller]
            own = Path(name.lstrip("/"))
            for folder in (GROUPS / controller / path for path in (own, *own.parents)):
                with suppress(OSError, ValueError):  # no such group here, or a limit of "max"
                    left = int((folder / limit).read_text()) - int((folder / use).read_text())
                    counts = (folder / "memory.stat").read_text().split()
                    yield left + int(counts[counts.index(cache) + 1])


def free_memory() -> int:
    bounds = [psutil.virtual_memory().available, *_left_in_groups()]
    if sys.platform == "linux":  # `ulimit -v`
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            bounds.append(limit - process.memory_info().vms)
    return int(max(0, min(bounds)))
