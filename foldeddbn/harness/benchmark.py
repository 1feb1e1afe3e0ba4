"""This module holds the base of every asv class in `benchmarks/`.

asv starts a new process for each series of each cell, so this module imports nothing heavy. The
first of a cell's processes measures all of its series, and leaves a file for the others to read.
"""

import hashlib
import inspect
import json
import math
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from ..errors import UnavailableError
from ..measure import CheckError, Measurement, news
from ..measure.options import Options
from ..records import sidecar
from ..records.index import DEFAULT, NEVER, OPT_IN

__all__ = ["DEFAULT", "NEVER", "OPT_IN", "SELECTED", "Benchmark", "Cell", "possible"]

Cell = dict[str, Any]  # A cell is one value on each axis of a benchmark.
SERIES_NAMES = {
    "fp": "forward propagation", "bp": "back-propagation", "wu": "weight update",
    "before": "error before", "after": "error after", "test": "test error", "bytes": "memory",
    "torch": "PyTorch", "torch_compile": "torch.compile", "jax": "JAX", "numpy": "NumPy",
    "sklearn": "scikit-learn", "peer": "fastest peer",
}  # fmt: skip
SELECTED = "selected"  # This file in the folder of notes lists the cells of the current run.
USUAL_GFLOPS = 90.0  # The plan assumes this float64 rate, which is typical of two cores.


class Late(UnavailableError):
    """The run's deadline passed before this cell began."""


class Benchmark:
    """A subclass gets a `track_<name>` method for each of its `series`.

    One call of `measure` feeds them all. Adding an axis or changing `version` starts a new history,
    whereas adding values to an axis is safe.
    """

    axes: Mapping[str, Sequence[Any]]
    series: Mapping[str, str]  # This maps the name of each series to its unit.
    version: str
    title = ""  # The site and the report call the benchmark by this name.
    source = ""  # The site shows this text, or the class's source if it is empty.
    timeout = 4 * 3600
    rough_seconds = 10  # A cell takes about this long at USUAL_GFLOPS. Only the plan uses it.
    gflops = USUAL_GFLOPS  # This is the machine's own rate, once the plan has found that.
    # This takes a cell's values and `options` by name, and returns a Measurement.
    measure: Callable[..., Any]
    swept = ""  # If this names an axis, `measure` takes a list of its values and returns a list.

    def tier(self, cell: Cell) -> str:
        """Say when the cell runs, as DEFAULT, OPT_IN or NEVER."""
        return OPT_IN

    def cost(self, cell: Cell) -> float:
        """Estimate the cell's seconds for the plan. Only a part of them scales with `gflops`."""
        return self.rough_seconds * math.sqrt(USUAL_GFLOPS / self.gflops)

    def threads(self, cell: Cell) -> int | None:
        """Return the number of CPU threads that the cell asks for, or None for the setup's own."""
        return cell.get("threads")

    def __init_subclass__(cls) -> None:
        cls.params = [list(values) for values in cls.axes.values()]  # type: ignore[attr-defined]
        cls.param_names = list(cls.axes)  # type: ignore[attr-defined]
        tiers = "".join(cls().tier(cell) if possible(cell) else NEVER for cell in cls.cells())
        title = cls.title or cls.__name__
        for name, unit in cls.series.items():
            track = _tracker(name)
            # Without this name, asv would show the source inside a class.
            track.__qualname__ = f"track_{name}"
            label = SERIES_NAMES.get(name, name.replace("_", " "))
            vars(track).update(unit=unit, tiers=tiers, title=title)
            vars(track)["pretty_name"] = f"{title}: {label}" if len(cls.series) > 1 else title
            vars(track)["pretty_source"] = cls._source()
            setattr(cls, f"track_{name}", track)

    @classmethod
    @cache
    def _source(cls) -> str:
        return cls.source or inspect.getsource(cls)

    @classmethod
    def suite(cls) -> str:
        return f"{cls.__module__.rpartition('.')[2]}.{cls.__name__}"

    @classmethod
    def cells(cls) -> list[Cell]:
        return [dict(zip(cls.axes, values, strict=True)) for values in product(*cls.axes.values())]


def possible(cell: Cell) -> bool:
    """Say whether the cell's device has its mode and its precision."""
    values = set(cell.values())
    if cell.get("device") != "cpu":
        return "fused" not in values
    library = "plain" in values or "n" in cell  # The CPU's matrix library has no bfloat16.
    return values.isdisjoint({"graph", "tf32"}) and not (library and "bfloat16" in values)


