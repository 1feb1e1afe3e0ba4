"""The `foldeddbn` command: its options. The work is in `commands`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from .errors import UserError

app = typer.Typer(
    help="Reproduce 'A Fast Deep Learning System Using GPU', or train a folded DBN on your data.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Out = Annotated[Path, Option(metavar="DIR", help="Where results/, plots/ and html/ go.")]
Offline = Annotated[bool, Option("--offline", help="Download nothing.")]
Device = Annotated[str, Option(help="cpu or gpu.")]
Dtype = Annotated[str, Option(help="float32 or float64; on a GPU also tf32 or bfloat16.")]
DataPath = Annotated[
    Path, Argument(help=".npy, .npz, .mat, IDX, .csv, .tsv or a folder of images.")
]
Variable = Annotated[str | None, Option(help="The matrix to take from a .mat or .npz file.")]
SampleAxis = Annotated[int | None, Option(help="The axis that counts samples. [default: 0]")]
Delimiter = Annotated[str | None, Option(help="What separates a table's cells.")]
Decimal = Annotated[str | None, Option(help="A table's decimal mark: '.' or ','.")]
Header = Annotated[bool | None, Option("--header/--no-header", help="Whether a table has one.")]
SkipRows = Annotated[int, Option(min=0, help="Lines to skip at the top of a table.")]
Ignore = Annotated[
    list[str] | None,
    Option(help="A column to leave out, by name or number from 1. Repeatable. 'none' keeps all."),
]
READING = ("variable", "sample_axis", "delimiter", "decimal", "header", "skip_rows", "ignore")


def _reading(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in READING if options[name] is not None}


def _sizes(layers: str) -> list[int]:
    parts = [part.strip() for part in layers.split(",")]
    if not all(part.isdecimal() and int(part) > 0 for part in parts):
        raise UserError(
            f"--layers takes positive whole numbers such as 500,250,30, not {layers!r}."
        )
    return [int(part) for part in parts]


@app.command()
def reproduce(
    quick: Annotated[bool, Option("--quick", help="An estimate in a minute, kept apart.")] = False,
    full: Annotated[bool, Option("--full", help="No time budgets, and every benchmark.")] = False,
    offline: Offline = False,
    out: Out = Path(),
    layers: Annotated[
        str | None, Option(help="Time your own network. Without --data, start with the input size.")
    ] = None,
    batch_size: Annotated[
        int | None, Option(min=1, help="For your network. [default: 100]")
    ] = None,
    data: Annotated[Path | None, Option(help="For your network. [default: noise]")] = None,
    variable: Variable = None,
    sample_axis: SampleAxis = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    header: Header = None,
    skip_rows: SkipRows = 0,
    ignore: Ignore = None,
) -> None:
    """Fetch the data, run asv, and make Figure 4, Tables III and IV, the report and asv's site."""
    reading = _reading(locals())
    from .commands import benchmarking

    if quick and full:
        raise UserError("Choose one of --quick and --full.")
    if layers is None and (data or batch_size):
        raise UserError("--data and --batch-size describe your own network: add --layers.")
    if layers is None:
        benchmarking.reproduce(out, quick, full, offline)
    else:
        benchmarking.own_network(out, quick, _sizes(layers), batch_size or 100, data, reading)


@app.command()
def replicate(
    network: Annotated[str, Argument(help="mnist or olivetti.")],
    device: Device = "cpu",
    dtype: Annotated[str, Option(help="float64, as in the paper, or float32.")] = "float64",
    offline: Offline = False,
    out: Out = Path(),
) -> None:
    """Run the paper's pre-training and 200 epochs. The same command resumes it."""
    from .commands import benchmarking

    benchmarking.replicate(out, network, device, dtype, offline)


@app.command()
def gpu_suite(
    archive: Annotated[Path, Option(help="The .zip to write.")] = Path("gpu-results.zip"),
    minutes: Annotated[float, Option(help="Start no benchmark after this long.")] = 8.5,
) -> None:
    """Run the GPU tests and benchmarks, and pack the results for `merge`."""
    from .commands import benchmarking

    benchmarking.gpu_suite(archive, minutes)


@app.command()
def merge(
    source: Annotated[Path, Argument(help="A results folder, or a .zip of one.")],
    results: Annotated[Path, Option(metavar="DIR")] = Path("results"),
) -> None:
    """Add another machine's results to these. No value that is here is replaced."""
    from .harness.merge import merge

    clashes = merge(source, results)
    print(
        f"Merged {source} into {results}." + f" {clashes} values were already here." * bool(clashes)
    )


@app.command()
def report(
    results: Annotated[Path, Option(metavar="DIR")] = Path("results"),
    out: Annotated[Path, Option(metavar="DIR")] = Path("plots"),
) -> None:
    """Make the figures, tables and page from existing results."""
    from .report.write import write_report

    print(write_report(results, out))


@app.command()
def fetch() -> None:
    """Download MNIST and the Olivetti faces into FOLDEDDBN_DATA, and check them."""
    from .data import paper

    print(f"Downloaded {len(paper.fetch())} files. Both data sets are in {paper.folder()}.")


@app.command()
def info() -> None:
    """Show the CPU, BLAS, GPU and data as a run would record them."""
    from .commands.info import info

    info()


@app.command()
def train(
    data: DataPath,
    out: Annotated[Path, Option(help="The model: .npz, or .mat in Hinton's layout.")],
    layers: Annotated[
        str | None, Option(help="Hidden sizes, then the code. [default: by size]")
    ] = None,
    epochs: Annotated[int | None, Option(help="Of fine-tuning. [default: by size]")] = None,
    seed: int = 0,
    pretrain_epochs: Annotated[
        int | None, Option(help="For each layer. [default: by size]")
    ] = None,
    batch_size: Annotated[int | None, Option(help="[default: by size]")] = None,
    learning_rate: Annotated[float | None, Option(help="Adam's peak rate.")] = None,
    holdout: Annotated[float, Option(help="The share of rows held out, at most 10,000.")] = 0.1,
    patience: Annotated[
        int | None, Option(help="Stop after this many epochs without gain.")
    ] = None,
    scaling: Annotated[str, Option(help="auto, range (logistic) or standard (Gaussian).")] = "auto",
    device: Device = "cpu",
    dtype: Dtype = "float32",
    launch: Annotated[str, Option(help="plain, or graph for CUDA graphs.")] = "plain",
    swap_noise: Annotated[float, Option(help="In the copies that enlarge a small set.")] = 0.07,
    variable: Variable = None,
    sample_axis: SampleAxis = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    header: Header = None,
    skip_rows: SkipRows = 0,
    ignore: Ignore = None,
) -> None:
    """Train on your data. The same command resumes it. Runs data-parallel under mpiexec."""
    options: dict[str, Any] = locals() | {"layers": None if layers is None else _sizes(layers)}
    from .commands.models import train
    from .fitting import Settings

    settings = Settings(**{name: options[name] for name in Settings.__annotations__})
    train(data, _reading(options), settings, seed, out)


@app.command()
def encode(
    model: Annotated[Path, Argument(help="From `train`, or Network.save.")],
    data: DataPath,
    out: Annotated[Path, Option(help="The codes, as .npy.")],
    device: Device = "cpu",
    variable: Variable = None,
    sample_axis: SampleAxis = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    header: Header = None,
    skip_rows: SkipRows = 0,
    ignore: Ignore = None,
) -> None:
    """Write the codes for your data."""
    reading = _reading(locals())
    from .commands.models import encode

    encode(model, data, reading, device, out)


def main() -> None:
    try:
        app()
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
