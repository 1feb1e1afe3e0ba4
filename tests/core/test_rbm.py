import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.peers import race
from conftest import parameters, pixels, random_network, real
from foldeddbn import Run, UserError, pretrain
from foldeddbn.backends import open_backend
from foldeddbn.backends.plan import KEY
from foldeddbn.core.rbm import RBM, Pretraining
from foldeddbn.measure import reference
from foldeddbn.measure.options import Options


@pytest.mark.parametrize("cd_steps", [1, 3])
@pytest.mark.parametrize(
    ("sizes", "gaussian"), [((9, 6, 2), False), ((9, 6), False), ((9, 6, 2), True)]
)
def test_steps_equal_the_oracle(engine, sizes, gaussian, cd_steps):
    backend, net = open_backend(dtype="float64", **engine), random_network(sizes, gaussian=gaussian)
    X, linear = pixels(11, 9), len(sizes) == 2
    rbm = RBM(backend, Run(net), net.rows(X), Pretraining(cd_steps=cd_steps), 0)
    rbm.shuffle = False
    p, velocity = [net.weights[0], net.biases[0], net.biases[-1]], [0, 0, 0]
    for epoch in range(7):
        rbm.epoch()
        g = reference.contrastive_divergence(*p, X, backend.download(rbm.state), linear, gaussian)
        g[0] -= 0.0002 * p[0]
        rate, momentum = 0.001 if linear or gaussian else 0.1, 0.5 if epoch < 5 else 0.9
        velocity = [momentum * v + rate * x for v, x in zip(velocity, g, strict=True)]
        p = [x + v for x, v in zip(p, velocity, strict=True)]
    for matrix, expected in zip(rbm.parameters, p, strict=True):
        assert_allclose(backend.download(matrix).squeeze(), expected, atol=1e-10)


def test_draws_have_the_right_distribution():
    backend, now = open_backend(dtype="float64"), np.zeros(5)
    mean, out, now[KEY] = backend.upload(np.full((400, 500), 0.3)), backend.zeros(400, 500), 12345
    with backend.working():
        backend.sample(mean, out, True, now, 0)
        assert out.mean() == pytest.approx(0.3, abs=0.005)
        assert abs(np.corrcoef(out[1:].ravel(), out[:-1].ravel())[0, 1]) < 0.01
        backend.sample(mean, out, False, now, 0)
    assert (out.mean(), out.std()) == pytest.approx((0.3, 1), abs=0.01)


def test_devices_draw_the_same_numbers(engine):
    X, sizes = pixels(53, 12), (12, 9, 7, 3)
    nets = (pretrain(X, sizes, 2, 5, dtype="float64", batch_size=10, **on) for on in (engine, {}))
    assert_allclose(*map(parameters, nets), atol=1e-10)


def test_one_extra_row_takes_one_short_step(engine):
    hundred, more = (
        pretrain(np.ones((n, 8)), (8, 5, 2), 1, **engine).biases[-1].mean() for n in (100, 101)
    )
    # The extra batch moves the biases by the momentum, and by a hundredth of a step.
    assert more == pytest.approx(1.5 * hundred, rel=0.03)


def test_a_mapped_file_gives_the_same_network(tmp_path):
    np.save(tmp_path / "x.npy", X := pixels(250, 12))
    sources = (X, np.load(tmp_path / "x.npy", mmap_mode="r"))
    nets = (pretrain(x, (12, 9, 7, 3), 2, dtype="float64") for x in sources)
    assert_allclose(*map(parameters, nets), atol=1e-10)


def test_a_network_too_large_is_refused_with_its_size():
    with pytest.raises(UserError, match=r"needs [\d,.]+ GiB"):
        pretrain(np.zeros((2, 4)), (4, 10**7, 10**7))


def test_a_short_recipe_reaches_the_papers_final_error_on_mnist():
    X = real("mnist")
    assert 4.6 < race.ours("cpu", "float32", X, 0).error(X) < 5.2


@pytest.mark.skipif(not Options.from_environment().full, reason="takes minutes: FOLDEDDBN_FULL=1")
def test_mnist_ends_near_the_papers_start():
    X = real("mnist")
    assert 12.3 < pretrain(X, (784, 1000, 500, 250, 30)).error(X) < 13.9
