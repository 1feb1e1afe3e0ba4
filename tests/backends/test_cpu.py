import numpy as np
import pytest
from numpy.testing import assert_allclose

from conftest import parameters, pixels
from foldeddbn import Recipe, finetune, pretrain
from foldeddbn.backends import open_backend
from foldeddbn.backends.cpu import features, mode


@pytest.mark.parametrize("threads", [1, 2, 6, 7])
def test_every_cut_of_a_plain_product_gives_the_same(threads):
    backend = open_backend("cpu", "float64", "plain")
    a, b = np.random.default_rng(0).normal(size=(2, 300, 300))
    x, y = a[:257], b[:, :131].copy()
    for flipped in [(x, y), (x, y.T.copy().T), (x.T.copy().T, y)]:
        out = np.ones((257, 131))
        with backend.working():
            backend.threads, backend._counters = threads, np.zeros(threads, "i8")
            backend.product(*flipped, out, 2, 3)
            backend.threads = 1
        assert_allclose(out, 2 * x @ y + 3, atol=1e-10)


def test_both_modes_train_alike():
    X, nets = pixels(230, 40), []
    for launch in ("plain", "fused"):
        net = pretrain(X, (40, 70, 5), 2, dtype="float64", launch=launch)
        nets.append(finetune(net, X, Recipe(2), launch=launch).network)
    assert_allclose(*map(parameters, nets), atol=1e-9)


@pytest.mark.parametrize(("wide", "default"), [(True, "FusedBackend"), (False, "PlainBackend")])
def test_the_default_goes_by_the_cpus_features(wide, default, monkeypatch):
    monkeypatch.setattr(features, "WIDE_FMA", wide)
    assert mode.__wrapped__(None, False).__name__ == default
