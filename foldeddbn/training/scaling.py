"""This module chooses how to scale a user's numbers, and reads only a chunk of rows at a time."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..backends import SOLO, Team
from ..errors import UserError, require_choice
from ..rows import CHUNK_ROWS, Array, Scaling, require_finite, rows_in_a_chunk
from ..units import limits_from, oddness

KINDS = ("auto", "range", "standard")


def _by_chunk(
    X: Array, team: Team, summary: Callable[[Array], Any], most_rows: int = CHUNK_ROWS
) -> list[Any]:
    """Return the summary of each chunk of rows, of which each rank reads only its own.

    The chunks and their order do not depend on the number of ranks, so neither does the rounding.
    """
    step = rows_in_a_chunk(X, most_rows)
    starts = range(0, len(X), step)
    mine = [summary(X[start : start + step]) for start in starts[team.share(len(starts))]]
    return [part for parts in team.gather(mine) for part in parts]


def _on_one_bounded_scale(lows: Array, highs: Array) -> bool:
    """Say whether the columns have much the same range and the same limits, as pixels do."""
    low, high = lows.min(), highs.max()
    spans = (highs - lows)[highs > lows]
    typical = np.median(spans) if len(lows) >= 16 else spans.min()
    bytes_ = low >= 0 and high <= 255 and not (np.r_[lows, highs] % 1).any()
    stops = (lows == low).sum() > 1 or (highs == high).sum() > 1
    return bool(typical >= (high - low) / 2 and (bytes_ or stops))


def _standard(X: Array, lows: Array, spans: Array, team: Team) -> Scaling:
    # Sums of values in [0, 1] can neither overflow nor lose a small spread on a large mean.
    width = np.where(spans > 0, spans, 1)

    def moments(chunk: Array) -> tuple[Array, Array]:
        z = np.ascontiguousarray((chunk - lows) / width)
        return z.sum(axis=0), (z * z).sum(axis=0)

    # Other chunks would round differently, and stored checkpoints would not know their data.
    mean, square = np.sum(_by_chunk(X, team, moments, most_rows=len(X)), axis=0) / len(X)
    deviation = np.sqrt(np.maximum(square - mean**2, 0)) * width
    return Scaling(lows + mean * width, np.where(deviation > 0, deviation, 1))


def choose_scaling(X: Array, kind: str = "auto", team: Team = SOLO) -> tuple[Scaling, bool]:
    """Return the scaling, and whether the visible units are Gaussian.

    "range" maps the whole matrix onto [0, 1], for logistic units. "standard" gives each column
    zero mean and unit variance, for Gaussian units. The choice depends on the values alone.
    """
    require_choice("scaling", kind, KINDS)
    bounds = np.array(_by_chunk(X, team, lambda x: (x.min(axis=0), x.max(axis=0))), "f8")
    if not np.isfinite(bounds).all():
        require_finite(X)
    lows, highs = bounds[:, 0].min(axis=0), bounds[:, 1].max(axis=0)
    low, high = float(lows.min()), float(highs.max())
    if not np.isfinite(high - low):
        raise UserError(f"The data runs from {low:g} to {high:g}, too wide to scale.")
    spans = highs - lows
    if not spans.any():
        # scikit-learn's check_estimator looks for the words "1 sample".
        raise UserError("The data is constant: it holds only 1 sample, or only copies of it.")
    unit = low >= 0 and high <= 1 and np.median(spans[spans > 0]) >= 0.25
    bounded = unit or _on_one_bounded_scale(lows, highs)
    gaussian = kind == "standard" or (kind == "auto" and not bounded)
    if gaussian:
        scaling = _standard(X, lows, spans, team)
    else:
        if unit or (low >= 0 and 127 < high <= 255):
            low, high = 0.0, 1.0 if unit else 255.0
        scaling = Scaling(np.full(len(lows), low), np.full(len(lows), high - low))
    found = np.concatenate(_by_chunk(X, team, lambda chunk: oddness(chunk, scaling)))
    return replace(scaling, limits=limits_from(found)), gaussian
