"""Models and checkpoints: .npz archives with a format version and no pickles."""

import json
from collections.abc import Mapping
from itertools import count, takewhile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from .errors import UserError
from .files import reading, replacing
from .inputs import Array, Scaling
from .loop import Run
from .network import Network

FORMAT = 1


def _numbered(name: str, arrays: list[Array]) -> dict[str, Array]:
    return {f"{name}_{i}": array for i, array in enumerate(arrays)}


def _listed(name: str, archive: Mapping[str, Array]) -> list[Array]:
    return [
        archive[key] for key in takewhile(archive.__contains__, map(f"{name}_{{}}".format, count()))
    ]


def _pack(net: Network, prefix: str = "") -> dict[str, Any]:
    arrays: dict[str, Any] = _numbered("weights", net.weights) | _numbered("biases", net.biases)
    arrays["gaussian"] = net.gaussian
    if net.columns:
        arrays["columns"] = net.columns
    if net.scaling is not None:
        arrays |= {"offset": net.scaling.offset, "span": net.scaling.span}
    return {prefix + name: array for name, array in arrays.items()}


def _unpack(archive: Mapping[str, Array], prefix: str = "") -> Network:
    own = {name.removeprefix(prefix): archive[name] for name in archive if name.startswith(prefix)}
    scaling = Scaling(own["offset"], own["span"]) if "span" in own else None
    try:
        parameters = _listed("weights", own), _listed("biases", own)
        columns = tuple(map(str, own.get("columns", ())))
        return Network(*parameters, scaling, bool(own["gaussian"]), columns)
    except UserError as error:
        raise ValueError(error) from error  # so that `reading` names the file


def _write(path: Path, arrays: dict[str, Any]) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, foldeddbn_format=FORMAT, **arrays)


def _read(path: Path) -> dict[str, Array]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        if "foldeddbn_format" not in archive:
            raise ValueError("foldeddbn did not write it")
        if (version := archive["foldeddbn_format"]) > FORMAT:
            raise UserError(
                f"{path} has format {version}, newer than the {FORMAT} that this release reads: "
                "upgrade foldeddbn."
            )
        return dict(archive)


def save_network(net: Network, path: str | PathLike[str]) -> None:
    if Path(path).suffix.lower() == ".mat":
        from .hinton import save_mat

        save_mat(net, Path(path))
    else:
        _write(Path(path), _pack(net))


def load_network(path: str | PathLike[str], *more: str | PathLike[str]) -> Network:
    if more or Path(path).suffix.lower() == ".mat":
        from .hinton import load_mat

        return load_mat([Path(name) for name in (path, *more)])
    with reading(Path(path), "a model"):
        return _unpack(_read(Path(path)))


def save_checkpoint(path: Path, run: Run, best: Network, notes: dict[str, Any]) -> None:
    text = json.dumps(notes | {"errors": run.errors})
    networks = _pack(run.network) | _pack(best, "best_")
    _write(path, networks | _numbered("moments", run.moments) | {"notes": text})


def load_checkpoint(path: Path) -> tuple[Run, Network, dict[str, Any]]:
    with reading(path, "a checkpoint"):
        archive = _read(path)
        notes = json.loads(str(archive["notes"]))
        run = Run(_unpack(archive), notes.pop("errors"), _listed("moments", archive))
        return run, _unpack(archive, "best_"), notes
