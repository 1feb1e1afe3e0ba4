"""These tests compare every device and mode with one float64 reference."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from conftest import parameters, pixels, random_network
from foldeddbn import DivergenceError, Network, Recipe, Run, UserError, finetune
from foldeddbn.backends import open_backend
from foldeddbn.core.finetuning import FineTuner
from foldeddbn.core.network import operations
from foldeddbn.data import paper
from foldeddbn.measure import reference

SIZES = (13, 9, 5, 2)


def sgd(batch, rate=0.05, gradient="exact", loss="squared", epochs=1, **more):
    return Recipe(epochs, batch, "sgd", rate, gradient, loss, shuffle=False, **more)


def scheduled_rates(recipe, steps):
    """Follow the manual's schedule, which rises for 5% of the `steps` and then falls to zero."""
    peak = recipe.learning_rate or 0.005
    if (recipe.schedule or {"adam": "linear", "sgd": "constant"}[recipe.optimizer]) == "constant":
        return [peak] * steps
    return np.interp((np.arange(steps) + 0.5) / steps, [0, 0.05, 1], [0, peak, 0])


def by_hand(net, X, recipe):
    """Run the whole recipe on the gradients of the float64 reference."""
    p, count = [x.copy() for x in net.weights + net.biases], len(net.weights)
    m, v, t = [0] * len(p), [0] * len(p), 0
    batch, beta = min(recipe.batch_size, len(X)), recipe.pace().momentum
    starts = range(0, len(X), batch)
    rates = scheduled_rates(recipe, recipe.epochs * len(starts))
    for _ in range(recipe.epochs):
        for start in starts:
            x, rate, t = X[start : start + batch], rates[t], t + 1
            downhill = reference.descent(
                p[:count], p[count:], x, recipe.gradient, recipe.loss, net.gaussian
            )
            for i, g in enumerate(downhill):
                decay = recipe.weight_decay * p[i] * (i < count)
                if recipe.optimizer == "sgd":
                    m[i] = beta * m[i] + rate * (g - decay)
                    p[i] += m[i]
                else:
                    m[i] = beta * m[i] + (1 - beta) * g / batch
                    v[i] = 0.99 * v[i] + 0.01 * (g / batch) ** 2
                    size = rate * len(x) / batch * np.sqrt(1 - 0.99**t) / (1 - beta**t)
                    p[i] += size * (m[i] / (np.sqrt(v[i]) + 1e-8) - decay)
    return np.concatenate([x.ravel() for x in p])


@pytest.mark.parametrize(
    "recipe",
    [
        sgd(13),
        sgd(13, gradient="decoder"),
        sgd(10, epochs=3),
        sgd(4, gradient="decoder", loss="cross_entropy", epochs=2),
        sgd(1000),
        sgd(5, momentum=0.9, schedule="linear", epochs=3, weight_decay=0.1),
        Recipe(3, 5, shuffle=False, weight_decay=0.1),
    ],
    ids=["exact", "decoder", "short batch", "entropy", "batch over rows", "momentum", "adam"],
)
def test_training_equals_the_oracle(engine, recipe):
    net, X = random_network(SIZES), pixels(13, 13)
    trained = finetune(net, X, recipe, **engine).network
    assert_allclose(parameters(trained), by_hand(net, X, recipe), rtol=0, atol=1e-10)
    assert abs(parameters(trained) - parameters(net)).max() > 1e-3


@pytest.mark.parametrize(
    "net", [random_network(SIZES).unfold(), random_network(SIZES, gaussian=True)]
)
def test_unfolded_and_gaussian_networks_equal_the_oracle(engine, net):
    X, recipe = pixels(23, 13), sgd(10, 0.005, epochs=2)
    trained = finetune(net, X, recipe, **engine).network
    assert_allclose(parameters(trained), by_hand(net, X, recipe), rtol=0, atol=1e-10)


@given(
    st.lists(st.integers(1, 140), min_size=2, max_size=5), st.integers(1, 140), st.integers(1, 300)
)
def test_any_shape_equals_the_oracle(sizes, batch, rows):
    net, X, recipe = random_network(sizes), pixels(rows, sizes[0]), sgd(batch, 1e-5)
    trained = finetune(net, X, recipe).network
    assert_allclose(parameters(trained), by_hand(net, X, recipe), rtol=0, atol=1e-10)


def test_the_exact_update_equals_finite_differences(engine):
    net, X = random_network((4, 3, 2)), pixels(5, 4)
    update = (parameters(finetune(net, X, sgd(5, 1e-3), **engine).network) - parameters(net)) / 1e-3
    slopes = []
    for array in net.weights + net.biases:
        for index in np.ndindex(array.shape):
            losses, kept = [], array[index]
            for step in (1e-6, -1e-6):
                array[index] = kept + step
                losses.append(net.error(X) * len(X) / 2)
            array[index] = kept
            slopes.append((losses[0] - losses[1]) / 2e-6)
    assert_allclose(update, -np.array(slopes), atol=1e-7)


