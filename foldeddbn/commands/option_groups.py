"""These options read files and set up training. A command receives each group as one object."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Annotated, Any

from typer import Option

from ..data.file_options import FileOptions
from ..training.settings import Settings

Command = Callable[..., None]
reading = partial(Option, rich_help_panel="Reading a file, if its layout is not detected")
learning = partial(Option, rich_help_panel="Training")
preparing = partial(Option, rich_help_panel="Preparing the data")
computing = partial(Option, rich_help_panel="Device and precision")

FILE_OPTIONS = {
    "variable": reading(metavar="NAME", help="Read this array, or this sheet of a workbook."),
    "sample_axis": reading(metavar="AXIS", help="Take samples along this axis (1 for columns)."),
    "encoding": reading(metavar="NAME", help="Read text in this encoding, such as cp1252."),
    "delimiter": reading(metavar="CHAR", help="Split a table's fields at this character."),
    "decimal": reading(
        metavar="CHAR", help="Take '.' or ',' as the decimal mark. The other then marks thousands."
    ),
    "header": reading("--header/--no-header", help="Say whether the first row names the columns."),
    "skip_rows": reading(metavar="N", min=0, help="Skip the first N lines of a table."),
    "skip_footer": reading(metavar="N", min=0, help="Skip the last N rows of a table."),
    "ignore": reading(
        metavar="COLUMNS",
        help="Leave out these columns, such as date,3. Pass 'none' to keep even ids and labels.",
    ),
    "by_position": reading("--by-position", help="Match columns to a model's by order, not name."),
    "any_units": Option(
        "--any-units",
        help="Encode the rows even if they seem to be in other units than the training data.",
    ),
}
FOR_ONE_COMMAND = {"any_units": "encode"}
BY_ROWS = "The default depends on the number of rows."
SETTINGS = {
    "epochs": learning(metavar="N", help=f"Fine-tune for at most N epochs. {BY_ROWS}"),
    "pretrain_epochs": learning(
        metavar="N", help=f"Pre-train each layer, as an RBM, for N epochs. {BY_ROWS}"
    ),
    "batch_size": learning(metavar="N", help=f"Put N rows in a batch. {BY_ROWS}"),
    "learning_rate": learning(metavar="RATE", help="Set the peak of Adam's learning rate."),
    "patience": learning(
        metavar="N",
        help="Stop after N epochs without a lower held-out error. The default is half of the "
        "epochs, and at least five.",
    ),
    "holdout": preparing(
        metavar="FRACTION",
        help="Keep this fraction of the rows, but at most 10,000, out of training to measure the "
        "error.",
    ),
    "scaling": preparing(
        metavar="NAME",
        help="Choose how values are scaled: 'range' maps them onto 0 to 1 for logistic units, "
        "'standard' standardizes each column for Gaussian units, and 'auto' decides from the data.",
    ),
    "swap_noise": preparing(
        metavar="FRACTION",
        help="Take this fraction of the values from other rows, in the noisy copies that enlarge a "
        "small data set. The default depends on the size of the data.",
    ),
    "device": computing(metavar="cpu|gpu", help="Train on this device."),
    "dtype": computing(
        metavar="NAME", help="Compute in float32, float64, bfloat16 or, on a GPU, tf32."
    ),
    "launch": computing(
        metavar="MODE",
        help="Choose the mode: plain or fused on a CPU, and plain or graph on a GPU. The default "
        "is the fastest.",
    ),
}


def _group(name: str, kind: type, options: dict[str, Any]) -> Callable[[Command], Command]:
    """Return a decorator that replaces a command's parameter `name` with `options`.

    The command receives their values as one instance of the dataclass `kind`, which also gives each
    option its type and its default.
    """

    def decorate(command: Command) -> Command:
        own = [key for key in options if FOR_ONE_COMMAND.get(key) in (None, command.__name__)]

        @wraps(command)
        def grouped(**given: Any) -> None:
            members = {option: given.pop(option) for option in own}
            command(**given, **{name: kind(**members)})

        shown = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        for option in own:
            field = inspect.signature(kind).parameters[option]
            annotation = Annotated[field.annotation, options[option]]  # type: ignore[name-defined]
            shown.append(field.replace(kind=field.KEYWORD_ONLY, annotation=annotation))
        grouped.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
        return grouped

    return decorate


with_file_options = _group("reading", FileOptions, FILE_OPTIONS)
with_settings = _group("settings", Settings, SETTINGS)
