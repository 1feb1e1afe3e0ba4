"""asv's JSON files. A result's rows are positional on disk, and have named columns here."""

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


def write_json(path: Path, content: dict[str, Any], version: int, **style: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content | {"version": version}, **style))


def read_result(path: Path) -> dict[str, Any]:
    """Its "results" map each benchmark to its columns, of which asv cuts off the empty ones."""
    result = read_json(path, "an asv result", 2)
    with reading(path, "an asv result"):
        for name, row in result["results"].items():
            result["results"][name] = dict(zip(result["result_columns"], row, strict=False))
    return result


def write_result(path: Path, result: dict[str, Any]) -> None:
    columns = result["result_columns"]
    rows = {name: [row.get(c) for c in columns] for name, row in result["results"].items()}
    write_json(path, result | {"results": rows}, 2)
