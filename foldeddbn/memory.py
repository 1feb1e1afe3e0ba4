"""This module finds out how much more memory this process may take."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For each cgroup controller, these name the limit, the use, and the idle file cache within the use.
GROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def _left_in_groups() -> Iterator[int]:
    """Yield the bytes left in each limited cgroup, such as a container's or a Slurm job's."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller in GROUP_FILES:
            limit, use, cache = GROUP_FILES[controller]
            own = Path(name.lstrip("/"))
            for folder in (GROUPS / controller / path for path in (own, *own.parents)):
                # The group may not exist here, or its limit may be "max".
                with suppress(OSError, ValueError):
                    left = int((folder / limit).read_text()) - int((folder / use).read_text())
                    counts = (folder / "memory.stat").read_text().split()
                    yield left + int(counts[counts.index(cache) + 1])


def free_memory() -> int:
    bounds = [psutil.virtual_memory().available, *_left_in_groups()]
    if sys.platform == "linux":  # `ulimit -v` may limit the address space.
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            bounds.append(limit - process.memory_info().vms)
    return int(max(0, min(bounds)))
