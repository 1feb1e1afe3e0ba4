"""This is the mathematics in plain float64 NumPy. It shares no code with what it checks."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from ..rows import Array


def _matrices(weights: Sequence[Array], layers: int) -> list[Array]:
    decoder = [] if len(weights) == layers else [w.T for w in reversed(weights)]
    return [w.astype("f8") for w in [*weights, *decoder]]


def activations(
    weights: Sequence[Array], biases: Sequence[Array], x: Array, gaussian: bool = False
) -> list[Array]:
    a = [x.astype("f8")]
    for i, (w, b) in enumerate(zip(_matrices(weights, len(biases)), biases, strict=True), 1):
        linear = 2 * i == len(biases) or (gaussian and i == len(biases))
        a.append(a[-1] @ w + b if linear else expit(a[-1] @ w + b))
    return a


def descent(
    weights: Sequence[Array], biases: Sequence[Array], x: Array,
    gradient: str = "exact", loss: str = "squared", gaussian: bool = False,
) -> list[Array]:  # fmt: skip
    """Return the downhill direction of each weight matrix and then each bias, summed over rows."""
    a = activations(weights, biases, x, gaussian)
    matrices = _matrices(weights, len(biases))
    delta = (x - a[-1]) * (a[-1] * (1 - a[-1]) if loss == "squared" and not gaussian else 1)
    for_weights: list[Array] = []
    for_biases: list[Array] = []
    for i in reversed(range(len(biases))):
        for_weights.insert(0, a[i].T @ delta)
        for_biases.insert(0, delta.sum(axis=0))
        delta = delta @ matrices[i].T * (1 if 2 * i == len(biases) else a[i] * (1 - a[i]))
    if len(weights) < len(biases):
        for_weights = [
            for_weights[-1 - k].T + (for_weights[k] if gradient == "exact" else 0)
            for k in range(len(weights))
        ]
    return for_weights + for_biases


def contrastive_divergence(
    w: Array, hidden_bias: Array, visible_bias: Array, v0: Array, state: Array,
    linear_hidden: bool = False, linear_visible: bool = False,
) -> list[Array]:  # fmt: skip
    """Return the mean positive minus negative statistics, given the last hidden `state` drawn."""

    def hidden(v: Array) -> Array:
        return np.asarray(v @ w + hidden_bias if linear_hidden else expit(v @ w + hidden_bias))

    v1 = state.astype("f8") @ w.T + visible_bias
    v1 = v1 if linear_visible else expit(v1)
    h0, h1 = hidden(v0), hidden(v1)
    return [(v0.T @ h0 - v1.T @ h1) / len(v0), (h0 - h1).mean(axis=0), (v0 - v1).mean(axis=0)]


def sgd_step(w: Array, g: Array, v: Array, rate: float, beta: float, decay: float) -> list[Array]:
    """Return the changes in `w` and in its velocity `v`."""
    step = beta * v + rate * (g - decay * w)
    return [step, step - v]


def first_adam_step(
    w: Array, g: Array, m: Array, v: Array, rate: float, beta: float, decay: float
) -> list[Array]:
    """Return the changes in `w`, `m` and `v`, with the bias correction of step 1."""
    mean = beta * m + (1 - beta) * g
    square = 0.99 * v + 0.01 * g**2
    size = rate * np.sqrt(0.01) / (1 - beta)
    return [size * (mean / (np.sqrt(square) + 1e-8) - decay * w), mean - m, square - v]
