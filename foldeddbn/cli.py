"""This module declares the `foldeddbn` command and its help. `commands` does the work."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .commands.help_page import CommandWithPanels
from .commands.option_groups import with_file_options, with_settings
from .data.file_options import FileOptions
from .errors import UserError
from .host import binding
from .training.settings import Settings

app = typer.Typer(
    help="Reproduce the benchmarks of the paper 'A Fast Deep Learning System Using GPU', or train "
    "its folded deep belief network (DBN) on your own data.",
    epilog="Start with `foldeddbn reproduce --quick`. Each command has its own --help.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
command = partial(app.command, cls=CommandWithPanels)

Offline = Annotated[bool, Option("--offline", help="Do not download the paper's data sets.")]
Device = Annotated[str, Option(metavar="cpu|gpu", help="Compute on this device.")]
Out = Annotated[
    Path, Option(metavar="DIR", help="Write results/, plots/ and html/ in this folder.")
]
Results = Annotated[Path, Option(metavar="DIR", help="Read the results from this folder.")]
Model = Annotated[Path, Argument(help="Use this model, which `train` or Network.save wrote.")]
DataPath = Annotated[
    Path,
    Argument(
        help="Read the rows from this table (text, workbook, Parquet or ARFF), array (.npy, .npz, "
        ".mat, HDF5, IDX, .mtx or LIBSVM), image or folder of images."
    ),
]


def _sizes(layers: str) -> list[int]:
    parts = [part.strip() for part in layers.split(",")]
    if not all(part.isdecimal() and int(part) > 0 for part in parts):
        raise UserError(f"--layers takes positive sizes such as 500,250,30, not {layers!r}.")
    return [int(part) for part in parts]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        from .host import revision

        code = revision.current()
        commit = f" ({code.commit[:8]}{', dirty' if code.dirty else ''})" if code else ""
        print(f"foldeddbn {version('foldeddbn')}{commit}")
        raise typer.Exit


VERSION = Option(
    "--version", help="Print the version and the commit.", callback=_show_version, is_eager=True
)


@app.callback()
def _before_any_command(context: typer.Context, version: Annotated[bool, VERSION] = False) -> None:
    # The benchmarks need all their cores. Work on a user's data keeps the user's OpenMP settings.
    if context.invoked_subcommand not in ("train", "encode", "decode"):
        binding.set_aside()


measuring = partial(Option, rich_help_panel="What to measure")
own_network = partial(Option, rich_help_panel="Timing your own network")
ALL = measuring("--all", help="Also measure the rest of the default suite, as `asv run` does.")
QUICK = measuring(
    "--quick", help="Give estimates within a minute, and keep them apart from real results."
)
FULL = measuring("--full", help="Run every benchmark, with no time budgets. This takes hours.")
ONLY = measuring(
    metavar="PART", help="Measure only figure4, table3 or table4. You may repeat this option."
)
LABEL = Option(
    metavar="TEXT",
    help="Give this machine a name for figures and tables. It is remembered with the results.",
)
ARCHIVE = Option(metavar="FILE", help="Also pack the results, the report and the logs in a .zip.")
OWN_LAYERS = own_network(
    metavar="SIZES",
    help="Time a network with these layer sizes, such as 784,500,30, in place of the paper's. "
    "With --data, leave out the first size, which is the number of inputs.",
)
OWN_BATCH = own_network(metavar="N", min=1, help="Put N rows in a batch. The default is 100.")
OWN_DATA = own_network(
    metavar="FILE", help="Time the network on this data. The default is random noise."
)


@command()
@with_file_options
def reproduce(
    reading: FileOptions,
    everything: Annotated[bool, ALL] = False,
    quick: Annotated[bool, QUICK] = False,
    full: Annotated[bool, FULL] = False,
    only: Annotated[list[str] | None, ONLY] = None,
    label: Annotated[str | None, LABEL] = None,
    offline: Offline = False,
    out: Out = Path(),
    archive: Annotated[Path | None, ARCHIVE] = None,
    layers: Annotated[str | None, OWN_LAYERS] = None,
    batch_size: Annotated[int | None, OWN_BATCH] = None,
    data: Annotated[Path | None, OWN_DATA] = None,
) -> None:
    """Measure the paper's Figure 4 and Tables III and IV on this machine, and write a report.

    Figure 4 shows the speed of matrix products. The tables show the time of a training epoch on
    MNIST and on the Olivetti faces. If a run is interrupted, the same command continues it.
    """
    from .commands import benchmarking
    from .records import labels

    if quick and full:
        raise UserError("Choose one of --quick and --full.")
    if everything and only:
        raise UserError("Choose one of --all and --only.")
    if layers is None and (data or batch_size):
        raise UserError("--data and --batch-size describe your own network, so they need --layers.")
    if layers is not None and (archive or only or everything):
        raise UserError("--layers times only your network: leave out --all, --only and --archive.")
    label = None if label is None else labels.checked(label)
    if layers is None:
        benchmarking.reproduce(out, quick, full, everything, offline, only or [], archive, label)
    else:
        sizes = _sizes(layers)
        benchmarking.own_network(out, quick, sizes, batch_size or 100, data, reading, label)


NETWORK = Argument(help="Train the paper's network for this data set: mnist or olivetti.")
DTYPE = Option(metavar="NAME", help="Compute in float64, as the paper does, or in float32.")


@command()
def replicate(
    network: Annotated[str, NETWORK],
    device: Device = "cpu",
    dtype: Annotated[str, DTYPE] = "float64",
    offline: Offline = False,
    out: Out = Path(),
) -> None:
    """Train one of the paper's networks in full, and report its reconstruction error.

    This runs the paper's pre-training and its 200 epochs of fine-tuning. If a run is interrupted,
    the same command continues it.
    """
    from .commands import benchmarking

    benchmarking.replicate(out, network, device, dtype, offline)


SUITE_ARCHIVE = Option(metavar="FILE", help="Pack the results, report and logs in this .zip.")
MINUTES = Option(metavar="N", help="Start no further benchmark after N minutes.")


@command()
def gpu_suite(
    archive: Annotated[Path, SUITE_ARCHIVE] = Path("gpu-results.zip"),
    minutes: Annotated[float, MINUTES] = 8.5,
    offline: Offline = False,
) -> None:
    """Run the GPU benchmarks within a time limit, and save them in a .zip.

    The paper's tables and figure come first. If time runs out, the same command runs the rest.
    `foldeddbn merge` adds the .zip to the results on another machine.
    """
    from .commands.gpu_suite import gpu_suite

    gpu_suite(archive, minutes, offline)


SOURCE = Argument(help="Take the results from this folder, or from this .zip of one.")
TARGET = Option(metavar="DIR", help="Add the results to this folder.")
NEW_NAME = Option("--as", metavar="NAME", help="File the other machine's results under this name.")


@command()
def merge(
    source: Annotated[Path, SOURCE],
    results: Annotated[Path, TARGET] = Path("results"),
    name: Annotated[str | None, NEW_NAME] = None,
) -> None:
    """Add another machine's results to yours.

    A sound measurement that you already have is never replaced.
    """
    from .records.merge import merge

    counts = merge(source, results, name)
    print(f"Added {counts['added']} entries from {source} to {results}.")
    if counts["refused"]:
        print(f"Left out {counts['refused']} for cells that have a value here already.")
    if counts["estimates"]:
        print(f"Left out {counts['estimates']} estimates from a quick run.")


REPORT_OUT = Option(metavar="DIR", help="Write the report in this folder.")
MACHINE = Option(
    metavar="NAME",
    help="Show only the machine that has this label or folder name. You may repeat this option.",
)
RENAME = Option(
    metavar="TEXT",
    help="Rename your machine in figures and tables, or write MACHINE=TEXT to rename another. "
    "The name is remembered.",
)
RECORDED = Option("--recorded", help="Show only the results that come with foldeddbn.")


@command()
def report(
    results: Results = Path("results"),
    out: Annotated[Path, REPORT_OUT] = Path("plots"),
    machine: Annotated[list[str] | None, MACHINE] = None,
    label: Annotated[list[str] | None, RENAME] = None,
    recorded: Annotated[bool, RECORDED] = False,
) -> None:
    """Make the report's figures, tables and web page from existing results."""
    from .commands.reporting import report

    report(results, out, machine or [], label or [], recorded)


