"""Write values and names in the same way throughout the report."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from ..records.keeping import flaws
from ..records.load import ENOUGH_SAMPLES, NOISY
from .noise import APART, spread_of_ratio
from .section import Field, TableRow, as_field

PHASES = {"fp": "FP", "bp": "BP", "wu": "WU", "overall": "Overall"}
NAMES = {  # Readers see these names for the values on benchmarks' axes.
    "mnist": "MNIST",
    "olivetti": "Olivetti faces",
    "cpu": "CPU",
    "gpu": "GPU",
    "tf32": "TF32",
    "decoder": "the paper's update",
    "exact": "exact gradient",
    "plain": "plain launches",
    "wide": "3072-1536-384-64",
    "narrow": "200-400-120-16",
    "small": "64-200-80-16",
    "strong": "one shared batch",
    "weak": "a batch each",
    "sgd": "SGD",
    "adam": "Adam",
}
IN_A_SENTENCE = {"mnist": "MNIST", "olivetti": "the faces"}
OLDER = "older commit"
REMARKS = {  # Each remark has a clause that says what it means.
    "estimate": "a few rows were timed, and scaled up",
    "uncommitted changes": "the code differed from its commit",
    "stand-in data": "noise took the place of the images",
    "notes lost": "the record of how it was measured is missing",
    "plain launches": "Python launched each GPU call, where a graph would replay a whole step",
    "disturbed": "other work took the cores during half of the samples or more",
    "earlier version": "the benchmark has changed since, so today's may give another number",
    "other commit": "the speedup is from a commit that has both devices, unlike the rows above it",
    OLDER: "the row is from earlier code than the newest rows, and was measured in another run",
    "two commits": "the two times are from different commits, so the code may differ too",
}
SKIPPING = (
    "The fused mode skips terms that are zero, so its speed depends on the data: most of MNIST's "
    "pixels are zero, and so are most of an RBM's sampled states. A rate counts all the arithmetic "
    "of the method, but a share of the peak counts only what was really done."
)
MIB = 2**20
Row = Any  # This is a row of `load_results`, as a named tuple.


def has_value(row: Row | None) -> bool:
    return row is not None and row.status in ("measured", "estimate")


def launched(row: Row) -> str:
    """Return the mode that really ran, which is not the cell's if a GPU's graph failed."""
    recorded = row.notes.get("facts", {}).get("launched") or row.notes.get("mode")
    return str(recorded or row.params.get("launch", "plain" if row.device == "cpu" else ""))


def number(value: float, digits: int = 4) -> str:
    rounded = float(f"{value:.{digits}g}")  # This makes 9.9996 into 10.00, and not 10.000.
    places = digits - 1 - math.floor(math.log10(abs(rounded))) if value else 0
    return f"{value:.{max(0, places)}f}"


def _time_unit(seconds: float) -> tuple[float, str]:
    if seconds < 1e-3:
        return 1e-6, "µs"
    return (1e-3, "ms") if seconds < 1 else (1, "s")


def duration(seconds: float) -> str:
    """Write a time to three digits in the unit that suits it, as in "13.6 µs"."""
    size, unit = _time_unit(seconds)
    return f"{number(seconds / size, 3)} {unit}"


def span(low: float, high: float) -> str:
    """Write a spread as the note that stands under its value."""
    return f"{number(max(0, low), 3)}–{number(high, 3)}" if math.isfinite(high) else ""


def plain(value: float, digits: int = 4) -> Field:
    """Make a field for a number that has no spread. NaN gives an empty field."""
    return Field("") if math.isnan(value) else Field(number(value, digits), value)


def whole(value: float | None) -> Field:
    return Field("") if value is None or math.isnan(value) else Field(f"{value:.0f}", int(value))


def percentage(share: float, form: str = ".0%") -> Field:
    return Field("") if math.isnan(share) else Field(f"{share:{form}}", 100 * share, unit="%")


def measured(row: Row | None, per: float = 1) -> Field:
    """Make a field for a stored median and its spread, in units of `per`."""
    if row is None or not has_value(row):
        return Field("failed" if row is not None and row.status == "failed" else "")
    ends = (max(0, row.spread_low) / per, row.spread_high / per)
    ends = ends if math.isfinite(row.spread_high) else (math.nan, math.nan)
    value = row.value / per
    return Field(number(value), value, span(*ends), "", ends, row.sample_count, row.noisy)


def timed(row: Row | None) -> Field:
    """Make a field for a stored time with its own unit, for columns of very unequal times."""
    seconds = measured(row)
    if row is None or not has_value(row):
        return seconds
    note = measured(row, _time_unit(row.value)[0]).note
    return replace(seconds, text=duration(row.value), note=note, unit="s")


def rate(row: Row, flops: float) -> Field:
    """Make a field for the GFLOPS of a stored time."""
    work = flops / 1e9
    ends = (work / row.spread_high, work / row.spread_low if row.spread_low > 0 else math.inf)
    ends = ends if math.isfinite(row.spread_high) else (math.nan, math.nan)
    value = work / row.value
    return Field(number(value, 3), value, span(*ends), "", ends, row.sample_count, row.noisy)


def ratio(over: Row, under: Row) -> Field:
    """Divide one time by another. The spread is the widest that their two spreads allow."""
    ends = spread_of_ratio(over, under)
    value = over.value / under.value
    samples = min(over.sample_count, under.sample_count)
    return Field(f"{value:.2f}×", value, span(*ends), "", ends, samples)


def share(row: Row | None) -> Field:
    """Make a field for the share of the peak or, if that was not measured, of the GEMM rate."""
    if row is None or row.peak_share > 0:
        return percentage(math.nan if row is None else row.peak_share)
    return replace(percentage(row.ceiling_share), note="of GEMM" if row.ceiling_share > 0 else "")


def remarks(rows: Iterable[Row | None]) -> list[str]:
    """List the REMARKS that apply to any of these values."""
    raised = set()
    for row in rows:
        if row is not None and has_value(row):
            found = flaws(row.notes) | {"earlier version": row.superseded}
            found["plain launches"] = launched(row) == "plain" and row.device == "gpu"
            raised |= {name for name in found if found[name]}
    return [name for name in REMARKS if name in raised]


def why_failed(row: Row) -> str:
    return row.reason if isinstance(row.reason, str) else "No reason was recorded."


def spread_in_words(samples: Iterable[float]) -> str:
    """Say what kind of spread the values with these numbers of samples have."""
    few = {count < ENOUGH_SAMPLES for count in samples}
    if few == {True}:
        return "the range of the samples"
    if few == {False}:
        return "the median's 99% interval"
    return f"the median's 99% interval or, with fewer than {ENOUGH_SAMPLES} samples, their range"


def footnote(rows: list[TableRow], spreads_shown: bool = True) -> str:
    """Explain the spreads, stars and remarks that this table has, and no others."""
    fields = [as_field(value) for row in rows for value in row.values()]
    counts = [field.samples for field in fields if math.isfinite(field.spread[1])]
    starred = any(field.noisy for field in fields)
    sentences = []
    if counts and spreads_shown:
        sentences.append(f"Under a value is its spread within one run: {spread_in_words(counts)}.")
        if starred:
            sentences.append(f"A * marks a spread that reaches past ±{NOISY:.0%}.")
    elif starred:
        kind = spread_in_words(field.samples for field in fields if field.noisy)
        sentences.append(
            f"A * marks a spread within one run ({kind}) that reaches past ±{NOISY:.0%}."
        )
    made = {name for row in rows for name in str(row.get("Remarks", "")).split(", ")}
    sentences += [
        f'"{name.capitalize()}" means that {REMARKS[name]}.' for name in REMARKS if name in made
    ]
    return " ".join(sentences)


def faster(first: str, second: str, speed: float) -> str:
    """Write a clause saying that `first` has `speed` times the speed of `second`.

    A difference that two runs of the same code can show is a tie.
    """
    if speed < 1:
        first, second, speed = second, first, 1 / speed
    if speed < APART:
        return f"{first} is about as fast as {second}"
    return f"{first} is {speed:.1f} times as fast as {second}"


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def between(values: Iterable[float], form: str) -> str:
    """Write the values' range, such as "1.1 to 1.4", or one number if they all read alike."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(f"{value:{form}}" for value in (ordered[0], ordered[-1])))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def site_link(series: str, cells: list[dict[str, Any]], **view: str) -> str:
    """Link to a graph on asv's site, with the values of these `cells` switched on."""
    chosen = dict.fromkeys((f"p-{axis}", repr(cell[axis])) for cell in cells for axis in cell)
    settings = [(name.replace("_", "-"), value) for name, value in view.items()]
    return f"../index.html#{series}?{urlencode([*settings, *chosen])}"
