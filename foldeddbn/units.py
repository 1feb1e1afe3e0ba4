"""This module checks that new data is in the units that a network was trained on.

A check can refuse the data but changes no value, so a row's code does not depend on the other rows.
Reconstruction errors are computed without these checks, as their purpose is to find unusual rows.
"""

import numpy as np

from .errors import UserError
from .rows import Array, Rows, Scaling, UnitsError, looks_binary

# A few rows may all be as extreme as the training data's rarest, but this many are unlikely to be.
MANY = 20
OVERFLOW = 1e30  # Beyond this scaled value, float32 sums may become infinite.


def oddness(x: Array, scaling: Scaling) -> Array:
    """Return three numbers for each row, of which one grows if the row is in other units.

    The reach is the row's largest scaled value. The smallness is large if all of the row's values
    are near zero. The shrinkage is large if the row is near zero in a column that usually is not.
    """
    offset, span = scaling.offset, abs(scaling.span)
    if len(span) > 2 and (offset == offset[0]).all() and (span == span[0]).all():
        # All columns share one scale, so only a row's least and greatest values matter.
        x = np.stack([x.min(axis=1), x.max(axis=1)], axis=1)
        offset, span = offset[:2], span[:2]
    x = x.astype("f8")
    away = abs(offset) > 2 * span
    with np.errstate(divide="ignore", over="ignore"):
        reach = (abs(x - offset) / span).max(axis=1)
        smallness = 1 / (abs(x) / span).max(axis=1)
        shrinkage = abs(offset[away] / x[:, away])
    smallness[np.isinf(smallness)] = 0  # Zero is zero in any unit.
    shrinkage[np.isinf(shrinkage)] = 0
    return np.stack([reach, smallness, shrinkage.max(axis=1, initial=0)], axis=1)


def limits_from(training_oddness: Array) -> Array:
    """Return the oddness beyond which a row counts as far out, as an array of shape (2, 3).

    The first line of limits applies to fewer than MANY rows, and the second to MANY or more.
    """
    limits = np.full((2, 3), np.inf)
    for i, values in enumerate(training_oddness.T):
        if values.any():
            usual, extreme = np.quantile(values[values > 0], [0.95, 1])
            limits[:, i] = 10 * extreme, min(10 * extreme, 100 * usual)
    return limits


def require_pixels(X: Array) -> None:
    """Refuse a binary matrix of bytes, which a network trained on pixels would see as black."""
    if X.dtype == np.uint8 and len(X) >= MANY and looks_binary(X) and X.any():
        raise UnitsError(
            "Most rows are in other units: they hold only 0 and 1, and the model was trained on "
            "pixels of 0 to 255. Multiply them by 255."
        )


def require_same_units(rows: Rows, gaussian: bool, any_units: bool) -> None:
    """Refuse the rows if one would overflow or, unless `any_units`, if most are far out."""
    scaling = rows.scaling
    limits = scaling.limits
    if limits is None:  # The training data is unknown, so only the plainest cases are caught.
        reach = 300 if gaussian else 10
        limits = np.array([[reach, np.inf, np.inf], [reach, 100, np.inf]])
    found = np.concatenate([oddness(chunk.raw(), scaling) for chunk in rows.chunks()])
    far = found > limits[int(len(rows) >= MANY)]
    overflows = found[:, 0] > OVERFLOW
    most = far.any(axis=1).mean() > 0.5 and not any_units
    if not (most or overflows.any()):
        return
    row = int(np.argmax(far.any(axis=1) if most else overflows))
    x = rows.take(slice(row, row + 1))
    with np.errstate(over="ignore"):
        column = int(np.argmax(abs(x.scaled() if far[row, 0] else x.raw())))
    if far[row, 2] and not far[row, 0]:
        column = int(np.argmax(abs(scaling.offset) / (abs(x.raw()) + scaling.span / 1e6)))
    offset, span = scaling.offset[column], scaling.span[column]
    usual = f"{offset:.4g} +/- {span:.4g}" if gaussian else f"{offset:g} to {offset + span:g}"
    place = (
        f"row {row}, column {column} (counting from 0) holds {float(x.raw()[0, column]):.4g}, "
        f"where the model was trained on {usual}"
    )
    if most:
        raise UnitsError(f"Most rows are in other units: {place}. Convert them.")
    raise UserError(f"A value is too large to compute with: {place}. Check its units.")
