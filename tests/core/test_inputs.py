"""These tests check what the API and the estimator accept as data, and as a network."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from conftest import parameters, pixels, random_network
from foldeddbn import Recipe, Scaling, UserError, finetune, pretrain
from foldeddbn.estimator import FoldedDBN

X = pixels(30, 4)


def test_masked_values_are_refused_everywhere():
    net, model = random_network((4, 4)), FoldedDBN((4,), epochs=1, random_state=0).fit(X)
    masked = np.ma.masked_array(X, mask=False)
    assert_array_equal(net.encode(masked), net.encode(X))
    masked[7, 2] = np.ma.masked
    uses = [net.encode, net.decode, net.row_errors, lambda x: pretrain(x, (4, 2))]
    for use in [*uses, model.transform, model.inverse_transform, model.score_samples, model.fit]:
        with pytest.raises(UserError, match=r"masked value at index \(7, 2\)"):
            use(masked)


@pytest.mark.parametrize("scaling", [None, Scaling(np.zeros(4), np.ones(4))])
def test_only_a_function_that_takes_any_units_suggests_it(scaling):
    net, large = random_network((4, 2), scaling=scaling), 1000 * X
    with pytest.raises(UserError, match=r"(scale it|Convert them)\. To encode.*any_units=True"):
        net.encode(large)
    with pytest.raises(UserError, match=r"(scale it|Convert them)\.$"):
        pretrain(large, (4, 2), scaling=scaling)
    with pytest.raises(UserError, match=r"(scale it|Convert them)\.$"):
        finetune(net, large)


def test_a_frame_may_have_nullable_and_boolean_columns():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2] > 0.5, "d": X[:, 3] > 0.5})
    frame = frame.astype({"a": "Float64", "d": "boolean"}).assign(e=pd.array([0, 1] * 15, "Int64"))
    plain = frame.to_numpy(float)
    net = pretrain(frame, (5, 2), 1)
    assert_array_equal(parameters(net), parameters(pretrain(plain, (5, 2), 1)))
    assert net.columns == tuple("abcde")
    assert_array_equal(net.encode(frame[list("edcba")]), net.encode(plain))
    assert_array_equal(replace(net, columns=()).encode(frame), net.encode(plain))
    with pytest.raises(UserError, match="column 'b' holds"):
        net.encode(frame.assign(b="1.5"))
    frame.loc[3, "e"] = pd.NA
    with pytest.raises(UserError, match="nan at row 3, column 4"):
        net.encode(frame)


@pytest.mark.parametrize("dtype", ["uint8", "UInt8"])
def test_a_frame_of_bytes_is_pixels(dtype):
    frame = pd.DataFrame((255 * X).astype("u1"), columns=list("abcd")).astype(dtype)
    net = pretrain(frame, (4, 2), 1)
    assert_allclose(net.encode(frame), net.encode(frame.to_numpy(float) / 255), atol=1e-6)


EDITS = {
    "a weight": lambda net: net.weights.__setitem__(1, np.ones((2, 2))),
    "a bias": lambda net: net.biases.__setitem__(0, np.ones(1)),
    "the layers": lambda net: net.weights.pop(),
    "the scaling": lambda net: setattr(net, "scaling", Scaling(np.zeros(1), np.ones(1))),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_network_edited_to_shapes_that_do_not_fit_is_refused(edit, tmp_path):
    net = random_network((4, 3, 2))
    EDITS[edit](net)
    for use in (
        lambda: net.encode(X),
        lambda: net.encode(X[:1]),
        lambda: net.decode(X[:, :2]),
        lambda: net.error(X),
        lambda: finetune(net, X, Recipe(1)),
        lambda: net.save(tmp_path / "m.npz"),
    ):
        with pytest.raises(UserError, match="2K biases|scaling needs"):
            use()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_fused_engines_weights_depend_on_neither_free_memory_nor_mapping(
    dtype, tmp_path, monkeypatch
):
    def weights(rows):
        return parameters(pretrain(rows, (40, 70, 30, 5), 2, dtype=dtype, launch="fused"))

    np.save(tmp_path / "x.npy", values := pixels(1203, 40))
    held = weights(values)
    assert_array_equal(weights(np.load(tmp_path / "x.npy", mmap_mode="r")), held)
    monkeypatch.setattr("foldeddbn.core.rbm.free_memory", lambda: 0)
    assert_array_equal(weights(values), held)
