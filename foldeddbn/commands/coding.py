"""`foldeddbn encode` turns rows into codes, and `foldeddbn decode` turns codes into rows."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from ..backends import open_backend
from ..core.network import PASS_ROWS, Network
from ..data.contents import Expected
from ..data.file_options import FileOptions
from ..data.outputs import require_output, write_rows
from ..data.user_files import read_data
from ..errors import UserError
from ..rows import Array, require_finite


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}_{i + 1}" for i in range(count)]


def _tracked(blocks: Iterator[Array], action: str, rows: int) -> Iterator[Array]:
    """Yield the blocks, and show a progress bar if there is a terminal."""
    total = math.ceil(rows / PASS_ROWS)
    console = Console(stderr=True)
    quiet = not console.is_terminal
    yield from track(blocks, action, total, console=console, transient=True, disable=quiet)


def encode(
    model: Path, path: Path, reading: FileOptions, device: str,
    out: Path | None, errors: Path | None,
) -> None:  # fmt: skip
    outputs = [output for output in (out, errors) if output]
    if not outputs:
        raise UserError("Say what to write: --out for the codes, or --errors for each row's error.")
    for output in outputs:
        require_output(output, model, path)
    if out and errors and errors.resolve() == out.resolve():
        raise UserError(f"Cannot write {errors}: --errors and --out must be different files.")
    net = Network.load(model)
    data = read_data(path, reading, Expected(net.sizes[0], net.columns, net.source or {}))
    print(data.described(path))
    if net.scaling is None and not net.gaussian:
        span = net.finite_rows(data.X).scaling.span[0]
        print(f"{model} stores no scaling: the values are taken as 0 to {span:g}.")
    if errors:  # The errors are written first, because the check of units may refuse the codes.
        each = net.row_errors(data.X, device)
        write_rows(errors, [each], len(each), ["error"], data.ids)
        print(f"Wrote each row's error to {errors}. Their mean is {np.mean(each):.5g}.", flush=True)
    if out is None:
        return
    rows = net.rows(data.X, reading.any_units)
    backend = open_backend(device, net.dtype)
    blocks = (backend.download(y) for _, y in net.passes(rows, range(net.depth), backend))
    names = _numbered("code", net.sizes[-1])
    write_rows(out, _tracked(blocks, "Encoding", len(rows)), len(rows), names, data.ids)
    print(f"Wrote {len(rows):,} rows of {len(names)} codes to {out}.")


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
