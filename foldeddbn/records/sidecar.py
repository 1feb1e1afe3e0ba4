"""A sidecar is a file beside each result, which holds what asv's file has no place for.

Each measurement has a note, which is filed under its cell. Since format 2, a series that was
measured apart from the rest of its cell has a note of its own. Format 3 adds the values of a
benchmark's other versions, and a stamp that the result carries too.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import UserError
from ..files import reading

FORMAT = 3
SUFFIX = ".sidecar"
REPLACED = ".sidecar-replaced"  # The old sidecar has this suffix until the new result is in place.
Note = dict[str, Any]


@dataclass
class Sidecar:
    notes: dict[str, Note] = field(default_factory=dict)
    others: list[dict[str, Any]] = field(default_factory=list)
    path: Path | None = None


def key(name: str, params: Iterable[str]) -> str:
    """Return a note's key. `name` may include a series, and `params` are reprs, as in asv."""
    return f"{name}({', '.join(params)})"


def read(result: Path, stamp: str | None) -> Sidecar:
    """Read the sidecar that was written with this result, or return an empty one if it is lost."""
    for path in filter(Path.exists, map(result.with_suffix, (SUFFIX, REPLACED))):
        with reading(path, "a sidecar"):
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise UserError(
                    f"{path} has the newer format {stored['format']}: upgrade foldeddbn."
                )
            if stored.get("stamp") == stamp:
                notes = {
                    name: note | {"facts": stored["facts"][note["facts"]]}
                    for name, note in stored["notes"].items()
                }
                return Sidecar(notes, stored.get("others", []), path)
    return Sidecar()


def as_text(
    notes: dict[str, Note], others: Iterable[dict[str, Any]] = (), stamp: str | None = None
) -> str:
    """Return a sidecar's text, with a line for each note and each distinct set of facts once."""
    facts: list[dict[str, Any]] = []
    lines = []
    for name, note in sorted(notes.items()):
        own = note.get("facts", {})
        if own not in facts:
            facts.append(own)
        lines.append(f"{json.dumps(name)}: {json.dumps(note | {'facts': facts.index(own)})}")
    head = json.dumps({"format": FORMAT, "stamp": stamp, "facts": facts, "others": list(others)})
    return head.removesuffix("}") + ', "notes": {\n' + ",\n".join(lines) + "\n}}\n"
