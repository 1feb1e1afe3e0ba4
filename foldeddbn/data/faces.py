"""The extended Olivetti set has each face turned by 1 to 360 degrees, cropped and reduced."""

import numpy as np
from scipy.sparse import csr_array

from ..rows import Array

SIDE, CROP, SMALL = 64, 45, 25  # No rotation leaves any of the central 45 x 45 square empty.


def _rotation(degrees: int) -> csr_array:
    """Return the matrix that turns and crops a flattened face, by bilinear interpolation."""
    y, x = np.indices((CROP, CROP)).reshape(2, -1) - (CROP - 1) / 2
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    row, column = cos * y + sin * x + (SIDE - 1) / 2, cos * x - sin * y + (SIDE - 1) / 2
    rows = np.floor(row)[:, None] + [0, 0, 1, 1]
    columns = np.floor(column)[:, None] + [0, 1, 0, 1]
    weights = (1 - abs(rows - row[:, None])) * (1 - abs(columns - column[:, None]))
    sources = (rows * SIDE + columns).astype(int).ravel()
    starts = np.arange(0, sources.size + 1, 4)
    return csr_array((weights.ravel(), sources, starts), (CROP**2, SIDE**2), dtype=np.float32)


def _reduction() -> csr_array:
    """Return the matrix that makes each small pixel the mean of the area that it covers."""
    edges = np.linspace(0, CROP, SMALL + 1)[:, None]
    left = np.arange(CROP)
    overlap = (np.minimum(edges[1:], left + 1) - np.maximum(edges[:-1], left)).clip(0)
    return csr_array(np.kron(overlap, overlap) * (SMALL / CROP) ** 2, dtype=np.float32)


def extend(faces: Array) -> Array:
    """Turn uint8 faces `(n, 64, 64)` into float32 rows `(360 n, 625)` in [0, 1], face by face."""
    pixels = np.ascontiguousarray(faces.reshape(len(faces), -1).T, np.float32) / 255
    out = np.empty((len(faces), 360, SMALL**2), np.float32)
    reduction = _reduction()
    for i in range(360):
        out[:, i] = (reduction @ _rotation(i + 1) @ pixels).T
    return out.reshape(-1, SMALL**2)
