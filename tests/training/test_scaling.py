import numpy as np
from numpy.testing import assert_allclose

from conftest import pixels
from foldeddbn.training.scaling import choose_scaling


def test_the_scaling_suits_the_values():
    X = pixels(300, 20)
    for unit in (X, (X > 0.5).astype("u1")):
        scaling, gaussian = choose_scaling(unit)
        assert (scaling.offset[0], scaling.span[0], gaussian) == (0, 1, False)
    scaling, gaussian = choose_scaling(np.sign(X - 0.5))
    assert (scaling.offset[0], scaling.span[0], gaussian) == (-1, 2, False)
    units = np.c_[X * np.logspace(-3, 5, 20) + 1e6, np.full(300, 7.0)]
    scaling, gaussian = choose_scaling(units)
    assert gaussian
    assert_allclose(
        ((units - scaling.offset) / scaling.span).std(axis=0), [1] * 20 + [0], atol=1e-6
    )
