"""Judge whether two values differ by more than chance. docs/comparing.md has the method.

The samples of one run are close together in time, and so agree better than two runs do. The
margins below are factors, which were chosen from repeated runs of unchanged code.

A yardstick is fixed work that was timed in the same run, and so shows the machine's own speed.
"""

import math
from collections.abc import Mapping
from statistics import median, quantiles
from typing import Any

import pandas as pd

IN_TURN = 1.10  # The two took turns in one process, and so met the same machine.
CORRECTED = 1.17  # Both times are corrected by yardsticks taken between their own samples.
APART = 1.25  # This applies to any other times, and to memory.
ESTIMATED = 1.5  # Both times come from quick runs.
FICKLE = 2.0  # The time depends on where its threads happen to run, as a short product's does.
SHORT_SECONDS = 0.001
BY_UNIT = {"yardsticks": IN_TURN, "error": 1.10, "bytes": APART}
NO_DIFFERENCE = "no clear difference"
LIBRARY = "paper.Gemm"  # It times the BLAS library, which all commits of a setup share.

Reading = Any  # A reading is a row of `readings`, as a named tuple.
Yardsticks = Mapping[str, float]  # Each is proportional to the time of some fixed work.


def _own_yardsticks(row: Reading) -> Yardsticks:
    if row.benchmark == LIBRARY:
        return {row.cell: row.value} if row.value >= SHORT_SECONDS else {}
    # The peak is the best of its samples, so it misses a slowdown that comes and goes.
    name, rate = ("GEMM rate", row.ceiling) if row.ceiling > 0 else ("peak", row.peak)
    return {f"{name} {row.cell}": 1 / rate} if rate > 0 else {}


def _sampling_error(row: Reading) -> float:
    """Estimate the error of the median's logarithm from this run's samples alone."""
    if isinstance(row.samples, list) and len(row.samples) > 1 and min(row.samples) > 0:
        lower, _, upper = quantiles(row.samples, method="inclusive")
        # This is the half-width of a box plot's notch.
        return 1.58 * math.log(upper / lower) / math.sqrt(len(row.samples))
    return math.log(row.high / row.low) / 2 if 0 < row.low <= row.high < math.inf else 0.0


def readings(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that have a value, with the columns that `interval` needs added.

    A cell that took no yardstick of its own borrows those of its run on the same device.
    The sizes of a product took turns, so they are each other's yardsticks.
    """
    frame = frame[frame["value"] > 0]
    shared: dict[tuple[Any, ...], dict[str, float]] = {}
    columns: dict[str, list[Any]] = {"yardsticks": [], "own_yardsticks": [], "sampling_error": []}
    for row in frame.itertuples():
        own = _own_yardsticks(row)
        run = (row.machine, row.setup, row.commit, row.params.get("device", "cpu"))
        group = (*run, row.precision) if row.benchmark == LIBRARY else run
        for key in (run, group):
            shared.setdefault(key, {}).update({} if row.disturbed else own)
        borrows = row.benchmark == LIBRARY or not own
        columns["yardsticks"].append(shared[group] if borrows else own)
        columns["own_yardsticks"].append(not borrows)
        columns["sampling_error"].append(_sampling_error(row))
    return frame.assign(**columns)


def _one_setup(a: Reading, b: Reading) -> bool:
    return bool(a.machine == b.machine and a.setup == b.setup)


def took_turns(a: Reading, b: Reading) -> bool:
    """Tell whether they are two series of one measurement, which gives both the same note."""
    return bool(a.series != b.series and a.cell == b.cell and a.notes and a.notes == b.notes)


def machine_ratio(a: Reading, b: Reading) -> float:
    """Return the time that fixed work took beside `b`, over its time beside `a`.

    It is NaN between machines or setups, where that difference is what is being compared.
    """
    if not _one_setup(a, b) or a.unit != "seconds" or took_turns(a, b):
        return math.nan
    logs = [math.log(b.yardsticks[k] / a.yardsticks[k]) for k in a.yardsticks if k in b.yardsticks]
    return math.exp(median(logs)) if logs else math.nan


def caveat(a: Reading, b: Reading) -> str:
    """Say why the two values cannot be compared, or return an empty string if they can."""
    if (a.benchmark, a.series) == (b.benchmark, b.series):
        same_version = a.version == b.version
    else:  # Each implementation or benchmark has a version of its own.
        same_version = took_turns(a, b) or not (a.superseded or b.superseded)
    if not same_version:
        return "different versions"
    if a.unit == "yardsticks" and not _one_setup(a, b):
        return "other yardsticks"
    if a.status != b.status:
        return "one is an estimate"
    return "disturbed" if a.disturbed or b.disturbed else ""


def _margin(a: Reading, b: Reading, corrected: bool) -> float:
    if a.unit != "seconds":
        return BY_UNIT.get(a.unit, APART)
    if min(a.value, b.value) < SHORT_SECONDS or (corrected and a.benchmark == LIBRARY):
        return FICKLE
    if a.status == "estimate":
        return ESTIMATED
    if took_turns(a, b):
        return IN_TURN
    return CORRECTED if corrected and a.own_yardsticks and b.own_yardsticks else APART


def interval(a: Reading, b: Reading) -> tuple[float, float]:
    """Return the range in which the true ratio of `b` to `a` may lie.

    It spans the margin around the ratio as corrected for the machine's speed, and also the
    sampling error around the ratio as measured. So a yardstick alone never makes a difference.
    """
    if caveat(a, b):
        return 0.0, math.inf
    measured = b.value / a.value
    machine = machine_ratio(a, b)
    corrected = measured / machine if machine > 0 else measured
    sampling = math.exp(math.hypot(a.sampling_error, b.sampling_error))
    margin = math.exp(math.hypot(math.log(_margin(a, b, machine > 0)), math.log(sampling)))
    return (
        min(corrected / margin, measured / sampling),
        max(corrected * margin, measured * sampling),
    )


def verdict(low: float, high: float) -> str:
    return "slower" if low > 1 else "faster" if high < 1 else NO_DIFFERENCE
