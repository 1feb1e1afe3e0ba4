"""This module reads a user's file, or a folder of images, as one row for each sample."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import UnavailableError
from ..files import reading
from . import arrays, images, tables, typed_tables, variables
from .contents import ANYTHING, Data, Expected
from .file_options import FileOptions
from .text import first_bytes

COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip", ".tar")


class Format(NamedTuple):
    name: str
    read: Callable[[Path, FileOptions, Expected], Data]
    suffixes: str = ""
    start: bytes = b""  # This pattern matches the first bytes, for a file whose name tells nothing.
    extra: str = ""  # This extra installs the format's library.


TEXT = Format("a table of text", tables.read_text, ".csv .tsv")
IMAGES = Format("images", images.read_images)
FORMATS = (
    TEXT,
    Format("a workbook", tables.read_workbook, ".xlsx .xlsm .xlsb .xls .ods", extra="excel"),
    Format("Parquet", typed_tables.read_parquet, ".parquet .pq", rb"PAR1\x15", "parquet"),
    Format("ARFF", typed_tables.read_arff, ".arff", rb"(?i)(%.*\n|\s)*@relation\s"),
    Format("a NumPy array", arrays.read_npy, ".npy"),
    Format("NumPy arrays", variables.read_npz, ".npz"),
    Format("a MAT file", variables.read_matlab, ".mat"),
    Format("HDF5", variables.read_hdf5, ".h5 .hdf5 .hdf"),
    Format("IDX", arrays.read_idx_file, "", rb"\0\0[\x08\x09\x0b-\x0e]"),
    Format("Matrix Market", arrays.read_matrix_market, ".mtx", rb"%%MatrixMarket"),
    Format(
        "LIBSVM", arrays.read_libsvm, ".libsvm .svm .svmlight",
        rb"(.*\n){0,9}[-+.,\d]+( qid:\d+)?([ \t]+\d+:[-+.\deE]+){2}", "sklearn",
    ),
)  # fmt: skip


def _format_of(path: Path) -> Format:
    """Find the format by the file's name, or else by its first bytes. The default is text."""
    if path.is_dir():
        return IMAGES
    suffixes = [suffix.lower() for suffix in path.suffixes if suffix.lower() not in COMPRESSED]
    suffix = suffixes[-1] if suffixes else ""
    for kind in FORMATS:
        if suffix in kind.suffixes.split():
            return kind
    start = first_bytes(path)
    for kind in FORMATS:
        if kind.start and re.match(kind.start, start):
            return kind
    return IMAGES if suffix not in (".txt", ".dat") and images.is_image(path) else TEXT


def read_data(path: Path, options: FileOptions, model: Expected = ANYTHING) -> Data:
    with reading(path, "data"):
        kind = _format_of(path)
    with reading(path, kind.name), np.errstate(invalid="ignore"):
        try:
            return kind.read(path, options, model)
        except ImportError as error:
            if not kind.extra:
                raise
            raise UnavailableError(
                f"{path} is {kind.name}, which needs the {kind.extra} extra. In foldeddbn's "
                f'folder, run: pip install ".[{kind.extra}]"'
            ) from error
