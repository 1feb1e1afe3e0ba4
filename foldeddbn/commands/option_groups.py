"""Options that the commands take as one object each."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

from ..data.file_options import FileOptions
from ..training.settings import Settings

Command = Callable[..., None]
FILE_OPTIONS = {
    "variable": Option(help="The matrix in a .mat or .npz file, such as X or data.X."),
    "sample_axis": Option(help="The axis that counts samples, from 0."),
    "delimiter": Option(help="What separates a table's fields."),
    "decimal": Option(help="A table's decimal mark: '.' or ','."),
    "header": Option("--header/--no-header", help="Whether a table has one."),
    "skip_rows": Option(min=0, help="Lines to skip at the top of a table."),
    "ignore": Option(help="Columns to leave out, such as date,3. 'none' keeps id and label too."),
    "by_position": Option("--by-position", help="Do not match columns to the model's by name."),
}
SETTINGS = {
    "epochs": Option(help="Of fine-tuning. [default: by size]"),
    "pretrain_epochs": Option(help="For each layer. [default: by size]"),
    "batch_size": Option(help="[default: by size]"),
    "learning_rate": Option(help="Adam's peak rate."),
    "holdout": Option(help="The share of rows held out, at most 10,000."),
    "patience": Option(help="Stop after this many epochs without gain."),
    "scaling": Option(help="auto, range (logistic) or standard (Gaussian)."),
    "device": Option(help="cpu or gpu."),
    "dtype": Option(help="float32, float64, bfloat16 where there is one, or a GPU's tf32."),
    "launch": Option(help="plain, fused (CPU) or graph (GPU). [default: the fastest]"),
    "swap_noise": Option(help="In the copies that enlarge a small set. [default: by size]"),
}


def _group(name: str, kind: type, options: dict[str, Any]) -> Callable[[Command], Command]:
    """Typer sees `options` in place of a command's parameter `name`, which gets them as one `kind`.

    That dataclass gives each option its type and its default.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def grouped(**given: Any) -> None:
            members = {option: given.pop(option) for option in options}
            command(**given, **{name: kind(**members)})

        shown = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        for option, info in options.items():
            field = inspect.signature(kind).parameters[option]
            annotation = Annotated[field.annotation, info]  # type: ignore[name-defined]
            shown.append(field.replace(kind=field.KEYWORD_ONLY, annotation=annotation))
        grouped.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
        return grouped

    return decorate


with_file_options = _group("reading", FileOptions, FILE_OPTIONS)
with_settings = _group("settings", Settings, SETTINGS)
