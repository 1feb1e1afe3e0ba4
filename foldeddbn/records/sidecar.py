"""What asv's files cannot hold: a note for each measurement, in one file beside each result."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..errors import UserError
from ..files import reading, replacing

FORMAT = 1
SUFFIX = ".sidecar"
Note = dict[str, Any]


def key(suite: str, params: Iterable[str]) -> str:
    """`suite` is a benchmark's name without the series, and `params` are reprs, as in asv."""
    return f"{suite}({', '.join(params)})"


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


def update(result: Path, new: dict[str, Note]) -> None:
    """Add notes, except where a skip would replace a measurement."""
    notes = read(result)
    facts = []
    for name, note in new.items():
        if note["status"] != "skipped" or notes.get(name, {}).get("status") in (None, "failed"):
            notes[name] = note
    for note in notes.values():
        if note["facts"] not in facts:
            facts.append(note["facts"])
    lines = ",\n".join(
        f"{json.dumps(name)}: {json.dumps(note | {'facts': facts.index(note['facts'])})}"
        for name, note in sorted(notes.items())
    )
    text = f'{{"format": {FORMAT}, "facts": {json.dumps(facts)}, "notes": {{\n{lines}\n}}}}\n'
    with replacing(result.with_suffix(SUFFIX)) as draft:
        draft.write_text(text)
