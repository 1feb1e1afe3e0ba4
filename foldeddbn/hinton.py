"""MAT files in the layout of Hinton and Salakhutdinov's code."""

from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import savemat

from .data.user_files import read_mat
from .errors import UserError
from .files import replacing
from .inputs import Scaling
from .network import Network

RBMS = (  # from the bottom up: the weights, the hidden bias and the visible bias
    ("vishid", "hidrecbiases", "visbiases"),
    ("hidpen", "penrecbiases", "hidgenbiases"),
    ("hidpen2", "penrecbiases2", "hidgenbiases2"),
    ("hidtop", "toprecbiases", "topgenbiases"),
)


def save_mat(net: Network, path: Path) -> None:
    """`w1`, `w2`, ... with the bias as the last row, and the RBMs' names if there are enough."""
    layers = zip(net.matrices(), net.biases, strict=True)
    variables: dict[str, Any] = {f"w{i}": np.vstack(layer) for i, layer in enumerate(layers, 1)}
    if net.folded and net.depth <= len(RBMS):
        for k, names in enumerate([*RBMS[: net.depth - 1], RBMS[-1]]):
            variables |= zip(
                names, (net.weights[k], net.biases[k], net.biases[-1 - k]), strict=True
            )
    if net.scaling is not None:
        variables |= {"input_offset": net.scaling.offset, "input_span": net.scaling.span}
    variables |= {"linear_output": float(net.gaussian), "folded": float(net.folded)}
    with replacing(path) as draft, draft.open("wb") as file:
        savemat(file, variables, oned_as="row")


def _network(variables: dict[str, Any]) -> Network:
    names = takewhile(variables.__contains__, map("w{}".format, count(1)))
    if layers := [np.reshape(variables[name], (len(variables[name]), -1)) for name in names]:
        weights, biases = [w[:-1] for w in layers], [w[-1] for w in layers]
        tied = all(np.array_equal(a, b.T) for a, b in zip(weights, weights[::-1], strict=True))
        if tied and variables.get("folded", True):
            weights = weights[: len(weights) // 2]
    else:
        found = [names for names in RBMS[:-1] if names[0] in variables] + [RBMS[-1]]
        if missing := [name for names in found for name in names if name not in variables]:
            raise UserError(
                f"There is no w1 and no {', '.join(missing)}: pass all of the run's files."
            )
        hidden, visible = ([np.ravel(variables[names[i]]) for names in found] for i in (1, 2))
        weights = [
            np.reshape(variables[n[0]], (len(v), -1)) for n, v in zip(found, visible, strict=True)
        ]
        biases = hidden + visible[::-1]
    scaling = None
    if "input_span" in variables:
        scaling = Scaling(np.ravel(variables["input_offset"]), np.ravel(variables["input_span"]))
    return Network(weights, biases, scaling, bool(variables.get("linear_output")))


def load_mat(paths: list[Path]) -> Network:
    variables = {name: value for path in paths for name, value in read_mat(path).items()}
    try:
        return _network(variables)
    except (ValueError, TypeError, KeyError) as error:
        raise UserError(
            f"Could not read {', '.join(map(str, paths))} as a model. {error}"
        ) from None
