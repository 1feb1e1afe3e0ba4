"""Our models and checkpoints are .npz archives that have a format version and hold no pickles."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UserError
from ..files import replacing
from ..rows import Array, Scaling
from . import Model

FORMAT = 1


def numbered(name: str, arrays: list[Array]) -> dict[str, Any]:
    return {f"{name}_{i}": array for i, array in enumerate(arrays)}


def listed(name: str, archive: Mapping[str, Array]) -> list[Array]:
    """Collect the arrays that `numbered` stored under this name, in their order."""
    arrays: list[Array] = []
    while (key := f"{name}_{len(arrays)}") in archive:
        arrays.append(archive[key])
    return arrays


def pack(model: Model, prefix: str = "") -> dict[str, Any]:
    arrays = numbered("weights", model["weights"]) | numbered("biases", model["biases"])
    arrays["gaussian"] = model["gaussian"]
    if model["columns"]:
        arrays["columns"] = model["columns"]
    if source := model.get("source"):
        arrays["source"] = json.dumps(source)
    if scaling := model["scaling"]:
        arrays |= {name: array for name, array in vars(scaling).items() if array is not None}
    return {prefix + name: array for name, array in arrays.items()}


def unpack(archive: Mapping[str, Array], prefix: str = "") -> Model:
    own = {name.removeprefix(prefix): archive[name] for name in archive if name.startswith(prefix)}
    model: Model = {name: listed(name, own) for name in ("weights", "biases")}
    if "span" in own:
        model["scaling"] = Scaling(own["offset"], own["span"], own.get("limits"))
    if "source" in own:
        model["source"] = json.loads(str(own["source"]))
    model["columns"] = tuple(map(str, own.get("columns", ())))
    return model | {"gaussian": bool(own["gaussian"])}


def write(path: Path, arrays: dict[str, Any]) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, foldeddbn_format=FORMAT, **arrays)


def read(path: Path) -> dict[str, Array]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        if "foldeddbn_format" not in archive:
            raise UserError("foldeddbn did not write it")
        if (version := archive["foldeddbn_format"]) > FORMAT:
            raise UserError(
                f"it has format {version}, newer than the {FORMAT} that this release reads: "
                "upgrade foldeddbn"
            )
        return dict(archive)
