"""An epoch's plan has one row for each step, which holds whatever changes from step to step.

A recorded step freezes the host's scalars, so kernels read these numbers from the plan.
"""

from collections.abc import Sequence

import numpy as np

from ..rows import Array

COLUMNS = 5
START, STOP, RATE, MOMENTUM, KEY = range(COLUMNS)  # KEY seeds the step's random numbers.


def batch_sizes(rows: int, batch: int) -> list[int]:
    return [min(batch, rows - start) for start in range(0, rows, batch)]


def plan_for(sizes: Sequence[int]) -> Array:
    plan = np.zeros((len(sizes), COLUMNS))
    plan[:, STOP] = np.cumsum(sizes)
    plan[:, START] = plan[:, STOP] - sizes
    return plan
