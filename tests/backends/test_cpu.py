import numpy as np
import pytest
from numpy.testing import assert_allclose

from foldeddbn.backends import open_backend
from foldeddbn.backends.cpu import backend as cpu
from foldeddbn.backends.cpu import kernels


@pytest.mark.parametrize("tiled_rows", [0, 1024])
@pytest.mark.parametrize("threads", [1, 2, 6, 7])
def test_every_cut_of_a_product_gives_the_same(tiled_rows, threads):
    a, b = np.random.default_rng(0).normal(size=(2, 1100, 1100))
    for flip_a, flip_b in [(False, False), (False, True), (True, False)]:
        x, y, out = a[:257].copy(), b[:, :131].copy(), np.ones((257, 131))
        layout = cpu._layout(257, 131, 1100, flip_a, flip_b, threads, tiled_rows)
        stored = [z.T.copy() if flip else z for z, flip in ((x, flip_a), (y, flip_b))]
        with open_backend().working():
            kernels.product(*stored, out, layout, 2.0, 3.0, kernels.PLAIN, out, 1, threads)
        assert_allclose(out, 2 * x @ y + 3, atol=1e-10)