SIDE_A = Argument(
    metavar="A",
    help="Name the baseline by its label, machine, setup, commit, implementation or results "
    "folder. Commas combine these, as in 'laptop, 1 thread'.",
)
SIDE_B = Argument(metavar="B", help="Name the results to compare with A, in the same way.")
TABLE_OUT = Option(metavar="FILE", help="Also write the table to this .csv or .md file.")


@command()
def compare(
    a: Annotated[str | None, SIDE_A] = None,
    b: Annotated[str | None, SIDE_B] = None,
    results: Results = Path("results"),
    out: Annotated[Path | None, TABLE_OUT] = None,
) -> None:
    """Say whether one set of results, B, is faster or slower than another, A.

    Without arguments, this command lists the results that you can compare.
    """
    from .commands import comparing

    if a is None:
        comparing.list_choices(results)
    elif b is None:
        raise UserError("Name two sides to compare, or none to list the choices.")
    else:
        comparing.compare_sides(a, b, results, out)


@command()
def fetch() -> None:
    """Download MNIST and the Olivetti faces, and verify their checksums.

    Set the environment variable FOLDEDDBN_DATA to choose their folder.
    """
    from .data import paper

    print(f"Downloaded {len(paper.fetch())} files. Both data sets are in {paper.folder()}.")


