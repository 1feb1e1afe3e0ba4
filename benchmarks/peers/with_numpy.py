"""The NumPy peer has its gradients written out. On a GPU, the same code runs on CuPy."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from foldeddbn import Recipe
from foldeddbn.core.optimizers import Adam
from foldeddbn.core.rbm import DECAY
from foldeddbn.errors import UnavailableError
from foldeddbn.rows import Array

from .peer import Learner, Peer


def _sigmoid(z: Any) -> Any:
    """Apply the sigmoid in place with the vectorised `exp`. NumPy's ufuncs accept CuPy arrays."""
    with np.errstate(over="ignore"):
        np.exp(np.negative(z, out=z), out=z)
    z += 1
    return np.reciprocal(z, out=z)


def _layer(x: Any, w: Any, bias: Any, linear: bool = False) -> Any:
    z = x @ w
    z += bias
    return z if linear else _sigmoid(z)


class Loop(Learner):
    def reset(self, parameters: Sequence[Array]) -> None:
        self.p = [self.peer.xp.array(p, self.peer.dtype) for p in parameters]
        self.m, self.v = ([np.zeros_like(p) for p in self.p] for _ in range(2))
        self.t = 0

    def run(self, X: Any, rates: Array, order: Array | None) -> None:
        order = None if order is None else self.peer.xp.asarray(order)
        for i, rate in enumerate(rates.tolist()):
            self.t += 1
            x = X[i * self.batch :][: self.batch] if order is None else X[order[i]]
            self.step(self, x, rate)
        float(self.p[-1][0])  # Reading a value waits for the GPU.

    def parameters(self) -> list[Array]:
        return [p.get() if self.peer.device == "gpu" else p.copy() for p in self.p]


class Implementation(Peer):
    def __post_init__(self) -> None:
        if self.precision != self.dtype:
            raise UnavailableError(f"NumPy has no {self.precision}.")
        self.xp = import_module("cupy" if self.device == "gpu" else "numpy")

    def put(self, X: Array) -> Any:
        floats = self.xp.asarray(X).astype(self.dtype)
        return np.divide(floats, 255, out=floats) if X.dtype == np.uint8 else floats

    def hidden(self, X: Any, w: Array, bias: Array) -> Any:
        return _layer(X, self.xp.asarray(w), self.xp.asarray(bias))

    def tuner(self, parameters: Sequence[Array], recipe: Recipe) -> Learner:
        depth = len(parameters) // 3
        beta1 = recipe.pace().momentum

        def step(state: Loop, x: Any, rate: float) -> None:
            w = state.p[:depth] + [w.T for w in state.p[depth - 1 :: -1]]
            a = [x]
            for i, bias in enumerate(state.p[depth:]):
                a.append(_layer(a[i], w[i], bias, linear=i == depth - 1))
            d = [x - a[-1]]
            # Scaling the output's delta is cheaper than scaling every gradient.
            d[0] *= rate if recipe.optimizer == "sgd" else 1 / len(x)
            if recipe.loss == "squared":
                d[0] *= a[-1] * (1 - a[-1])
            for i in range(2 * depth - 1, 0, -1):
                d.insert(0, d[0] @ w[i].T)
                if i != depth:
                    d[0] *= a[i] * (1 - a[i])
            gradients = [
                np.concatenate([a[k], d[-1 - k]]).T @ np.concatenate([d[k], a[-2 - k]])
                for k in range(depth)
            ] + [delta.sum(axis=0) for delta in d]
            corrected = rate * (1 - Adam.BETA2**state.t) ** 0.5 / (1 - beta1**state.t)
            for p, g, m, v in zip(state.p, gradients, state.m, state.v, strict=True):
                if recipe.optimizer == "sgd":
                    p += g
                else:
                    m += (1 - beta1) * (g - m)
                    v += (1 - Adam.BETA2) * (g * g - v)
                    p += corrected * m / (np.sqrt(v) + Adam.EPSILON)

        return Loop(self, parameters, recipe.batch_size, step)

    def rbm(
        self, parameters: Sequence[Array], batch: int, momentum: float, linear: bool
    ) -> Learner:
        rng = self.xp.random.default_rng(0)

        def step(state: Loop, v0: Any, rate: float) -> None:
            w, hidden, visible = state.p
            h0 = _layer(v0, w, hidden, linear)
            if linear:
                drawn = h0 + rng.standard_normal(h0.shape, dtype=h0.dtype)
            else:
                drawn = (rng.random(h0.shape, dtype=h0.dtype) < h0).astype(h0.dtype)
            v1 = _layer(drawn, w.T, visible)
            h = np.concatenate([h0, -_layer(v1, w, hidden, linear)]) * (rate / batch)
            gradient = np.concatenate([v0, v1]).T @ h
            gradient -= rate * DECAY * w
            changes = gradient, h.sum(axis=0), rate * (v0 - v1).mean(axis=0)
            for p, change, velocity in zip(state.p, changes, state.m, strict=True):
                velocity *= momentum
                velocity += change
                p += velocity

        return Loop(self, parameters, batch, step)
