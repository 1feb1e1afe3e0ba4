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

from conftest import FIXTURES, parameters, pixels, random_network
from foldeddbn import Network, Recipe, UserError, finetune, pretrain
from foldeddbn.cli import app
from foldeddbn.estimator import FoldedDBN

SETS = {
    "mask": (pixels(40, 12) > 0.6).astype("u1"),
    "pixels": (255 * pixels(40, 12)).astype("u1"),
    "unit": pixels(40, 12).round(4),
    "units": (pixels(40, 12) * np.logspace(0, 3, 12) + 50).round(3),
}
SETS["pixels"][:3] = [[0], [1], [2]]  # These dark rows look like a mask when alone.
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
        options = ["--decimal", ","] if "turned" in name else []  # 51,234 alone is ambiguous.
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


def write(name, text, encoding="utf-8"):
    Path(name).write_text(text, encoding, newline="")


def codes_table(data, *options):
    run("encode", "m.npz", data, *options, "--out", "codes.csv")
    return pd.read_csv("codes.csv", index_col=0, keep_default_na=False)


def assert_decodes_and_encodes_again(*options):
    run("decode", "m.npz", "codes.csv", "--out", "rows.csv")
    net = Network.load("m.npz")
    rebuilt = net.decode(pd.read_csv("codes.csv")[["code_1", "code_2"]])
    assert_allclose(encode("rows.csv", *options), net.encode(rebuilt), atol=1e-5)


def test_binary_bytes_train_the_model_that_booleans_do():
    mask = SETS["mask"]
    runs = [finetune(pretrain(X, (12, 5, 2), 2), X, Recipe(2)) for X in (mask, mask > 0)]
    assert_array_equal(*(parameters(each.network) for each in runs))
    assert runs[0].errors == runs[1].errors
    (net := runs[0].network).save("m.npz")
    np.save("x.npy", mask)
    assert_array_equal(encode("x.npy"), net.encode(mask))
    assert_array_equal(net.encode(mask), net.encode(mask > 0))
    assert net.error(mask) == net.error(mask > 0) > 1
    with pytest.raises(UserError, match="only reaches 2: pass X / 2"):
        pretrain(2 * mask, (12, 2))


@pytest.mark.parametrize("model", ["m.npz", "m.mat"])
def test_a_network_pretrained_on_pixels_knows_it(model):
    X = SETS["pixels"]
    finetune(pretrain(X, (12, 5, 2), 1), X, Recipe(1)).network.save(model)
    net = Network.load(model)
    expected = net.encode(X / 255)
    np.savetxt("dark.csv", X[:2], "%d", ",")
    for codes in (net.encode(X[:2]), encode("dark.csv", model=model), net.encode(1.0 * X)[:2]):
        assert_allclose(codes, expected[:2], atol=1e-6)
    with pytest.raises(UserError, match="only 0 and 1.*trained on pixels"):
        finetune(net, SETS["mask"])


@pytest.mark.parametrize("model", ["m.npz", "m.mat"])
def test_a_model_refuses_samples_of_another_shape(model):
    planes = np.random.default_rng(0).integers(256, size=(20, 3, 2, 4), dtype="u1")
    np.save("x.npy", planes)
    expected = train("x.npy", out=model).encode(planes.reshape(20, -1))
    for same in (planes, planes.reshape(20, -1), planes[:, None], planes[:1], planes[0]):
        np.save("x.npy", same)
        codes = encode("x.npy", model=model)
        assert_allclose(codes, expected[: len(codes)], atol=1e-6)
    pictures = planes.transpose(0, 2, 3, 1)
    np.save("x.npy", pictures)
    np.save("one.npy", pictures[0])
    Image.fromarray(pictures[0]).save("one.png")
    for name in ("x.npy", "one.npy", "one.png"):
        with pytest.raises(UserError, match=r"shape \(2, 4, 3\).*trained on \(3, 2, 4\)"):
            encode(name, model=model)


def test_a_table_of_columns_behaves_as_an_upright_one():
    cells = [f"cell{i}" for i in range(40)]
    genes = TABLE.assign(label=1).set_axis(cells).T.rename_axis("gene")
    genes.to_csv("x.csv")
    net = train("x.csv", "--ignore", "gene", "--sample-axis", "1")
    assert net.columns == tuple(TABLE)
    genes.iloc[::-1, 5:].to_csv("y.csv")
    codes = codes_table("y.csv")
    assert list(codes.index) == cells[5:]
    assert_allclose(codes, net.encode(TABLE)[5:], atol=1e-6)
    assert_decodes_and_encodes_again()
    genes.drop("flow").to_csv("y.csv")
    with pytest.raises(UserError, match="lacks the model's columns flow"):
        encode("y.csv")
    genes.assign(Mean=1).to_csv("y.csv")
    with pytest.raises(UserError, match="summaries in columns 42 .Mean"):
        train("y.csv", "--ignore", "gene", "--sample-axis", "1")


