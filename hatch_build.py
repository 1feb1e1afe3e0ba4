"""A wheel carries the benchmark suite and its commit, so that `reproduce` works anywhere."""

import runpy
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        root, include = Path(self.root), build_data["force_include"]
        if self.target_name == "wheel":
            include[str(root / "benchmarks")] = "foldeddbn/_suite/benchmarks"
            include[str(root / "asv.conf.json")] = "foldeddbn/_suite/asv.conf.json"
        if revision := runpy.run_path(str(root / "foldeddbn/host/revision.py"))["current"]():
            self.folder = tempfile.TemporaryDirectory()
            stamp = Path(self.folder.name, "COMMIT")
            stamp.write_text(revision.stamp())
            include[str(stamp)] = "foldeddbn/COMMIT"
