"""More training images: slightly turned, sheared and stretched copies of square ones."""

import math

import numpy as np

from ..rows import Array

GROUP = 500  # images that share one warp, which makes it a single product


def _warp(side: int, linear: Array) -> Array:
    """The matrix that resamples flat images about their centre, with Lanczos' sharp kernel."""
    centre = (side - 1) / 2
    sources = linear @ (np.indices((side, side)).reshape(2, -1) - centre) + centre
    distance = (sources[:, :, None] - np.arange(side)).astype("f")
    down, across = np.sinc(distance) * np.sinc(distance / 3) * (abs(distance) < 3)
    return np.asarray(down[:, :, None] * across[:, None, :]).reshape(side**2, side**2)


def with_warped_copies(X: Array, copies: int, strength: float, seed: int = 0) -> Array:
    """uint8 images, followed by `copies - 1` warped versions of each."""
    rng = np.random.default_rng(seed)
    side = math.isqrt(X.shape[1])
    out = np.tile(X, (copies, 1))
    order = len(X) + rng.permutation(len(out) - len(X))
    for start in range(0, len(order), GROUP):
        group = order[start : start + GROUP]
        warp = _warp(side, np.eye(2) + rng.normal(0, strength, (2, 2)))
        out[group] = (out[group].astype("f") @ warp.T).round().clip(0, 255)
    return out
