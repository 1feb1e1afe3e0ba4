"""This module keeps OpenMP's settings from taking cores away from a run."""

import os

# With the first four, OpenMP pins the main thread to one core as soon as it loads, and every later
# thread and process inherits that core. With the last, it may start fewer threads than it is told.
VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY", "OMP_DYNAMIC")
SET_ASIDE: list[str] = []  # These were set, and a run tells the user that it ignores them.


def set_aside() -> None:
    """Unset the variables for this process and its children. Call it before NumPy loads."""
    SET_ASIDE.extend(name for name in VARIABLES if os.environ.pop(name, None))
