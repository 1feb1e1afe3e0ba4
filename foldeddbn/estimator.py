"""This module offers the network as a scikit-learn transformer. It needs the sklearn extra."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .backends import Backend, open_backend
from .core.finetuning import FineTuner
from .core.trainer import Run
from .rows import Array, Rows, dense, names_of, require_unmasked
from .training.defaults import choose_recipe, make_job
from .training.settings import Settings

ONLINE_RATE = 1e-3


class FoldedDBN(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """This transformer is an autoencoder with tied weights, which it pre-trains and fine-tunes.

    The last of `layers` is the number of codes. The other parameters are the options of `foldeddbn
    train`, and one that is None is chosen by the size of the data. With `any_units`, `transform`
    and `partial_fit` accept rows that seem to be in other units. `fit` sets `network_`, `errors_`
    and `held_out_errors_`.
    """

    any_units = False  # Pickles of release 0.1.0 lack this attribute.

    def __init__(
        self,
        layers: Sequence[int] | None = None,
        *,
        epochs: int | None = None,
        pretrain_epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        holdout: float = Settings.holdout,
        patience: int | None = None,
        scaling: str = "auto",
        swap_noise: float | None = None,
        device: str = "cpu",
        dtype: str = "float32",
        random_state: Any = None,
        any_units: bool = False,
    ) -> None:
        self.layers = layers
        self.epochs = epochs
        self.pretrain_epochs = pretrain_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.holdout = holdout
        self.patience = patience
        self.scaling = scaling
        self.swap_noise = swap_noise
        self.device = device
        self.dtype = dtype
        self.random_state = random_state
        self.any_units = any_units

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        return tags

    def _settings(self) -> Settings:
        parameters = self.get_params()
        del parameters["random_state"], parameters["any_units"]
        return Settings(**parameters)

    def _checked(self, X: ArrayLike, reset: bool = False) -> Array:
        require_unmasked(X)  # scikit-learn would drop the mask.
        types = [np.float64, np.float32, np.uint8]
        return dense(
            validate_data(self, X, reset=reset, dtype=types, accept_sparse="csr", order="C")
        )

    def _fit(self, X: ArrayLike, settings: Settings) -> Self:
        state = self.random_state
        whole = isinstance(state, int | np.integer)
        self._seed = int(state if whole else check_random_state(state).randint(2**31))
        job = make_job(self._checked(X, reset=True), settings, self._seed)
        run = job.train()
        self._keep(replace(run, network=replace(run.network, columns=names_of(X))))
        self.held_out_errors_ = job.history.held_out
        self._n_features_out = job.start.sizes[-1]
        self._online = Run(self.network_)
        return self

    def _keep(self, run: Run) -> None:
        self.network_ = run.network
        self.errors_ = run.errors

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        return self._fit(X, self._settings())

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Train one epoch on `X` at a constant rate. A first call also scales and pre-trains."""
        settings = replace(self._settings(), learning_rate=self.learning_rate or ONLINE_RATE)
        if not hasattr(self, "network_"):
            self._fit(X, replace(settings, epochs=0, holdout=0))
        rows = self._rows(X)
        recipe = replace(choose_recipe(settings, len(rows)), schedule="constant")
        backend = open_backend(self.device, self.dtype)
        tuner = FineTuner(backend, self._online, rows, recipe, self._seed)
        tuner.epoch()
        self._online = tuner.snapshot()
        self._keep(self._online)
        return self

    def _rows(self, X: ArrayLike) -> Rows:
        check_is_fitted(self, "network_")
        return self.network_.rows(self._checked(X), self.any_units)

    def _backend(self, rows: Rows) -> Backend:
        """Open a back end that computes in float64 for float64 input, as scikit-learn does."""
        return open_backend(self.device, "float64" if rows.values.dtype == "f8" else "float32")

    def transform(self, X: ArrayLike) -> Array:
        rows = self._rows(X)
        return self.network_.apply(rows, range(self.network_.depth), self._backend(rows))

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Return the reconstructions of the codes `X`, in the units of the training data."""
        check_is_fitted(self, "network_")
        require_unmasked(X)
        return self.network_.decode(check_array(X), self.device)

    def score_samples(self, X: ArrayLike) -> Array:
        """Return minus each row's reconstruction error, so that unusual rows score lower."""
        check_is_fitted(self, "network_")
        rows = self.network_.finite_rows(self._checked(X))
        return -self.network_.row_errors_on(rows, self._backend(rows))

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Return minus the mean reconstruction error, so that higher is better."""
        return float(self.score_samples(X).mean())