def test_a_model_remembers_every_option_and_a_clean_table_needs_none_of_them():
    table = TABLE.set_axis(pd.Index([f"r{i}" for i in range(40)], name="id"))
    body = table.to_csv(sep=":", decimal=",").replace("r0", "Bär")
    write("x.csv", f"1:2:3:4\n5:6:7:8\n{body}Spannweite:1:2:3\n", "cp1252")
    options = "--encoding cp1252 --delimiter : --decimal , --skip-rows 2 --skip-footer 1"
    expected = train("x.csv", *options.split()).encode(TABLE)
    codes = codes_table("x.csv")
    assert list(codes.index) == ["Bär", *table.index[1:]]
    assert_allclose(codes, expected, atol=1e-6)
    assert_decodes_and_encodes_again()
    table.iloc[:, ::-1].to_csv("clean.csv", float_format="%.3f")
    assert_allclose(encode("clean.csv"), expected, atol=1e-6)
    write("utf16.csv", table.to_csv(), "utf-16")
    with pytest.raises(UserError, match="--encoding"):
        encode("utf16.csv")
    assert_allclose(encode("utf16.csv", "--encoding", "utf-16"), expected, atol=1e-6)


def test_remembered_lines_are_skipped_only_where_they_look_the_same():
    rows = TABLE.to_csv(header=False, index=False)
    write("x.csv", f"Calibration\n1,5,3\n{rows}")
    expected = train("x.csv", "--skip-rows", "2").encode(TABLE)
    assert_array_equal(encode("x.csv"), expected)
    write("y.csv", rows)
    with pytest.raises(UserError, match="--skip-rows 2 .*--skip-rows 0"):
        encode("y.csv")
    assert_array_equal(encode("y.csv", "--skip-rows", "0"), expected)


def test_decodes_table_is_read_again_whatever_its_columns_are_called():
    names = ["-80C", "=ratio", "# of cells"]
    table = TABLE.set_axis(names, axis=1)
    FoldedDBN((5, 2), epochs=2, random_state=0).fit(table).network_.save("m.npz")
    table.to_csv("x.csv", index=False)
    codes_table("x.csv")
    assert_decodes_and_encodes_again()
    assert Path("rows.csv").read_text().startswith("'-80C,'=ratio,# of cells")


@pytest.mark.parametrize("count", [1, 40])
def test_rows_in_other_units_get_errors_and_on_request_codes(count):
    model = FoldedDBN((5, 2), epochs=2, random_state=0).fit(TABLE)
    (net := model.network_).save("m.npz")
    (faults := TABLE[:count] * [1, 1, 1000]).to_csv("x.csv", index=False)
    codes = net.encode(faults, any_units=True)
    expected = (((net.decode(codes) - faults) / net.scaling.span) ** 2).sum(axis=1)
    with pytest.raises(UserError, match="other units.*--any-units.*any_units=True"):
        run("encode", "m.npz", "x.csv", "--out", "codes.npy", "--errors", "errors.npy")
    assert not Path("codes.npy").exists()
    for errors in (np.load("errors.npy"), net.row_errors(faults), -model.score_samples(faults)):
        assert_allclose(errors, expected, rtol=1e-5)
    assert_allclose([net.error(faults), -model.score(faults)], expected.mean(), rtol=1e-5)
    run("encode", "m.npz", "x.csv", "--errors", "alone.npy")
    assert_array_equal(np.load("alone.npy"), np.load("errors.npy"))
    assert_allclose(encode("x.csv", "--any-units"), codes, atol=1e-6)
    assert_allclose(model.set_params(any_units=True).transform(faults), codes, atol=1e-5)


def test_a_value_that_overflows_has_an_error_but_no_code():
    net = FoldedDBN((5, 2), epochs=2, random_state=0).fit(X := TABLE.to_numpy().copy()).network_
    clean = net.row_errors(X)
    X[0, 0], X[1, 0], X[2] = 1e25, -1e60, 1.7e308
    errors = net.row_errors(X)
    assert_allclose(errors[:2], (X[:2, 0] / net.scaling.span[0]) ** 2, rtol=1e-5)
    assert errors[2] == np.inf
    assert_allclose(errors[3:], clean[3:], rtol=1e-3)
    assert net.error(X[:2]) == pytest.approx(errors[:2].mean())
    with pytest.raises(UserError, match="too large to compute with"):
        net.encode(X, any_units=True)


@pytest.mark.parametrize("suffix", ["npz", "mat"])
def test_a_released_model_of_a_table_gives_the_codes_that_it_gave(suffix):
    X = (np.arange(160).reshape(40, 4) ** 2 % 97) / 4 * [1, 10, 100, 1] + 3
    table = pd.DataFrame(X, columns=["a", "b", "sample_id", "-80C"]).assign(day=np.arange(40) % 7)
    released = [[-0.17248538, -0.0487104868], [-0.1828457862, -0.0513272102]]
    for header in (True, False):
        table.to_csv("x.csv", index=False, header=header)
        codes = encode("x.csv", model=FIXTURES / f"model-format-1-from-a-table.{suffix}")
        assert_allclose(codes[:2], released, atol=1e-9)
