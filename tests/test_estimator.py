import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from conftest import pixels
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


def test_partial_fit_keeps_learning():
    X, model, scores = pixels(400, 10), FoldedDBN((8, 3), random_state=0), []
    for _ in range(30):
        for chunk in np.split(X, 4):
            model.partial_fit(chunk)
        scores.append(model.score(X))
    assert scores[0] < scores[10] < scores[-1] and len(model.errors_) == 120
