"""This module defines the paper's two experiments, and downloads and loads their data."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy

from ..core.recipes import Recipe
from ..errors import UnavailableError, UserError, require_choice
from ..rows import Array
from .idx import read_idx

MNIST_MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/",
    "https://storage.googleapis.com/cvdf-datasets/",
)
MNIST = {"train": "mnist/train-images-idx3-ubyte.gz", "test": "mnist/t10k-images-idx3-ubyte.gz"}
FACES = "olivetti/olivettifaces.mat"
SHA256 = {  # Each key is a path in the data folder.
    MNIST["train"]: "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    MNIST["test"]: "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    FACES: "b612fb967f2dc77c9c62d3e1266e0c73d5fca46a4b8906c18e454d41af987794",
}
ADDRESSES = {name: [mirror + name for mirror in MNIST_MIRRORS] for name in MNIST.values()}
ADDRESSES[FACES] = ["https://ndownloader.figshare.com/files/5976027"]
FACE_PIXELS = "b119468c2f13775df12d3950e7c96644811647a6e10d30617777f245bf9b2f8b"


@dataclass(frozen=True)
class Experiment:
    sizes: tuple[int, ...]
    batch_size: int
    rows: int


def recipe(batch_size: int, gradient: str = "decoder", epochs: int = 200) -> Recipe:
    return Recipe(epochs, batch_size, "sgd", 1e-3, gradient, "squared", shuffle=False)


EXPERIMENTS = {
    "mnist": Experiment((784, 1000, 500, 250, 30), 1000, 60_000),
    "olivetti": Experiment((625, 2000, 1000, 500, 30), 100, 108_000),
}


def folder() -> Path:
    if chosen := os.environ.get("FOLDEDDBN_DATA"):
        return Path(chosen).expanduser()
    import pooch

    return Path(pooch.os_cache("foldeddbn"))


def _read(name: str) -> Array:
    """Read one file's images. The faces are checked by their pixels, as re-saved copies exist."""
    path = folder() / name
    if not path.exists():
        raise UnavailableError(f"{path} is missing: run `foldeddbn fetch`, or set FOLDEDDBN_DATA.")
    damaged = UserError(f"{path} is damaged: delete it and run `foldeddbn fetch`.")
    if name != FACES:
        if hashlib.sha256(path.read_bytes()).hexdigest() != SHA256[name]:
            raise damaged
        return read_idx(path).reshape(-1, 784)
    try:
        faces = scipy.io.loadmat(path)["faces"].T
    except Exception as error:
        raise damaged from error
    if hashlib.sha256(faces.astype("u1").tobytes()).hexdigest() != FACE_PIXELS:
        raise damaged
    # The file stores each face column by column.
    return np.asarray(faces.reshape(-1, 64, 64).transpose(0, 2, 1))


def source(name: str) -> str:
    """Return "real" if the data set is here and sound, or "stand-in" if noise must replace it."""
    try:
        for file in SHA256:
            if file.startswith(name):
                _read(file)
    except UnavailableError:
        return "stand-in"
    return "real"


def load(name: str, split: str = "train") -> Array:
    """Load MNIST as uint8 or the faces as float32. Training rows come in a fixed random order."""
    require_choice("The data set", name, EXPERIMENTS)
    require_choice("split", split, MNIST)
    if name == "mnist":
        X = _read(MNIST[split])
    else:
        from .faces import extend

        X = extend(_read(FACES)[slice(300) if split == "train" else slice(300, None)])
    return X[np.random.default_rng(0).permutation(len(X))] if split == "train" else X


def examples(test: Array) -> Array:
    """Choose the ten test images whose reconstructions the report shows."""
    return test[np.random.default_rng(0).choice(len(test), 10, replace=False)]


def load_for_timing(name: str) -> tuple[Array, str]:
    """Return the training rows and "real" or, if they are missing, noise and "stand-in".

    The noise is seeded, and has the shape and type of the real rows.
    """
    try:
        return load(name), "real"
    except UnavailableError:
        rng = np.random.default_rng(0)
        shape = (EXPERIMENTS[name].rows, EXPERIMENTS[name].sizes[0])
        if name == "mnist":
            return rng.integers(256, size=shape, dtype="u1"), "stand-in"
        return rng.random(shape, "f"), "stand-in"


def fetch() -> list[Path]:
    """Download the files that are missing, check all of them, and return the new ones."""
    import pooch

    new = []
    for name, checksum in SHA256.items():
        path = folder() / name
        failures = []
        for url in ADDRESSES[name]:
            if not path.exists():
                try:
                    pooch.retrieve(url, f"sha256:{checksum}", path.name, path.parent)
                    new.append(path)
                except (OSError, ValueError) as error:
                    failures.append(f"{url}: {error}")
        if not path.exists():
            raise UnavailableError("\n  ".join([f"Could not download {path}.", *failures]))
        _read(name)
    return new
