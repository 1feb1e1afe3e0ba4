"""Each peer trains to the same weights as foldeddbn. A peer that is not installed is skipped."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.peers import contests
from benchmarks.peers.peer import LIBRARIES, open_peer
from conftest import parameters, pixels, random_network
from foldeddbn import Recipe, finetune
from foldeddbn.data import paper
from foldeddbn.errors import UnavailableError


@pytest.fixture(params=LIBRARIES)
def peer(request):
    try:
        return open_peer(request.param, "cpu", "float64")
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize(
    ("recipe", "tolerance"),
    [(paper.recipe(10, "exact", 1), 1e-10), (Recipe(1, 10, shuffle=False), 1e-5)],
    ids=["sgd", "adam"],  # PyTorch's Adam adds epsilon after the bias correction.
)
def test_fine_tuning(peer, recipe, tolerance):
    net, X = random_network((12, 9, 3)), pixels(30, 12)
    learner = peer.tuner(net.weights + net.biases, recipe)
    learner.run(peer.put(X), recipe.rates(0, 3), None)
    theirs = np.concatenate([p.ravel() for p in learner.parameters()])
    assert_allclose(theirs, parameters(finetune(net, X, recipe).network), rtol=0, atol=tolerance)


def test_the_rbm_check_passes_a_peer_and_catches_a_wrong_one(peer):
    net, x = random_network((12, 9, 3)), pixels(10, 12)
    start = [net.weights[0], net.biases[0], net.biases[-1]]
    contests.check_rbm(peer, peer.rbm(start, 10, 0.5, linear=False), start, x)
    with pytest.raises(contests.checks.CheckError):
        contests.check_rbm(peer, peer.rbm(start, 10, 0.5, linear=True), start, x)


def test_jax_does_every_product_in_bfloat16():
    jax = pytest.importorskip("jax")
    peer, net = open_peer("jax", "cpu", "bfloat16"), random_network((12, 9, 7, 5, 3))
    learner = peer.tuner(net.weights + net.biases, Recipe())
    program = jax.jit(learner.step).lower(*learner.state, peer.put(pixels(8, 12)), 0.1).as_text()
    operands = re.findall(r"dot_general.*: \(tensor<\S*x(\w+)>, tensor<\S*x(\w+)>\)", program)
    assert operands == [("bf16", "bf16")] * 23


def test_pytorch_flushes_denormals_on_every_thread_during_its_turn_only():
    torch = pytest.importorskip("torch")
    from benchmarks.peers.with_torch import flushed_denormals

    tiny = torch.full((2**20,), 1e-20)
    assert (tiny * tiny).all()
    with flushed_denormals():
        squares = tiny * tiny
    assert not squares.any() and (tiny * tiny).all()


def test_a_contest_goes_on_with_the_closest_until_it_is_tight():
    steady, loose = [1.0] * 7, [1.0] * 5 + [1.3] * 2
    series = {"foldeddbn": steady, "jax": loose, "numpy": [2.0] * 7}
    assert contests._still_running(series, contests.Options()) == ["foldeddbn", "jax"]
    assert contests._still_running(series | {"jax": steady}, contests.Options()) == []
