"""Chooses how a user's numbers become the network's inputs, in passes over chunks of rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..backends import SOLO, Team
from ..errors import UserError, require_choice
from ..rows import Array, Scaling, require_finite

KINDS = ("auto", "range", "standard")
CHUNK_NUMBERS = 2**21


def _by_chunk(X: Array, team: Team, summary: Callable[[Array], Any]) -> Array:
    """Each rank reads its own chunks. Their order, and so the rounding, ignores the team's size."""
    step = max(1, CHUNK_NUMBERS // X.shape[1])
    starts = range(0, len(X), step)
    mine = [summary(X[start : start + step]) for start in starts[team.share(len(starts))]]
    return np.array([part for parts in team.gather(mine) for part in parts], "f8")


def _on_one_bounded_scale(lows: Array, highs: Array) -> bool:
    """Like pixels: the columns cover much the same range, and stop at the same limits."""
    low, high = lows.min(), highs.max()
    spans = (highs - lows)[highs > lows]
    if not len(spans):
        return False
    typical = np.median(spans) if len(lows) >= 16 else spans.min()
    bytes_ = low >= 0 and high <= 255 and not (np.r_[lows, highs] % 1).any()
    stops = (lows == low).sum() > 1 or (highs == high).sum() > 1
    return bool(typical >= (high - low) / 2 and (bytes_ or stops))


def choose_scaling(X: Array, kind: str = "auto", team: Team = SOLO) -> tuple[Scaling | None, bool]:
    """The scaling, if any is needed, and whether the visible units are Gaussian.

    "range" maps the whole matrix onto [0, 1], for logistic units. "standard" gives each column
    zero mean and unit variance, for Gaussian units. The choice depends on the values alone.
    """
    require_choice("scaling", kind, KINDS)
    bounds = _by_chunk(X, team, lambda chunk: (chunk.min(axis=0), chunk.max(axis=0)))
    if not np.isfinite(bounds).all():
        require_finite(X)
    lows, highs = bounds[:, 0].min(axis=0), bounds[:, 1].max(axis=0)
    low, high = lows.min(), highs.max()
    spans = highs - lows
    unit = low >= 0 and high <= 1 and np.median(spans[spans > 0] if spans.any() else 1) >= 0.25
    if kind != "standard" and unit:
        return None, False
    if kind == "range" or (kind == "auto" and _on_one_bounded_scale(lows, highs)):
        offset, span = (0, 255) if low >= 0 and 127 < high <= 255 else (low, high - low or 1)
        return Scaling(np.full(len(lows), float(offset)), np.full(len(lows), float(span))), False
    # Sums of values in [0, 1] can neither overflow nor lose a small spread on a large mean.
    width = np.where(spans > 0, spans, 1)
    if not np.isfinite(width).all():
        raise UserError(f"The data runs from {low:g} to {high:g}, too wide to scale.")

    def moments(chunk: Array) -> tuple[Array, Array]:
        z = np.ascontiguousarray((chunk - lows) / width)
        return z.sum(axis=0), (z * z).sum(axis=0)

    mean, square = _by_chunk(X, team, moments).sum(axis=0) / len(X)
    deviation = np.sqrt(np.maximum(square - mean**2, 0)) * width
    return Scaling(lows + mean * width, np.where(deviation > 0, deviation, 1)), True
