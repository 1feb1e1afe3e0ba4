"""The base of every asv class in `benchmarks/`. asv starts a process for each cell of each
series, so this module stays light, and only the first of those processes measures."""

import hashlib
import json
import math
import traceback
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from ..errors import UnavailableError
from ..measure import CheckError, Measurement
from ..measure.options import Options
from ..records import sidecar
from ..records.index import DEFAULT, NEVER, OPT_IN

__all__ = ["DEFAULT", "NEVER", "OPT_IN", "Benchmark", "Cell", "possible"]

Cell = dict[str, Any]  # one value on each axis of a benchmark


class Benchmark:
    """A subclass gets a `track_<name>` for each of its `series`, all fed by one `measure`.

    Adding an axis or changing `version` starts a new history. Adding values to an axis is safe.
    """

    axes: Mapping[str, Sequence[Any]]
    series: Mapping[str, str]  # name: unit
    version: str
    timeout = 4 * 3600
    rough_seconds = 10  # for a cell on two CPU cores. It only weighs the progress bar.
    measure: Callable[..., Measurement]  # takes a cell's values and `options`, by name

    def tier(self, cell: Cell) -> str:
        return OPT_IN

    def cost(self, cell: Cell) -> float:
        return self.rough_seconds

    def __init_subclass__(cls) -> None:
        cls.params = [list(values) for values in cls.axes.values()]  # type: ignore[attr-defined]
        cls.param_names = list(cls.axes)  # type: ignore[attr-defined]
        tiers = "".join(cls().tier(cell) if possible(cell) else NEVER for cell in cls.cells())
        for name, unit in cls.series.items():
            track = _tracker(name)
            vars(track).update(unit=unit, tiers=tiers, less_is_better=True)
            setattr(cls, f"track_{name}", track)

    @classmethod
    def suite(cls) -> str:
        return f"{cls.__module__.rpartition('.')[2]}.{cls.__name__}"

    @classmethod
    def cells(cls) -> list[Cell]:
        return [dict(zip(cls.axes, values, strict=True)) for values in product(*cls.axes.values())]


def possible(cell: Cell) -> bool:
    gpu_only = {"graph", "tf32", "bfloat16"}
    return cell.get("device") != "cpu" or gpu_only.isdisjoint(cell.values())


def _measure(benchmark: Benchmark, cell: Cell, options: Options) -> dict[str, Any]:
    from ..host import conditions

    load = conditions.Load()
    try:
        if options.late():
            raise UnavailableError("Time was up: the same command continues from here.")
        result = benchmark.measure(**cell, options=options)
    except UnavailableError as error:
        return {"note": {"status": "skipped", "reason": str(error), "facts": {}}}
    except Exception as error:
        traceback.print_exc()
        reason = f"{type(error).__name__}: {error}"
        return {"note": {"status": "failed", "reason": reason, "facts": conditions.facts()}}
    busy = load.cores()
    facts = conditions.facts() | result.facts
    note: sidecar.Note = {"status": "estimate" if options.quick else "measured", "facts": facts}
    note |= {"busy_cores": busy, "warnings": conditions.warnings(facts, busy)}
    if result.failed:
        note["failed"] = result.failed
    return {"note": note | result.notes, "series": result.series}


def _shared(benchmark: Benchmark, name: str, values: Sequence[Any]) -> dict[str, Any]:
    """This run's measurement of the cell. A series that asks twice is in a new round."""
    key = sidecar.key(benchmark.suite(), map(repr, values))
    options = Options.from_environment()
    path = Path(options.notes, hashlib.sha256(key.encode()).hexdigest())
    shared = json.loads(path.read_text()) if path.exists() else None
    if shared is None or name in shared["read"]:
        cell = dict(zip(benchmark.axes, values, strict=True))
        shared = _measure(benchmark, cell, options) | {"key": key, "read": []}
    shared["read"].append(name)
    path.write_text(json.dumps(shared))
    return dict(shared)


def _tracker(name: str) -> Callable[..., Any]:
    def track(self: Benchmark, *values: Any) -> Any:
        shared = _shared(self, name, values)
        note = shared["note"]
        samples = shared.get("series", {}).get(name)
        if note["status"] == "failed" or name in note.get("failed", {}):
            raise CheckError(note.get("reason") or note["failed"][name])
        return {"samples": samples, "number": 1} if samples else math.nan  # NaN is asv's skip

    return track