def test_float32_stays_float32_and_close(engine):
    net, X = random_network(SIZES), pixels(40, 13)
    trained = finetune(net, X, sgd(10), dtype="float32", **engine).network
    assert trained.dtype == "float32"
    assert_allclose(parameters(trained), by_hand(net, X, sgd(10)), atol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_saturated_units_stay_finite(engine, dtype):
    backend, z = (
        open_backend(dtype=dtype, **engine),
        np.r_[-1000, -89, np.linspace(-30, 30, 999), 89, 1000],
    )
    out = backend.zeros(1, len(z))
    operands = backend.zeros(1, 1), backend.zeros(1, len(z)), backend.upload(z)
    with backend.working():
        backend.layer(*operands, out, logistic=True)
    expected = reference.expit(z.astype(dtype).astype("f8"))
    assert_allclose(backend.download(out)[0], expected, rtol=8 * np.finfo(dtype).eps, atol=1e-17)
    net = Network([np.zeros((2, 1))], [np.zeros(1), np.array([-1000.0, 1000.0])])
    run = finetune(net, np.array([[0.0, 1], [1, 0]]), Recipe(2), dtype=dtype, **engine)
    assert np.isfinite(parameters(run.network)).all() and run.errors[0] == pytest.approx(1)


def test_uint8_means_pixels_and_any_layout_works(engine):
    net, X = random_network(SIZES), (255 * pixels(30, 13)).astype("u1")
    forms = [X, X / 255, np.asfortranarray(X), (X / 255).astype(">f8")]
    first, *others = (parameters(finetune(net, x, Recipe(2, 8), **engine).network) for x in forms)
    for other in others:
        assert_array_equal(first, other)


def test_the_seed_decides_and_the_inputs_stay(engine):
    net, X = random_network(SIZES), pixels(30, 13)
    before = parameters(net), X.copy()
    a, b, c = (finetune(net, X, Recipe(2, 8), seed, **engine) for seed in (1, 1, 2))
    assert_array_equal(parameters(a.network), parameters(b.network))
    assert not np.array_equal(parameters(a.network), parameters(c.network))
    assert_array_equal(before[0], parameters(net))
    assert_array_equal(before[1], X)
    assert len(a.errors) == 2


@pytest.mark.parametrize("chunk", [1, 7, 1000])
def test_the_error_ignores_chunks(engine, chunk, monkeypatch):
    monkeypatch.setattr("foldeddbn.core.network.PASS_ROWS", chunk)
    net, X, device = random_network(SIZES), pixels(20, 13), engine["device"]
    a = reference.activations(net.weights, net.biases, X)
    assert net.error(X, device) == pytest.approx(((X - a[-1]) ** 2).sum() / 20, rel=1e-12)
    assert_allclose(net.encode(X, device), a[3], atol=1e-12)
    assert_allclose(net.decode(a[3], device), a[-1], atol=1e-12)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.linspace(-100, 100, 26).reshape(2, 13), "from -100 to 100.*rescale"),
        (np.where(np.eye(13) * np.arange(13) == 2, np.nan, 0), "nan at row 2, column 2"),
        (np.full((2, 13), np.inf), "inf at row 0"),
        (np.zeros((0, 13)), "at least one row"),
        (np.zeros((4, 12)), "12 columns and the network takes 13"),
        (np.zeros(13), "reshape"),
        ([["a"] * 13], "real numbers"),
    ],
)
def test_bad_data_is_named(X, message):
    with pytest.raises(UserError, match=message):
        finetune(random_network(SIZES), X)


@pytest.mark.parametrize(
    "change",
    [{"epochs": -1}, {"batch_size": 0}, {"learning_rate": np.nan}, {"loss": "l1"}, {"momentum": 1}],
)
def test_bad_settings_are_named(change):
    with pytest.raises(UserError, match=next(iter(change))):
        Recipe(**change)


@pytest.mark.parametrize("rate", [30, 1e6, 1e300])
def test_divergence_names_the_epoch(engine, rate):
    X = pixels(200, 13)
    net = finetune(random_network(SIZES), X, Recipe(20, 20, learning_rate=0.02)).network
    with np.errstate(all="ignore"), pytest.raises(DivergenceError, match=r"epoch \d"):
        finetune(net, X, sgd(50, rate, epochs=3), **engine)


def test_a_collapse_to_the_mean_row_is_a_divergence():
    X = pixels(200, 13)
    net = finetune(random_network(SIZES), X, Recipe(20, 20, learning_rate=0.02)).network
    recipe = sgd(50, 0.3, epochs=20)
    tuner = FineTuner(open_backend(), Run(net), net.rows(X), recipe, 0)
    *_, collapsed = (tuner.errors[-1] for _ in tuner.epochs())
    # The error is finite, and has not blown up.
    assert collapsed == pytest.approx(X.var(axis=0).sum(), rel=0.1)
    with pytest.raises(DivergenceError):
        tuner.result(net)


def test_training_stops_once_the_error_vanishes():
    net = Network([np.zeros((3, 1))], [np.zeros(1), np.zeros(3)])
    assert finetune(net, np.full((4, 3), 0.5), sgd(2, epochs=50)).errors == [0]


def test_mismatched_parameters_are_refused():
    net = random_network(SIZES)
    with pytest.raises(UserError, match="2K biases"):
        replace(net, biases=net.biases[::-1])


def test_the_linear_schedule_warms_up_and_falls_to_zero():
    recipe = Recipe(epochs=4, learning_rate=0.19)
    first, last = recipe.rates(0, 10), recipe.rates(3, 10)
    assert_allclose(first[:4], [0.0475, 0.1425, 0.1875, 0.1825])
    assert_allclose(last[-2:], [0.0075, 0.0025])


def test_operation_counts():
    counts = operations(paper.EXPERIMENTS["mnist"].sizes, "decoder")
    assert (counts["fp"], counts["bp"], counts["wu"]) == (5_666_000, 4_098_000, 2_833_000)


def test_the_core_imports_none_of_the_harness():
    code = "from foldeddbn import *; import sys; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "foldeddbn.core.rbm" in loaded
    assert loaded.isdisjoint({"asv", "pandas", "matplotlib", "cupy", "foldeddbn.measure"})
