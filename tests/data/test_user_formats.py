"""These tests read workbooks, Parquet, ARFF, HDF5, Matrix Market and LIBSVM files."""

import gzip
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file

from foldeddbn import UserError
from foldeddbn.data.contents import ANYTHING, Expected
from foldeddbn.data.file_options import FileOptions
from foldeddbn.data.user_files import read_data

X = np.random.default_rng(0).normal(5, 1, (30, 4)).round(2)
IDS = ["007", "NA", *(f"s{i}" for i in range(28))]
FRAME = pd.DataFrame(X, columns=list("abcd"))
TABLE = FRAME.assign(id=IDS, label=np.arange(30) % 3)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, model=ANYTHING, **options):
    return read_data(Path(name), FileOptions(**options), model)


def write(name, text):
    with (gzip.open if name.endswith(".gz") else open)(name, "wt") as file:
        file.write(text)


def arff(last="class {1,2,3}", rows=X):
    attributes = [f"{name} numeric" for name in "abcd"] + [last]
    head = "% noise\n@relation noise\n" + "".join(f"@attribute {a}\n" for a in attributes)
    return head + "@data\n" + "".join(",".join(map(str, row)) + ",1\n" for row in rows)


def save_hdf5(name, **datasets):
    with h5py.File(name, "w") as file:
        file.update(datasets)


def save_libsvm(name, values=X, zero_based=False):
    dump_svmlight_file(values, np.arange(len(values)) % 2, name, zero_based=zero_based)


WRITERS = {
    "x.xlsx": lambda name: TABLE.to_excel(name, index=False, startrow=2, startcol=1),
    "x.parquet": TABLE.to_parquet,
    "nullable.pq": TABLE.convert_dtypes().to_parquet,
    "parquet": TABLE.to_parquet,
    "x.arff": lambda name: write(name, arff()),
    "x.ARFF.gz": lambda name: write(name, arff()),
    "arff.txt": lambda name: write(name, arff()),
    "x.h5": lambda name: save_hdf5(name, **{"run/X": X, "y": np.arange(30) % 3, "about": "noise"}),
    "big-endian.hdf5": lambda name: save_hdf5(name, X=X.astype(">f8")),
    "dense.mtx": lambda name: scipy.io.mmwrite(name, X),
    "sparse.mtx": lambda name: scipy.io.mmwrite(name, scipy.sparse.coo_array(X)),
    "x.libsvm": save_libsvm,
    "from-zero.svm": lambda name: save_libsvm(name, zero_based=True),
    "libsvm.txt": save_libsvm,
    "a9a": save_libsvm,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_numbers(name):
    WRITERS[name](name)
    assert_array_equal(read(name).X, X)


@pytest.mark.parametrize("name", ["x.xlsx", "x.parquet"])
def test_names_and_ids_are_kept(name):
    WRITERS[name](name)
    data = read(name, Expected(2, ("d", "a")))
    assert (data.columns, data.ids) == (["d", "a"], {"id": IDS})
    assert_array_equal(data.X, X[:, [3, 0]])


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("x.xlsx", "python_calamine", "excel"),
        ("x.parquet", "pyarrow.parquet", "parquet"),
        ("x.libsvm", "sklearn.datasets", "sklearn"),
    ],
)
def test_a_missing_library_is_named_by_its_extra(name, module, extra, monkeypatch):
    WRITERS[name](name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UserError, match=rf"pip install \".\[{extra}\]\""):
        read(name)


def test_a_workbook_gives_its_one_sheet_of_numbers_or_asks():
    for count in (1, 2):
        with pd.ExcelWriter("x.xlsx") as book:
            pd.DataFrame({"About": ["noise"]}).to_excel(book, sheet_name="Notes", index=False)
            for sheet in range(count):
                (FRAME + 8 * sheet).round(2).to_excel(book, sheet_name=f"Run {sheet}", index=False)
        if count == 1:
            assert_array_equal(read("x.xlsx").X, X)
    with pytest.raises(UserError, match="Notes, Run 0, Run 1.*--variable"):
        read("x.xlsx")
    data = read("x.xlsx", variable="Run 1")
    assert_array_equal(data.X, (X + 8).round(2))
    assert_array_equal(read("x.xlsx", Expected(4, (), data.source)).X, data.X)


