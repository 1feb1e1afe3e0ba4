"""Which of a table's columns are the network's inputs."""

import math
from pathlib import Path

from ..core.columns import match, named
from ..errors import UserError
from .contents import Expected, listing
from .file_options import FileOptions
from .table_head import NOT_FEATURES, counts, is_missing, is_number

Cells = list[tuple[str, ...]]  # the first fields of each column


def _ignored(path: Path, names: list[str], ignore: list[str]) -> set[int]:
    dropped: set[int] = set()
    for given in set(ignore) - {"none"}:
        for wanted in [given] if named(given, names) else map(str.strip, given.split(",")):
            found = named(wanted, names) or [i for i in range(len(names)) if wanted == str(i + 1)]
            if not found:
                raise UserError(f"{path} has no column {wanted!r} for --ignore.")
            dropped.update(found)
    return dropped


def _not_features(names: list[str], cells: Cells, filled: list[int], model: Expected) -> set[int]:
    stored = {int(number) - 1 for number in model.source.get("left_out", ())}
    if stored and not any(names) and len(filled) == model.width + len(stored):
        return stored
    first = filled[0]
    found = {i for i, name in enumerate(names) if NOT_FEATURES.fullmatch(name)}
    index = not names[first] and (any(names) or (len(cells[first]) >= 5 and counts(cells[first])))
    return found | {first} if index else found


def _is_text(column: tuple[str, ...]) -> bool:
    truth = column[0].lower() in ("true", "false")  # which pandas reads as 1 and 0
    return not (truth or is_missing(column[0]) or any(map(is_number, column)))


def choose_columns(
    path: Path, names: list[str], cells: Cells, options: FileOptions, model: Expected
) -> list[int]:
    """In the network's order."""
    ignore = options.ignore or []
    filled = [i for i, name in enumerate(names) if name or any(cells[i])]
    used = sorted(set(filled) - _ignored(path, names, ignore))
    if any(names) and model.columns and not options.by_position:
        remedy = "rename its own, or pass --by-position"
        return [used[i] for i in match(model.columns, [names[i] for i in used], remedy)]
    if "none" not in ignore and (any(names) or len(used) != model.width):
        used = sorted(set(used) - _not_features(names, cells, filled, model))
    texts = [i for i in used if _is_text(cells[i])]
    if texts:
        shown = [f"{i + 1} ({names[i] or 'unnamed'}, such as {cells[i][0]!r})" for i in texts]
        option = "--ignore " + ",".join(str(i + 1) for i in texts)
        raise UserError(f"{path} has text in columns {listing(shown)}. Leave it out: {option}")
    if not used:
        raise UserError(f"{path} has no columns left to train on: see --ignore.")
    square = len(used) > 64 and math.isqrt(len(used) - 1) ** 2 == len(used) - 1
    if square and not (any(names) or ignore or len(used) == model.width):
        raise UserError(
            f"{path} has no header and {len(used)} columns, one more than a square image. If one "
            "is a label, give its number, as in --ignore 1. If not, pass --ignore none."
        )
    return used
