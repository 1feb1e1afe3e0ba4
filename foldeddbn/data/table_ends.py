"""This module looks for rows at a table's two ends that may be something other than data.

A suspicion leads to a question for the user. Only a lone total is left out without one.
"""

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np

from ..rows import Array

TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
SUMMARY = re.compile(
    rf"({TOTAL.pattern}|mean|average|avg|median|min(imum)?|max(imum)?|range|count|n|s\.?d|se|sem"
    r"|std|std?\.? ?dev|standard (deviation|error)|var(iance)?|cv|\d\d%)[.:]?",
    re.IGNORECASE,
)
SAMPLE = 60  # This many rows show what the data is like.
LONGEST_SUMMARY = 8  # Summaries are sought in at most this many last rows.


def _begins_far_outside(X: Array) -> bool:
    """Say whether, in most columns, the first row lies far outside the range of the others."""
    if len(X) < 4:
        return False
    others = X[1:SAMPLE].astype("f8")
    low, high = others.min(axis=0), others.max(axis=0)
    widths = 1 if len(others) >= 8 else 30  # A few rows show little of their range.
    outside = (high > low) & (abs(X[0] - (low + high) / 2) > (widths + 0.5) * (high - low))
    return bool(outside.mean() > 0.5)


def _begins_like_an_axis(X: Array) -> bool:
    """Say whether only the first row is evenly spaced, whole or in order, as wavelengths are."""
    rows = X[:SAMPLE].astype("f8")
    count, width = rows.shape
    if count < 2 or width < 3 or rows.size < 16 or len(set(rows[0])) < width:
        return False
    steps = np.diff(rows)
    in_order = (steps > 0).all(axis=1) | (steps < 0).all(axis=1)
    evenly_spaced = in_order & np.isclose(steps, steps[:, :1], atol=0).all(axis=1)
    whole = (rows % 1 == 0).all(axis=1)
    traits = [evenly_spaced, whole, in_order] if width >= 6 else [evenly_spaced, whole]
    return any(np.flatnonzero(trait).tolist() == [0] for trait in traits)


def _named_summaries(column: Sequence[str]) -> int:
    """Count the last cells that are words such as "Mean", and occur nowhere else in the column."""
    count = 0
    for cell in islice(reversed(column), len(column) - 1):
        if not SUMMARY.fullmatch(cell.strip()) or column.count(cell) > 1:
            break
        count += 1
    return count


def _computed_summaries(X: Array) -> int:
    """Count the last rows among which one is the sum or the mean of all rows above them."""
    longest = min(LONGEST_SUMMARY, len(X) - 5)
    if longest < 1:
        return 0
    usual = X[: min(SAMPLE, len(X) - longest)]
    # Eight columns are enough to rule out chance.
    varying = np.flatnonzero((usual != usual[0]).any(axis=0))[:8]
    if len(varying) < 2:
        return 0
    span = X[:, varying[0] : varying[-1] + 1]
    total = np.einsum("ij->j", span, dtype="f8")[varying - varying[0]]
    deviation = usual[:, varying].std(axis=0)
    powers = 10.0 ** np.arange(13)[:, None, None]
    for count in range(1, longest + 1):
        last = X[-count:, varying].astype("f8")
        sums = total - last.sum(axis=0)
        means = sums / (len(X) - count)
        rounded_means = (means * powers).round() / powers
        is_rounded = (abs(last - rounded_means) <= 1e-5 * deviation).any(axis=0)
        is_mean = is_rounded & (abs(last - means) < 0.05 * deviation)
        is_sum = abs(last - sums) <= 1e-3 * abs(sums)
        if (is_mean | is_sum).mean(axis=1).max() >= 0.75:
            return count
    return 0


def may_be_header(X: Array) -> bool:
    return _begins_far_outside(X) or _begins_like_an_axis(X)


def may_not_be_data(X: Array, left_out: Sequence[Sequence[str]]) -> bool:
    """Say whether the first row may be a summary, or numbers that belong to the header."""
    return _begins_far_outside(X) or any(_named_summaries(cells[::-1]) for cells in left_out)


def summary_rows(X: Array, left_out: Sequence[Sequence[str]]) -> int:
    """Count the last rows that may sum up the others, going by their values or their names."""
    return max([_computed_summaries(X), *map(_named_summaries, left_out)])
