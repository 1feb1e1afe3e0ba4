"""This module chooses which of a table's columns are the network's inputs."""

import math
import re
from itertools import pairwise
from pathlib import Path

from ..columns import match, places
from ..errors import UserError
from .contents import Expected, listing
from .file_options import FileOptions
from .table_ends import SUMMARY
from .table_head import NOT_FEATURES, Head, counts, holds_all
from .table_numbers import is_missing, is_number, is_truth

# This matches names such as sample_id and PassengerId.
LIKE_AN_ID = re.compile(r"(?i:.+[ _.-]id|id[ _.-].+)|.*[a-z]I[dD]")
BY_POSITION = "rename the file's columns, or pass --by-position"


def is_turned(path: Path, head: Head, options: FileOptions, model: Expected) -> bool:
    """Say whether the table's samples are its columns."""
    if options.sample_axis not in (None, -2, -1, 0, 1):
        raise UserError(f"{path} is a table, so --sample-axis must be 0 or 1.")
    if options.sample_axis is not None:
        return options.sample_axis % 2 == 1
    was_turned = "left_out" in model.source and model.source.get("sample_axis") == 1
    return was_turned and not holds_all(model.columns, head.names)


def _is_text(column: tuple[str, ...]) -> bool:
    return not (is_truth(column[0]) or is_missing(column[0]) or any(map(is_number, column)))


def _meant(wanted: str, head: Head) -> list[int]:
    """Find the columns that a word of `--ignore` means.

    A column's name comes before another's number, unless that other is text and has to go anyway.
    """
    numbered = [i for i in range(len(head.names)) if wanted == str(i + 1)]
    texts = [i for i in numbered if _is_text(head.cells[i])]
    return texts or places([wanted], head.names)[0] or numbered


def _ignored(path: Path, head: Head, ignore: list[str]) -> tuple[set[int], bool]:
    """Return the columns that `--ignore` names, and whether it says "none"."""
    wanted = []
    for given in ignore:
        wanted += [given] if _meant(given, head) else [part.strip() for part in given.split(",")]
    found = {name: _meant(name, head) for name in wanted if name != "none"}
    if unknown := [name for name in found if not found[name]]:
        hint = "" if any(head.names) else " If its first row names the columns, pass --header."
        raise UserError(f"{path} has no column {unknown[0]!r} for --ignore.{hint}")
    return {i for columns in found.values() for i in columns}, "none" in wanted


def _not_features(head: Head, filled: list[int], model: Expected) -> set[int]:
    """Return the columns that training left out, or else those that are known as ids or labels."""
    names, first = head.names, filled[0]
    left_out = model.source.get("left_out", {})
    if left_out and not any(names) and model.width in (0, len(filled) - len(left_out)):
        return {int(number) - 1 for number in left_out}
    found = {i for i in filled if NOT_FEATURES.fullmatch(names[i]) or names[i] in left_out.values()}
    counting = len(head.cells[first]) >= 5 and counts(head.cells[first])
    return found | {first} if not names[first] and (any(names) or counting) else found


def _rises(column: tuple[str, ...]) -> bool:
    whole = len(column) >= 10 and all(map(str.isdecimal, column))
    return whole and all(int(a) < int(b) for a, b in pairwise(column))


def _doubtful(head: Head, used: list[int], turned: bool) -> list[int]:
    """Return the columns that may be ids or, where columns are samples, may be summaries."""
    rising = [i for i in used if _rises(head.cells[i])]
    rising = rising if 2 * len(rising) < len(used) else []
    names = SUMMARY if turned else LIKE_AN_ID
    return [i for i in used if i in rising or names.fullmatch(head.names[i])]


def _shown(head: Head, columns: list[int]) -> str:
    return listing(
        [f"{i + 1} ({head.names[i] or 'unnamed'}, such as {head.cells[i][0]!r})" for i in columns]
    )


def _option(head: Head, columns: set[int], *more: str) -> str:
    """Spell `--ignore` with numbers, or with a name where the number is another column's name."""
    numbers = {i: str(i + 1) for i in sorted(columns)}
    words = [word if _meant(word, head) == [i] else head.names[i] for i, word in numbers.items()]
    return "--ignore " + ",".join([*more, *filter(None, words)])


def choose_columns(
    path: Path, head: Head, options: FileOptions, model: Expected, turned: bool
) -> list[int]:
    """Return the columns to read as numbers, in the order of the network's inputs."""
    names = head.names
    training = not model.width
    if turned:  # The model's inputs are this table's rows.
        model = Expected(source=model.source)
    ignored, keep_all = _ignored(path, head, options.ignore or [])
    filled = head.filled()
    used = [i for i in filled if i not in ignored]
    if any(names) and model.columns and not options.by_position:
        return [used[i] for i in match(model.columns, [names[i] for i in used], BY_POSITION)]
    if not keep_all and (any(names) or len(used) != model.width):
        kept = {i for i in used if names[i] and names[i] in model.columns}
        used = sorted(set(used) - _not_features(head, filled, model) | kept)
    if not used:
        raise UserError(f"{path} has no columns left to train on: pass --ignore none to keep all.")
    if texts := [i for i in used if _is_text(head.cells[i])]:
        raise UserError(
            f"{path} has text in columns {_shown(head, texts)}. Correct it if it should be "
            f"numbers, or leave it out with {_option(head, ignored | set(texts))}"
        )
    if training and not keep_all and (doubtful := _doubtful(head, used, turned)):
        kind = "ids or summaries" if turned else "ids"
        dropped = _option(head, ignored | set(doubtful))
        kept_too = _option(head, set(filled) - set(used), "none")
        raise UserError(
            f"{path} may hold {kind} in columns {_shown(head, doubtful)}. Pass "
            f"{dropped} to leave them out, or {kept_too} if they are data."
        )
    square = len(used) > 64 and math.isqrt(len(used) - 1) ** 2 == len(used) - 1
    if square and not (any(names) or options.ignore or turned or len(used) == model.width):
        raise UserError(
            f"{path} has no header and {len(used)} columns, one more than a square image. If one "
            "is a label, give its number, as in --ignore 1. If not, pass --ignore none."
        )
    return used
