"""This module reads and writes MAT files in the layout of Hinton and Salakhutdinov's code."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from ..errors import UserError
from ..files import replacing
from ..rows import Array, Scaling
from . import Model

Parameters = tuple[list[Array], list[Array]]  # The weights come first, and then the biases.
# For each RBM, from the bottom up, these name the weights, the hidden bias and the visible bias.
RBMS = (
    ("vishid", "hidrecbiases", "visbiases"),
    ("hidpen", "penrecbiases", "hidgenbiases"),
    ("hidpen2", "penrecbiases2", "hidgenbiases2"),
    ("hidtop", "toprecbiases", "topgenbiases"),
)
LONE_RBM = ("vishid", "hidbiases", "visbiases")  # Hinton's rbm.m leaves its RBM under these names.


def write(path: Path, model: Model, layer_matrices: Sequence[Array]) -> None:
    """Write the layers as `w1`, `w2` and so on, each with its bias as the last row.

    A folded network of up to four RBMs is also written under the names in RBMS.
    """
    weights, biases = model["weights"], model["biases"]
    folded = len(weights) < len(biases)
    variables: dict[str, Any] = {"linear_output": float(model["gaussian"]), "folded": float(folded)}
    for i, layer in enumerate(zip(layer_matrices, biases, strict=True), 1):
        variables[f"w{i}"] = np.vstack(layer)
    if folded and len(weights) <= len(RBMS):
        for k, names in enumerate([*RBMS[: len(weights) - 1], RBMS[-1]]):
            variables |= zip(names, (weights[k], biases[k], biases[-1 - k]), strict=True)
    if scaling := model["scaling"]:
        variables |= {"input_offset": scaling.offset, "input_span": scaling.span}
        if scaling.limits is not None:
            variables["input_limits"] = scaling.limits
    variables["input_notes"] = json.dumps([model["columns"], model.get("source")])
    with replacing(path) as draft, draft.open("wb") as file:
        scipy.io.savemat(file, variables, oned_as="row")


def _from_layers(variables: dict[str, Any]) -> Parameters:
    layers: list[Array] = []
    while (name := f"w{len(layers) + 1}") in variables:
        layers.append(np.reshape(variables[name], (len(variables[name]), -1)))
    weights = [layer[:-1] for layer in layers]
    tied = all(np.array_equal(a, b.T) for a, b in zip(weights, weights[::-1], strict=True))
    if tied and variables.get("folded", True):
        weights = weights[: len(weights) // 2]
    return weights, [layer[-1] for layer in layers]


def _stack(variables: dict[str, Any]) -> Sequence[tuple[str, str, str]]:
    """Name the RBMs that the variables must hold: one alone, the top two, or a whole stack."""
    found = [k for k, names in enumerate(RBMS) if names[0] in variables]
    if found == [0]:
        return [LONE_RBM if "hidbiases" in variables else RBMS[0]]
    if found in ([2], [2, 3], [3]):
        return RBMS[found[0] :]
    highest = max((k for k in found if k < 3), default=0)
    return [*RBMS[: highest + 1], RBMS[-1]]


def _from_rbms(variables: dict[str, Any]) -> Parameters:
    rbms = _stack(variables)
    if missing := [name for names in rbms for name in names if name not in variables]:
        raise UserError(f"there is no w1 and no {', '.join(missing)}: pass all of the run's files")
    weights = [np.reshape(variables[w], (np.size(variables[v]), -1)) for w, _, v in rbms]
    biases = [hidden for _, hidden, _ in rbms] + [visible for _, _, visible in rbms[::-1]]
    return weights, [np.ravel(variables[name]) for name in biases]


def unpack(variables: dict[str, Any]) -> Model:
    weights, biases = _from_layers(variables) if "w1" in variables else _from_rbms(variables)
    columns, source = json.loads(variables.get("input_notes", "[[], null]"))
    model = {"weights": weights, "biases": biases, "columns": tuple(columns), "source": source}
    if "input_span" in variables:
        offset, span = np.ravel(variables["input_offset"]), np.ravel(variables["input_span"])
        model["scaling"] = Scaling(offset, span, variables.get("input_limits"))
    return model | {"gaussian": bool(variables.get("linear_output"))}
