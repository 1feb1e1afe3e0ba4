"""This module finds a network's input columns in a table by their names."""

from collections import defaultdict
from collections.abc import Sequence

from .errors import UserError
from .files import inert


def spelling(name: str) -> str:
    """Spell a name as our CSV files do, so that `-80C` and `'-80C` are the same column."""
    return inert(name.strip())


def places(wanted: Sequence[str], names: Sequence[str]) -> list[list[int]]:
    """Find the columns of each wanted name. Letter case is ignored if none matches exactly."""
    exact, any_case = defaultdict(list), defaultdict(list)
    for i, name in enumerate(map(spelling, names)):
        exact[name].append(i)
        any_case[name.casefold()].append(i)
    return [exact[name] or any_case[name.casefold()] for name in map(spelling, wanted)]


def match(columns: Sequence[str], names: Sequence[str], remedy: str) -> list[int]:
    """Return the position of each of a network's `columns` among a table's `names`."""
    found = places(columns, names)
    if missing := [column for column, own in zip(columns, found, strict=True) if not own]:
        raise UserError(f"The data lacks the model's columns {', '.join(missing[:9])}: {remedy}.")
    in_order = sorted({i for own in found for i in own})
    if [spelling(names[i]) for i in in_order] == list(map(spelling, columns)):
        return in_order  # Names may repeat, as long as they keep their order.
    if len(in_order) != len(columns) or any(len(own) > 1 for own in found):
        raise UserError(f"The data's column names repeat or match ambiguously: {remedy}.")
    return [own[0] for own in found]
