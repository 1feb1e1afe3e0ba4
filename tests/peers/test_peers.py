"""Each peer gives our weights. They are optional, so a missing one is a skip."""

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
    ids=["sgd", "adam"],  # PyTorch's Adam puts epsilon after the bias correction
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