def test_a_decimal_comma_changes_only_a_workbooks_cells_of_text():
    pd.DataFrame({"a": [950, "1.250"], "b": [1.234, "2,5"]}).to_excel("x.xlsx", index=False)
    with pytest.raises(UserError, match="--decimal"):
        read("x.xlsx")
    assert read("x.xlsx", decimal=",").X.tolist() == [[950, 1.234], [1250, 2.5]]


def test_a_parquet_files_index_names_the_rows_and_a_gap_is_named():
    frame = FRAME.set_axis(list("0123"), axis=1).set_axis(pd.Index(IDS, name="well"))
    frame.to_parquet("x.parquet")
    assert read("x.parquet").ids == {"well": IDS}
    assert_array_equal(read("x.parquet").X, X)
    FRAME.assign(b=pd.array([*X[:-1, 1], None])).to_parquet("x.parquet")
    with pytest.raises(UserError, match=r"row 30, column 2 \(b\) is missing"):
        read("x.parquet")


def test_a_nominal_attribute_is_no_number():
    write("x.arff", arff("grade {1,2,3}"))
    with pytest.raises(UserError, match=r"column 5 \(grade\) is not numeric.*--ignore 5"):
        read("x.arff")
    assert_array_equal(read("x.arff", ignore=["grade"]).X, X)
    write("x.arff", arff(rows=[[0, 2.5, 3, 4], [1, 5, 6, 7]]).replace("a numeric", "a {0,1}"))
    assert read("x.arff").X.tolist() == [[0, 2.5, 3, 4], [1, 5, 6, 7]]


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_rows_without_the_first_and_last_feature_keep_their_places(zero_based):
    save_libsvm("x.svm", X, zero_based)
    model = Expected(4, (), read("x.svm").source)
    save_libsvm("y.svm", inner := X * [0, 1, 1, 0], zero_based)
    assert_array_equal(read("y.svm", model).X, inner)


def test_hdf5_asks_between_matrices_and_refuses_pandas_blocks():
    save_hdf5("x.h5", **{"train/X": X, "test/X": X[:5]})
    with pytest.raises(UserError, match=r"test/X \(5, 4\), train/X \(30, 4\).*--variable"):
        read("x.h5")
    assert_array_equal(read("x.h5", variable="/test/X").X, X[:5])
    with h5py.File("x.h5", "a") as file:
        file["train"].attrs["pandas_type"] = "frame"
    with pytest.raises(UserError, match="DataFrame.*to_parquet"):
        read("x.h5")


def test_an_array_of_objects_is_left_out_and_never_unpickled(monkeypatch):
    np.savez("x.npz", X=X, names=np.array(IDS, object))
    monkeypatch.setattr("pickle.load", lambda *_, **__: pytest.fail("unpickled"))
    for variable in (None, "X"):
        data = read("x.npz", variable=variable)
        assert_array_equal(data.X, X)
        assert "Left out: names." in data.notes


@pytest.mark.parametrize(("code", "dtype"), [(11, ">i2"), (12, ">i4"), (13, ">f4"), (14, ">f8")])
def test_idx_is_big_endian(code, dtype):
    values = np.array([[1, 258, -3], [30_000, 5, 256]], dtype)
    with open("x.idx", "wb") as file:
        file.write(bytes([0, 0, code, 2, 0, 0, 0, 2, 0, 0, 0, 3]) + values.tobytes())
    assert read("x.idx").X.tolist() == [[1, 258, -3], [30_000, 5, 256]]
