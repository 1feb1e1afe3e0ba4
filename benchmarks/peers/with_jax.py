"""The JAX peer runs all the steps of an epoch in one `scan` under `jit`, and donates the state."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import dynamic_slice_in_dim as slice_rows

from foldeddbn import Recipe
from foldeddbn.core.optimizers import Adam
from foldeddbn.core.rbm import DECAY
from foldeddbn.errors import UnavailableError
from foldeddbn.rows import Array

from .peer import Learner, Peer


class Scan(Learner):
    @cached_property
    def epoch(self) -> Any:
        def steps(state: Any, X: Any, rates: Any, order: Any) -> Any:
            def body(state: Any, line: Any) -> Any:
                i, rate, rows = line
                x = slice_rows(X, i * self.batch, self.batch) if rows is None else X[rows]
                *arrays, t = state
                return (*self.step(*arrays, t + 1, x, rate), t + 1), None

            return jax.lax.scan(body, state, (jnp.arange(len(rates)), rates, order))[0]

        return jax.jit(steps, donate_argnums=0)

    def reset(self, parameters: Sequence[Array]) -> None:
        m, v = ([self.peer.put(np.zeros_like(p)) for p in parameters] for _ in range(2))
        self.state = ([self.peer.put(p) for p in parameters], m, v, self.peer.put(np.zeros(())))

    def run(self, X: Any, rates: Array, order: Array | None) -> None:
        self.state = jax.block_until_ready(self.epoch(self.state, X, self.peer.put(rates), order))

    def parameters(self) -> list[Array]:
        return [np.array(p) for p in self.state[0]]


class Implementation(Peer):
    def __post_init__(self) -> None:
        # JAX must not take all of the card's memory, because the other peers share the card.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        jax.config.update("jax_enable_x64", self.precision == "float64")
        try:
            self.where = jax.devices(self.device)[0]
        except RuntimeError:
            raise UnavailableError(
                "This JAX is built for the CPU: install a peers-cuda extra."
            ) from None

    def dot(self, a: Any, b: Any) -> Any:
        if self.precision == "bfloat16":
            a, b = a.astype(jnp.bfloat16), b.astype(jnp.bfloat16)
        # On a GPU, "default" is TF32.
        mode = "highest" if self.precision == self.dtype else "default"
        return jnp.dot(a, b, precision=mode, preferred_element_type=self.dtype)

    @cached_property
    def differentiable_dot(self) -> Any:
        """Return `dot` with derivatives in its own precision.

        JAX would otherwise take the derivatives of a bfloat16 product in float32.
        """
        if self.precision != "bfloat16":
            return self.dot
        dot = jax.custom_vjp(self.dot)
        dot.defvjp(
            lambda a, b: (self.dot(a, b), (a, b)),
            lambda saved, d: (self.dot(d, saved[1].T), self.dot(saved[0].T, d)),
        )
        return dot

    def put(self, X: Array) -> Any:
        if X.dtype == "u1":
            return jax.device_put(X, self.where).astype(self.dtype) / 255
        return jax.device_put(np.array(X, self.dtype), self.where)

    def hidden(self, X: Any, w: Array, bias: Array) -> Any:
        return jax.nn.sigmoid(self.dot(X, w) + bias)

    def tuner(self, parameters: Sequence[Array], recipe: Recipe) -> Learner:
        depth = len(parameters) // 3
        beta1 = recipe.pace().momentum

        def logits(p: Any, a: Any) -> Any:
            for i, w in enumerate(p[:depth] + [w.T for w in p[:depth][::-1]]):
                z = self.differentiable_dot(a, w) + p[depth + i]
                a = z if i == depth - 1 else jax.nn.sigmoid(z)
            return z

        def step(p: Any, m: Any, v: Any, t: Any, x: Any, rate: Any) -> Any:
            z, pull_back = jax.vjp(lambda p: logits(p, x), p)
            y = jax.nn.sigmoid(z)
            (g,) = pull_back((x - y) * y * (1 - y) if recipe.loss == "squared" else x - y)
            if recipe.optimizer == "sgd":
                return jax.tree.map(lambda p, g: p + rate * g, p, g), m, v
            m = jax.tree.map(lambda m, g: m + (1 - beta1) * (g / len(x) - m), m, g)
            v = jax.tree.map(lambda v, g: v + (1 - Adam.BETA2) * ((g / len(x)) ** 2 - v), v, g)
            rate *= jnp.sqrt(1 - Adam.BETA2**t) / (1 - beta1**t)
            p = jax.tree.map(lambda p, m, v: p + rate * m / (jnp.sqrt(v) + Adam.EPSILON), p, m, v)
            return p, m, v

        return Scan(self, parameters, recipe.batch_size, step)

    def rbm(
        self, parameters: Sequence[Array], batch: int, momentum: float, linear: bool
    ) -> Learner:
        def step(p: Any, m: Any, unused: Any, t: Any, v0: Any, rate: Any) -> Any:
            w, hidden, visible = p
            key = jax.random.fold_in(jax.random.key(0, impl="rbg"), t.astype("u4"))
            activate = (lambda z: z) if linear else jax.nn.sigmoid
            h0 = activate(self.dot(v0, w) + hidden)
            if linear:
                drawn = h0 + jax.random.normal(key, h0.shape, h0.dtype)
            else:
                drawn = jax.random.bernoulli(key, h0).astype(h0.dtype)
            v1 = jax.nn.sigmoid(self.dot(drawn, w.T) + visible)
            h = jnp.concatenate([h0, -activate(self.dot(v1, w) + hidden)]) / batch
            g = [self.dot(jnp.concatenate([v0, v1]).T, h) - DECAY * w, h.sum(0), (v0 - v1).mean(0)]
            m = jax.tree.map(lambda m, g: momentum * m + rate * g, m, g)
            return jax.tree.map(jnp.add, p, m), m, unused

        return Scan(self, parameters, batch, step)