@command()
def info() -> None:
    """Show the CPU, matrix library, GPU and data that a run would use."""
    from .commands.info import info

    info()


MODEL_OUT = Option(
    metavar="FILE",
    help="Save the model in this .npz file, or in this .mat file for Hinton's MATLAB code.",
)
LAYERS = Option(
    metavar="SIZES",
    help="Use hidden layers of these sizes, such as 500,250,30. The last is the size of the code. "
    "The default depends on the size of the data.",
)
SEED = Option(metavar="N", help="Seed the random numbers with N.")


@command()
@with_file_options
@with_settings
def train(
    reading: FileOptions,
    settings: Settings,
    data: DataPath,
    out: Annotated[Path, MODEL_OUT],
    layers: Annotated[str | None, LAYERS] = None,
    seed: Annotated[int, SEED] = 0,
) -> None:
    """Train a network that turns each row of your data into a short code.

    If a run is interrupted, the same command continues it. Under mpiexec, the processes share each
    batch.
    """
    from .commands.training import train

    if layers is not None:
        settings = replace(settings, layers=_sizes(layers))
    train(data, reading, settings, seed, out)


CODES_OUT = Option(
    metavar="FILE",
    help="Write the codes to this .npy or .csv file. A .csv also gets the rows' ids.",
)
ERRORS_OUT = Option(
    metavar="FILE", help="Write each row's squared reconstruction error to this .npy or .csv file."
)


@command()
@with_file_options
def encode(
    reading: FileOptions,
    model: Model,
    data: DataPath,
    out: Annotated[Path | None, CODES_OUT] = None,
    errors: Annotated[Path | None, ERRORS_OUT] = None,
    device: Device = "cpu",
) -> None:
    """Write the code of each row of your data, its reconstruction error, or both."""
    from .commands.coding import encode

    encode(model, data, reading, device, out, errors)


CODES = Argument(help="Read the codes from this file, such as one that `encode` wrote.")
ROWS_OUT = Option(
    metavar="FILE", help="Write the rows to this .npy or .csv file. A .csv also gets their ids."
)


@command()
@with_file_options
def decode(
    reading: FileOptions,
    model: Model,
    codes: Annotated[Path, CODES],
    out: Annotated[Path, ROWS_OUT],
    device: Device = "cpu",
) -> None:
    """Turn codes back into rows, in your data's own units."""
    from .commands.coding import decode

    decode(model, codes, reading, device, out)


def main() -> None:
    # On Windows, a pipe's encoding may lack some characters of a file's name.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError as error:
        sys.exit(f"Error: There is not enough memory. {error}")
