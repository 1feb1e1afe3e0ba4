"""This module reads IDX, the file format of MNIST."""

import gzip
import math
import struct
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from ..errors import require_memory
from ..rows import Array

TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def _opened(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def read_idx(path: Path) -> Array:
    with _opened(path) as file:
        zero, code, dimensions = struct.unpack(">HBB", file.read(4))
        if zero or code not in TYPES:
            raise ValueError("it does not begin with an IDX header")
        shape = struct.unpack(f">{dimensions}I", file.read(4 * dimensions))
        require_memory(str(path), math.prod(shape) * np.dtype(TYPES[code]).itemsize)
        return np.frombuffer(file.read(), TYPES[code]).reshape(shape)
