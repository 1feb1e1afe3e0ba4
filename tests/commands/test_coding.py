"""A code depends on the model and the row alone, through every interface."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.decomposition import PCA

from conftest import pixels, random_network
from foldeddbn import Network, UserError
from foldeddbn.cli import app
from foldeddbn.estimator import FoldedDBN

SETS = {
    "mask": (pixels(40, 12) > 0.6).astype("u1"),
    "pixels": (255 * pixels(40, 12)).astype("u1"),
    "unit": pixels(40, 12).round(4),
    "units": (pixels(40, 12) * np.logspace(0, 3, 12) + 50).round(3),
}
SETS["pixels"][:3] = [[0], [1], [2]]  # dark rows, which look like a mask when alone
SETS["pixels"][1, 0] = 0
NAMES = [*"abcdefghijk", "K"]
TABLE = pd.DataFrame(SETS["units"][:, :3], columns=["temp", "pressure", "flow"])


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("foldeddbn.report.pictures.training_picture", lambda *_: None)


def run(*args):
    app([str(arg) for arg in args], standalone_mode=False)


def train(data, *options, out="m.npz"):
    run("train", data, "--layers", "5,2", "--epochs", "2", *options, "--out", out)
    return Network.load(out)


def encode(data, *options, model="m.npz"):
    run("encode", model, data, *options, "--out", "codes.npy")
    return np.load("codes.npy")


def save_images(folder, X):
    folder.mkdir()
    for i, row in enumerate(X):
        Image.fromarray(row.reshape(3, 4)).save(folder / f"{i}.png")


def frame(X):
    return pd.DataFrame(X, columns=NAMES)


WRITERS = {
    "x.npy": np.save,
    "floats.npy": lambda path, X: np.save(path, X.astype("f8").reshape(-1, 3, 4)),
    "x.npz": lambda path, X: np.savez(path, X=X, y=np.zeros(len(X))),
    "sparse.npz": lambda path, X: scipy.sparse.save_npz(path, scipy.sparse.coo_array(X)),
    "x.mat": lambda path, X: scipy.io.savemat(path, {"data": {"X": X}}),
    "named.csv": lambda path, X: frame(X).to_csv(path),
    "turned.csv.gz": lambda path, X: frame(X)[NAMES[::-1]].to_csv(path, sep=";", decimal=","),
    "bare.txt": np.savetxt,
    "x.idx": lambda path, X: path.write_bytes(
        bytes([0, 0, 14, 2]) + np.array(X.shape, ">u4").tobytes() + X.astype(">f8").tobytes()
    ),
    "images": save_images,
}


@pytest.fixture(scope="module", params=SETS)
def fitted(request):
    X = SETS[request.param]
    return X, FoldedDBN((5, 2), epochs=2, random_state=0).fit(frame(X))


@settings(max_examples=40)
@given(
    chosen=st.lists(st.integers(0, 39), min_size=1, max_size=30),
    name=st.sampled_from(list(WRITERS)),
    suffix=st.sampled_from(["npz", "mat"]),
)
def test_any_rows_in_any_format_get_the_same_codes_everywhere(fitted, chosen, name, suffix):
    X, model = fitted
    expected, rows = model.transform(frame(X))[chosen], X[chosen]
    name = "x.npy" if name == "images" and X.dtype != "u1" else name
    with tempfile.TemporaryDirectory() as folder:
        path, saved, out = (Path(folder, file) for file in (name, f"m.{suffix}", "codes.npy"))
        model.network_.save(saved)
        WRITERS[name](path, rows)
        options = ["--decimal", ","] if "turned" in name else []  # alone, 51,234 is ambiguous
        run("encode", saved, path, *options, "--out", out)
        net = Network.load(saved)
        turned = frame(rows)[NAMES[::-1]]
        found = np.load(out), net.encode(rows), net.encode(turned), model.transform(frame(rows))
    for codes in found:
        assert_allclose(codes, expected, atol=1e-5)


def test_one_cell_changes_one_row():
    np.savetxt("x.csv", X := SETS["mask"].copy(), "%d", ",")
    net = train("x.csv")
    assert_array_equal(clean := encode("x.csv"), net.encode(X))
    X[0, 0] = 2
    np.savetxt("x.csv", X, "%d", ",")
    assert_array_equal(encode("x.csv")[1:], clean[1:])


def test_a_model_without_a_scaling_tells_masks_from_pixels():
    (net := random_network((12, 5, 2))).save("m.npz")
    stray = SETS["mask"].copy()
    stray[0, 0] = 2
    for X, span in ((SETS["pixels"], 255), (stray, 1)):
        np.savetxt("x.csv", X, "%d", ",")
        assert_allclose(encode("x.csv")[1:], net.encode(X[1:] / span))


@pytest.mark.parametrize(
    ("name", "factor"),
    [("pixels", 1 / 255), ("unit", 255), ("units", 1e3), ("units", 1e-3), ("units", 1e40)]
    + [("units", np.r_[1e-3, np.ones(11)]), ("units", np.r_[np.ones(11), 1e3])],
)
def test_other_units_are_refused_and_a_few_outliers_are_not(name, factor, tmp_path):
    X = SETS[name][3:]
    model = FoldedDBN((5, 2), epochs=2, random_state=0).fit(X)
    model.network_.save("m.npz")
    np.save("x.npy", X * factor)
    for interface in (model.transform, model.network_.encode, lambda _: encode("x.npy")):
        with pytest.raises(UserError, match="other units"):
            interface(X * factor)
    assert not (tmp_path / "codes.npy").exists()
    few = np.r_[X[:3] * factor, X[3:]]
    if np.max(factor) < 1e30:
        assert_allclose(model.transform(few)[3:], model.transform(X[3:]), atol=1e-5)
    else:
        with pytest.raises(UserError, match="too large to compute with: row 0"):
            model.transform(few)


def test_columns_are_found_by_name_or_it_asks():
    np.savetxt("x.csv", TABLE.assign(label=1), "%g", ",", header="temp,pressure,flow,label")
    assert train("x.csv").columns == ("temp", "pressure", "flow")
    codes = encode("x.csv")
    turned = TABLE.assign(label=1).iloc[:, ::-1]
    np.savetxt("y.csv", turned, "%g", ",", header="label,FLOW,pressure,Temp")
    assert_array_equal(encode("y.csv"), codes)
    np.savetxt("y.csv", TABLE.assign(label=1), "%g", ",")
    assert_array_equal(encode("y.csv"), codes)
    np.savetxt("y.csv", TABLE, "%g", ",", header="height,weight,age", comments="")
    with pytest.raises(UserError, match="lacks the model's columns temp.*--by-position"):
        encode("y.csv")
    assert_array_equal(encode("y.csv", "--by-position"), codes)


@pytest.mark.parametrize("model", ["m.npz", "m.mat"])
def test_a_model_remembers_the_options_that_read_its_data(model):
    X = SETS["units"]
    np.savetxt("x.csv", np.c_[X[:, :2], np.arange(40) % 3, X[:, 2:]], delimiter=",")
    assert_array_equal(
        train("x.csv", "--ignore", "3", out=model).encode(X), encode("x.csv", model=model)
    )
    np.savetxt("x.csv", np.r_[[np.arange(400, 520, 10)], X], "%.9g", ",")
    assert_array_equal(
        train("x.csv", "--header", out=model).encode(X), encode("x.csv", model=model)
    )
    np.savez("x.npz", wanted=X[:12].T, other=X)
    net = train("x.npz", "--variable", "wanted", "--sample-axis", "1", out=model)
    assert_array_equal(net.encode(X[:12]), encode("x.npz", model=model))


def test_ids_travel_through_codes_and_back_as_text():
    ids = ["007", "=1+1", "a,b", "-5", *map(str, range(36))]
    TABLE.assign(ID=ids, label=1).to_csv("x.csv", index=False)
    net = train("x.csv")
    run("encode", "m.npz", "x.csv", "--out", "codes.csv", "--errors", "errors.csv")
    run("decode", "m.npz", "codes.csv", "--out", "rows.csv")
    run("decode", "m.npz", "codes.csv", "--out", "rows.npy")
    tables = [pd.read_csv(f"{name}.csv", index_col="ID") for name in ("codes", "errors", "rows")]
    codes, errors, rows = tables
    assert all(list(table.index) == ["007", "'=1+1", *ids[2:]] for table in tables)
    assert (list(codes), list(rows)) == (["code_1", "code_2"], list(TABLE))
    assert_allclose(codes, net.encode(TABLE), rtol=1e-6)
    assert_allclose(rows, np.load("rows.npy"))
    assert_allclose(rows, net.decode(net.encode(TABLE)), rtol=1e-6)
    scaled = (rows.to_numpy() - TABLE.to_numpy()) / net.scaling.span
    assert_allclose(errors["error"], (scaled**2).sum(axis=1), rtol=1e-3)
    with pytest.raises(UserError, match="too large"):
        net.decode([[1e39, 0]])


def test_train_says_what_it_read_and_when_pca_is_better(capsys):
    X = SETS["unit"]
    scipy.io.savemat("x.mat", {"fea": X.T, "gnd": np.arange(40) % 4})
    train("x.mat", "--holdout", "0")
    pca = PCA(2).fit(X)
    error = ((pca.inverse_transform(pca.transform(X)) - X) ** 2).sum(axis=1).mean()
    said = capsys.readouterr().out
    for part in ("40 rows of 12", "Variable fea", "Left out: gnd", "axis 1", "PCA is better"):
        assert part in said
    assert f"PCA with 2 codes has {error:.5g}" in said
