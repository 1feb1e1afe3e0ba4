"""PCA agrees with a singular value decomposition, on narrow and on wide data."""

import numpy as np
import pytest

from foldeddbn.backends import open_backend
from foldeddbn.rows import Rows, Scaling
from foldeddbn.training import pca


@pytest.mark.parametrize("kept_width", [0, 100], ids=["streamed", "kept"])
def test_the_error_is_that_of_the_smaller_singular_values(engine, kept_width, monkeypatch):
    monkeypatch.setattr(pca, "MAX_KEPT_WIDTH", kept_width)
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(90, 90)))[0]
    spread = rng.normal(size=(1500, 90)) / np.arange(1, 91) @ rotation
    # The mean is so large that float32 would lose the spread, if it were not taken away first.
    rows = Rows.of(1e6 + spread, Scaling(np.full(90, 5.0), np.full(90, 2.0)))
    singular = np.linalg.svd((spread - spread.mean(axis=0)) / 2, compute_uv=False)
    expected = (singular[4:] ** 2).sum() / 1500
    fitted = pca.PCA.of(rows, 4, open_backend(**engine))
    assert fitted.error(rows) == pytest.approx(expected, rel=1e-5)
