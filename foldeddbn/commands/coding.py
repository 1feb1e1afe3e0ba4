"""`foldeddbn encode` and `foldeddbn decode`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from ..backends import open_backend
from ..core.network import PASS_ROWS, Network
from ..core.units import assumed_scaling
from ..data.contents import Expected
from ..data.file_options import FileOptions
from ..data.outputs import require_output, write_rows
from ..data.user_files import read_data
from ..errors import UserError
from ..rows import Array, as_matrix, require_finite


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}_{i + 1}" for i in range(count)]


def _tracked(blocks: Iterator[Array], action: str, rows: int) -> Iterator[Array]:
    total = -(-rows // PASS_ROWS)
    console = Console(stderr=True)
    quiet = not console.is_terminal
    yield from track(blocks, action, total, console=console, transient=True, disable=quiet)


def encode(
    model: Path, path: Path, reading: FileOptions, device: str, out: Path, errors: Path | None
) -> None:
    require_output(out, model, path)
    if errors:
        require_output(errors, model, path)
        if errors.resolve() == out.resolve():
            raise UserError(f"Cannot write {errors}: --errors and --out need a file each.")
    net = Network.load(model)
    data = read_data(path, reading, Expected(net.sizes[0], net.columns, net.source or {}))
    print(data.described(path))
    if net.scaling is None and data.X.dtype == np.uint8:
        scaling = assumed_scaling(as_matrix(data.X, net.sizes[0]))
        net = replace(net, scaling=scaling)
        print(f"{model} stores no scaling: the values are taken as 0 to {scaling.span[0]:g}.")
    rows = net.rows(data.X)
    backend = open_backend(device, net.dtype)
    blocks = (backend.download(y) for _, y in net.passes(rows, range(net.depth), backend))
    names = _numbered("code", net.sizes[-1])
    write_rows(out, _tracked(blocks, "Encoding", len(rows)), len(rows), names, data.ids)
    print(f"Wrote {len(rows):,} rows of {len(names)} codes to {out}.")
    if errors:
        each = net.row_errors(rows, device)
        write_rows(errors, [each], len(rows), ["error"], data.ids)
        print(f"Wrote each row's error to {errors}. Their mean is {np.mean(each):.5g}.")


def decode(model: Path, path: Path, reading: FileOptions, device: str, out: Path) -> None:
    require_output(out, model, path)
    net = Network.load(model)
    data = read_data(path, reading, Expected(net.sizes[-1], _numbered("code", net.sizes[-1])))
    print(data.described(path))
    require_finite(data.X)
    count = len(data.X)
    blocks = (net.decode(data.X[i : i + PASS_ROWS], device) for i in range(0, count, PASS_ROWS))
    names = net.columns or _numbered("x", net.sizes[0])
    write_rows(out, _tracked(blocks, "Decoding", count), count, names, data.ids)
    print(f"Wrote {count:,} rows of {len(names):,} columns to {out}.")
