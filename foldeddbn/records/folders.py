"""Find the results in a folder, and tell which of them came with the clone."""

from pathlib import Path

# These are the project's own results. They are known by name, so any copy of them is known too.
RECORDED = Path(__file__).with_name("recorded.txt").read_text().split()
DESCRIPTIONS = ("machine.json", "benchmarks.json")


def visible(folder: Path, pattern: str) -> list[Path]:
    """List the files below `folder`, without the hidden copies that macOS and Jupyter leave."""
    return [
        path
        for path in sorted(folder.rglob(pattern))
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]


def result_paths(results: Path) -> list[Path]:
    return [path for path in visible(results, "*.json") if path.name not in DESCRIPTIONS]


def is_recorded(result: Path) -> bool:
    return f"{result.parent.name}/{result.name}" in RECORDED


def holds_recorded(folder: Path) -> bool:
    """Tell whether a results folder, or a machine's folder, has any of the project's results."""
    return any(map(is_recorded, result_paths(folder)))


def for_estimates(results: Path) -> Path:
    """Return the folder in which a quick run keeps its results apart from `results`."""
    return results.absolute().with_name("quick") / "results"


def or_estimates(results: Path) -> Path:
    """Return `results`, or a quick run's folder if only that one holds any results."""
    quick = for_estimates(results)
    return quick if not result_paths(results) and result_paths(quick) else results
