import pickle
import pickletools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import clone
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from conftest import FIXTURES, pixels
from foldeddbn.estimator import FoldedDBN


@parametrize_with_checks([FoldedDBN((6, 2), epochs=2, pretrain_epochs=1)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("X", "layers"),
    [(load_digits().data, None), (scale(load_breast_cancer().data), (128, 64, 2))],
    ids=["digits", "unbounded"],
)
def test_the_defaults_beat_pca_on_held_out_rows(X, layers):
    train, test = train_test_split(X, random_state=1)
    model = FoldedDBN(layers, random_state=1).fit(train)
    models = model, PCA(model.network_.sizes[-1]).fit(train)
    ours, pca = (((m.inverse_transform(m.transform(test)) - test) ** 2).mean() for m in models)
    assert ours < pca


def test_frames_pickles_pipelines_and_searches():
    frame = pd.DataFrame(100 * pixels(90, 6), columns=list("abcdef"))
    model = FoldedDBN((5, 2), epochs=5, random_state=0).set_output(transform="pandas").fit(frame)
    assert list(model.transform(frame)) == ["foldeddbn0", "foldeddbn1"]
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(frame), model.transform(frame))
    assert GridSearchCV(model, {"epochs": [1, 200]}, cv=2).fit(frame).best_params_ == {
        "epochs": 200
    }
    labels = frame["a"] > 50
    assert (
        make_pipeline(model.set_params(epochs=200), LogisticRegression())
        .fit(frame, labels)
        .score(frame, labels)
        > 0.7
    )


def test_sparse_input_row_scores_and_a_bare_number_of_layers():
    X = pixels(60, 6) > 0.6
    model = FoldedDBN((5, 2), epochs=3, random_state=0).fit(csr_array(X))
    assert_array_equal(model.transform(csr_array(X)), clone(model).fit(X).transform(X))
    errors = ((model.inverse_transform(model.transform(X)) - X) ** 2).sum(axis=1)
    assert_allclose(model.score_samples(X), -errors, atol=1e-5)
    assert model.score(X) == pytest.approx(model.score_samples(X).mean())
    with pytest.raises(ValueError, match="layers takes"):
        FoldedDBN(layers=8).fit(X)


def test_partial_fit_keeps_learning():
    X, model, scores = pixels(400, 10), FoldedDBN((8, 3), random_state=0), []
    for _ in range(30):
        for chunk in np.split(X, 4):
            model.partial_fit(chunk)
        scores.append(model.score(X))
    assert scores[0] < scores[10] < scores[-1] and len(model.errors_) == 120


def test_a_pickle_of_the_first_release_loads_and_learns_on():
    path, X = FIXTURES / "estimator-0.1.0.pickle", 100 * pixels(60, 6) - 20
    in_a_new_process = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb'))"
    subprocess.run([sys.executable, "-c", in_a_new_process, path], check=True)
    model, codes = pickle.loads(path.read_bytes()).values()
    assert_allclose(model.transform(X), codes, atol=1e-12)
    assert len(model.partial_fit(X).errors_) == 2


def test_a_new_pickle_names_only_public_paths():
    model = FoldedDBN((4, 2), epochs=1, random_state=0).fit(100 * pixels(60, 6) - 20)
    named = {
        text.split()[0]
        for op, text, _ in pickletools.genops(pickle.dumps(model, 3))
        if op.name == "GLOBAL"
    }
    assert {name for name in named if "foldeddbn" in name} == {"foldeddbn", "foldeddbn.estimator"}
