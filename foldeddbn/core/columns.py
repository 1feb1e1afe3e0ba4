"""Finds a network's columns in a table, by their names."""

from collections.abc import Sequence

from ..errors import UserError


def named(wanted: str, names: Sequence[str]) -> list[int]:
    """The columns of exactly this name or, if there is none, of this name in any letter case."""
    exact = [i for i, name in enumerate(names) if name == wanted]
    return exact or [i for i, name in enumerate(names) if name.casefold() == wanted.casefold()]


def match(columns: Sequence[str], names: Sequence[str], remedy: str) -> list[int]:
    """Where each of a network's `columns` is among a table's `names`."""
    known = {name.casefold() for name in columns}
    in_place = [i for i, name in enumerate(names) if name.casefold() in known]
    if [names[i] for i in in_place] == list(columns):  # so names may repeat, in the same order
        return in_place
    found = {column: named(column, names) for column in columns}
    if missing := [column for column in columns if not found[column]]:
        raise UserError(f"The data lacks the model's columns {', '.join(missing[:9])}: {remedy}.")
    places = [place for column in columns for place in found[column]]
    if len(places) != len(columns) or len(set(places)) != len(columns):
        raise UserError(f"The data's column names do not tell the model's columns apart: {remedy}.")
    return places
