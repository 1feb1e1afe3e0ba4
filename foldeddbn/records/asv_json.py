"""Read and write asv's JSON files."""

import json
from pathlib import Path
from typing import Any

from ..files import reading, replacing


def read_json(path: Path, kind: str, version: int) -> dict[str, Any]:
    with reading(path, kind):
        content = dict(json.loads(path.read_bytes()))
        if content.pop("version", None) != version:
            raise ValueError(f"it is not version {version} of asv's format")
        return content


def write_json(path: Path, content: dict[str, Any], version: int) -> None:
    """Write the file in asv's own style, unless that would not change it."""
    text = json.dumps(content | {"version": version}, indent=4, sort_keys=True)
    if not (path.exists() and path.read_text(errors="replace") == text):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_text(text)


def read_result(path: Path) -> dict[str, Any]:
    """Read a result file, and give names to the columns that asv stores by position.

    The key "results" maps each series to its columns. asv leaves out the last ones if they are
    empty.
    """
    result = read_json(path, "an asv result", 2)
    with reading(path, "an asv result"):
        for name, row in result["results"].items():
            result["results"][name] = dict(zip(result["result_columns"], row, strict=False))
    return result
