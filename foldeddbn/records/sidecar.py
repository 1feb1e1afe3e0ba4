"""What asv's files cannot hold: a note for each measurement, in one file beside each result.

A note is filed under its cell. Since format 2, a series that was measured apart from the rest
of its cell has a note of its own.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..errors import UserError
from ..files import reading

FORMAT = 2
SUFFIX = ".sidecar"
Note = dict[str, Any]


def key(name: str, params: Iterable[str]) -> str:
    """`name` is a benchmark's, with or without the series, and `params` are reprs, as in asv."""
    return f"{name}({', '.join(params)})"


def read(result: Path) -> dict[str, Note]:
    path = result.with_suffix(SUFFIX)
    if not path.exists():
        return {}
    with reading(path, "a sidecar"):
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise UserError(f"{path} has the newer format {stored['format']}: upgrade foldeddbn.")
        facts = stored["facts"]
        return {
            name: note | {"facts": facts[note["facts"]]} for name, note in stored["notes"].items()
        }


def as_text(notes: dict[str, Note]) -> str:
    """A line for each note, and each distinct set of facts once."""
    facts: list[dict[str, Any]] = []
    lines = []
    for name, note in sorted(notes.items()):
        own = note.get("facts", {})
        if own not in facts:
            facts.append(own)
        lines.append(f"{json.dumps(name)}: {json.dumps(note | {'facts': facts.index(own)})}")
    body = ",\n".join(lines)
    return f'{{"format": {FORMAT}, "facts": {json.dumps(facts)}, "notes": {{\n{body}\n}}}}\n'
