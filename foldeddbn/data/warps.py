"""Makes more training images, as slightly turned, sheared, stretched and shifted copies."""

import math

import numpy as np

from ..rows import Array

GROUP = 500  # This many images share one warp, which makes it a single product.


def _warp(side: int, linear: Array, shift: Array) -> Array:
    """Return the matrix that resamples flat images about their centre, with Lanczos' kernel."""
    centre = (side - 1) / 2
    sources = linear @ (np.indices((side, side)).reshape(2, -1) - centre) + centre + shift
    distance = (sources[:, :, None] - np.arange(side)).astype("f")
    down, across = np.sinc(distance) * np.sinc(distance / 3) * (abs(distance) < 3)
    return np.asarray(down[:, :, None] * across[:, None, :]).reshape(side**2, side**2)


def with_warped_copies(
    X: Array, copies: int, strength: float, shift: float = 0, seed: int = 0
) -> Array:
    """Return the square uint8 images `X`, followed by `copies - 1` warped versions of each.

    A warp's matrix differs from the identity by noise of deviation `strength`, and it moves the
    image by up to `shift` pixels along each axis.
    """
    rng = np.random.default_rng(seed)
    side = math.isqrt(X.shape[1])
    out = np.tile(X, (copies, 1))
    order = len(X) + rng.permutation(len(out) - len(X))
    for start in range(0, len(order), GROUP):
        group = order[start : start + GROUP]
        linear = np.eye(2) + rng.normal(0, strength, (2, 2))
        warp = _warp(side, linear, rng.uniform(-shift, shift, (2, 1)))
        out[group] = (out[group].astype("f") @ warp.T).round().clip(0, 255)
    return out