def _refusal(benchmark: Benchmark, cell: Cell, facts: Cell, options: Options) -> CheckError | None:
    """Return an error if what ran is not the cell and the setup that the result is filed under."""
    setup = json.loads(options.setup or "{}")
    asked = {name: setup.get(name) for name in ("usable_cores", "threads", "blas_threads")}
    if threads := benchmark.threads(cell):
        asked = {"threads": threads}
    if cell.get("device") == "cpu":
        asked["launched"] = cell.get("launch")
    for name, value in asked.items():
        if value is not None and facts.get(name, value) != value:
            return CheckError(
                f"This cell asked for {name} = {value} and got {facts[name]}, so its result is "
                "refused. Something changed the cores or the threads after the run began."
            )
    return None


def _failure(error: Exception) -> sidecar.Note:
    traceback.print_exception(error)
    return {"status": "failed", "reason": f"{type(error).__name__}: {error}"}


def _note(
    benchmark: Benchmark, cell: Cell, outcome: Measurement | Exception, busy: float,
    options: Options,
) -> sidecar.Note:  # fmt: skip
    """Describe how the cell's measurement went. `busy` is the cores that other work took."""
    if isinstance(outcome, UnavailableError):
        skip = {"status": "skipped", "reason": str(outcome), "facts": {}}
        return skip | {"late": True} if isinstance(outcome, Late) else skip
    from ..host import conditions

    note: sidecar.Note = {"measured_at": round(1000 * time.time()), "facts": conditions.facts()}
    if isinstance(outcome, Exception):
        return note | _failure(outcome)
    note["facts"] |= outcome.facts
    if refusal := _refusal(benchmark, cell, note["facts"], options):
        return note | _failure(refusal)
    note |= {"status": "estimate" if options.quick else "measured", "busy_cores": busy}
    note |= outcome.notes
    note["warnings"] = conditions.warnings(note["facts"], note["busy_cores"])
    return note | {"failed": outcome.failed} if outcome.failed else note


def _key(benchmark: Benchmark, cell: Cell) -> str:
    return sidecar.key(benchmark.suite(), map(repr, cell.values()))


def _path(key: str, options: Options) -> Path:
    return Path(options.notes, hashlib.sha256(key.encode()).hexdigest())


def _measure(benchmark: Benchmark, cell: Cell, options: Options) -> None:
    """Measure `cell` and the other selected cells of its sweep, and leave a file for each."""
    from ..host.load import Load

    cells = [cell]
    arguments = dict(cell)
    if axis := benchmark.swept:
        listed = Path(options.notes, SELECTED)
        selected = json.loads(listed.read_text()) if listed.exists() else []
        sweep = (cell | {axis: value} for value in benchmark.axes[axis])
        cells = [other for other in sweep if other == cell or _key(benchmark, other) in selected]
        arguments[axis] = [other[axis] for other in cells]
    load = Load()
    try:
        if options.late():
            raise Late("Time was up before this cell began. Run the same command to continue.")
        measured = benchmark.measure(**arguments, options=options)
        outcomes = measured if axis else [measured]
    except Exception as error:
        outcomes = [error] * len(cells)
    busy = load.cores()
    landed = []
    for other, outcome in zip(cells, outcomes, strict=True):
        key = _key(benchmark, other)
        note = _note(benchmark, other, outcome, busy, options)
        series = {} if note["status"] == "failed" else getattr(outcome, "series", {})
        shared = {"key": key, "note": note, "series": series}
        _path(key, options).write_text(json.dumps(shared | {"read": []}))
        landed.append(shared | {"cell": other})
    news.tell(cells=landed, units=benchmark.series)


def _shared(benchmark: Benchmark, name: str, values: Sequence[Any]) -> dict[str, Any]:
    """Return the cell's measurement, which is taken only if no other series has taken it.

    A series that asks for the second time is in a new round, so the cell is measured again.
    """
    options = Options.from_environment()
    cell = dict(zip(benchmark.axes, values, strict=True))
    path = _path(_key(benchmark, cell), options)
    if not path.exists() or name in json.loads(path.read_text())["read"]:
        _measure(benchmark, cell, options)
    shared: dict[str, Any] = json.loads(path.read_text())
    shared["read"].append(name)
    path.write_text(json.dumps(shared))
    return shared


def _tracker(name: str) -> Callable[..., Any]:
    def track(self: Benchmark, *values: Any) -> Any:
        shared = _shared(self, name, values)
        note = shared["note"]
        samples = shared["series"].get(name)
        if note["status"] == "failed" or name in note.get("failed", {}):
            raise CheckError(note.get("reason") or note["failed"][name])
        # asv reads NaN as a skip.
        return {"samples": samples, "number": 1} if samples else math.nan

    return track
