"""Judge whether two values differ by more than chance. docs/comparing.md has the method.

The samples of one run are close together in time, and so agree better than two runs do. The
margins below are factors, which were chosen from repeated runs of unchanged code.

A yardstick is fixed work that was timed in the same run, and so shows the machine's own speed.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import median, quantiles
from typing import Any

import pandas as pd

IN_TURN = 1.10  # The two took turns in one process, and so met the same machine.
CORRECTED = 1.17  # Both times are corrected by yardsticks taken between their own samples.
APART = 1.25  # This applies to any other times, and to memory.
ESTIMATED = 1.5  # Both times come from quick runs.
FICKLE = 2.0  # The time depends on where its threads happen to run, as a short product's does.
CORRECTABLE = 1.5  # A yardstick cannot correct for a greater change in the machine's speed.
SHORT_SECONDS = 0.001
BY_UNIT = {"yardsticks": IN_TURN, "error": 1.10, "bytes": APART}
NO_DIFFERENCE = "no clear difference"
LIBRARY = "paper.Gemm"  # It times the BLAS library, which all commits of a setup share.

Reading = Any  # A reading is a row of `readings`, as a named tuple.


@dataclass(eq=False)
class Yardsticks:
    """These are the yardsticks of one cell, one curve or one whole run."""

    # Each value is proportional to the time of the fixed work that its key names.
    times: dict[str, float] = field(default_factory=dict)


@lru_cache(maxsize=100_000)  # All the cells of two runs ask the same question.
def _changes(a: Yardsticks, b: Yardsticks) -> tuple[float, float]:
    """Return the median ratio of the shared yardsticks, and the factor that a tenth of them passed.

    That factor is at least 1, whichever way they moved. Both are NaN if no yardstick is shared.
    """
    logs = [math.log(b.times[work] / a.times[work]) for work in a.times if work in b.times]
    if not logs:
        return math.nan, math.nan
    largest_first = sorted(map(abs, logs), reverse=True)
    return math.exp(median(logs)), math.exp(largest_first[len(logs) // 10])


def _own_yardsticks(row: Reading) -> dict[str, float]:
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
    shared: dict[tuple[Any, ...], Yardsticks] = defaultdict(Yardsticks)
    names = ("yardsticks", "run_yardsticks", "own_yardsticks", "sampling_error")
    columns: dict[str, list[Any]] = {name: [] for name in names}
    for row in frame.itertuples():
        own = _own_yardsticks(row)
        run = (row.machine, row.setup, row.commit, row.params.get("device", "cpu"))
        group = (*run, row.precision) if row.benchmark == LIBRARY else run
        for key in (run, group):
            shared[key].times.update({} if row.disturbed else own)
        borrows = row.benchmark == LIBRARY or not own
        columns["yardsticks"].append(shared[group] if borrows else Yardsticks(own))
        columns["run_yardsticks"].append(shared[run])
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
    return _changes(a.yardsticks, b.yardsticks)[0]


def swing(a: Reading, b: Reading) -> float:
    """Return the factor by which the machine's speed changed between the two runs, or NaN.

    A busy host slows each kind of work by another amount, and a cell's own yardstick may miss most
    of it. So this also looks at the yardsticks that changed most in the whole run.
    """
    own = machine_ratio(a, b)
    if math.isnan(own):
        return own
    return max(own, 1 / own, _changes(a.run_yardsticks, b.run_yardsticks)[1])


def unsteady(a: Reading, b: Reading) -> bool:
    """Tell whether the machine's speed changed by more than a yardstick can correct for."""
    return swing(a, b) > CORRECTABLE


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


def spread_of_ratio(over: Reading, under: Reading) -> tuple[float, float]:
    """Return the widest range that two values' spreads allow for their ratio, or two NaNs."""
    if not (math.isfinite(over.spread_high) and math.isfinite(under.spread_high)):
        return math.nan, math.nan
    most = over.spread_high / under.spread_low if under.spread_low > 0 else math.inf
    return max(0, over.spread_low) / under.spread_high, most


def interval(a: Reading, b: Reading) -> tuple[float, float]:
    """Return the range in which the true ratio of `b` to `a` may lie.

    It spans the margin around the ratio as corrected for the machine's speed, and also the
    sampling error around the ratio as measured. So a yardstick alone never makes a difference.
    On an unsteady machine, the margin is at least the machine's own swing. Two implementations that
    took turns have the smallest margin, so their range also spans all that their spreads allow.
    """
    if caveat(a, b):
        return 0.0, math.inf
    measured = b.value / a.value
    machine = machine_ratio(a, b)
    corrected = measured / machine if machine > 0 else measured
    sampling = math.exp(math.hypot(a.sampling_error, b.sampling_error))
    least = max(_margin(a, b, machine > 0), swing(a, b) if unsteady(a, b) else 1)
    margin = math.exp(math.hypot(math.log(least), math.log(sampling)))
    ends = [corrected / margin, corrected * margin, measured / sampling, measured * sampling]
    if took_turns(a, b):
        ends += [end for end in spread_of_ratio(b, a) if not math.isnan(end)]
    return min(ends), max(ends)


def verdict(low: float, high: float) -> str:
    return "slower" if low > 1 else "faster" if high < 1 else NO_DIFFERENCE
