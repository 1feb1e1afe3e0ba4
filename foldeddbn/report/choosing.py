"""This is the one rule for which commit's values the report shows and `compare` uses.

An attempt is what one commit, with one version of a benchmark, recorded for a curve or a cell. The
report shows the newest attempt that is whole and clean. If there is none, it prefers today's
version, then a whole attempt, then the least flawed, and then the newest.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ..records.keeping import soundness, was_tried
from .wording import PHASES, Row, has_value

# Along these axes, a benchmark's cells make one curve.
CURVE_AXES = {
    "paper.Gemm": ("n",),
    "complexity.Shape": ("width", "batch_size"),
    "complexity.Scaling": ("ranks",),
    "complexity.Threads": ("threads",),
    "complexity.Streaming": ("copies",),
}
Attempt = list[Row]
Points = set[tuple[Any, ...]]


def histories(rows: Iterable[Row]) -> Iterator[list[Attempt]]:
    """Yield the attempts at each curve or single cell among one system's rows.

    Only the axes that a benchmark has always had tell its curves or cells apart, so that attempts
    from before and after a change of axes are weighed against each other.
    """
    by_benchmark = defaultdict(list)
    for row in rows:
        by_benchmark[row.benchmark].append(row)
    for benchmark, own in by_benchmark.items():
        always = set.intersection(*map(set, {tuple(row.params) for row in own}))
        axes = sorted(always - set(CURVE_AXES.get(benchmark, ())))
        by_curve = defaultdict(list)
        for row in own:
            by_curve[tuple(row.params[axis] for axis in axes)].append(row)
        yield from map(attempts, by_curve.values())


def attempts(rows: Iterable[Row]) -> list[Attempt]:
    """Group the rows into attempts, with the oldest first."""
    found = defaultdict(list)
    for row in rows:
        version = (row.version or "", *row.params) if row.superseded else ()
        found[row.date, row.commit, not row.superseded, version].append(row)
    return [found[key] for key in sorted(found)]


def _points(rows: Iterable[Row]) -> Points:
    """Return the points that these rows cover, for judging whether an attempt is whole.

    Each phase counts as a point. Other series, such as a peer's, do not, as they may come and go.
    """
    return {
        (
            *(row.params.get(axis) for axis in ("device", *CURVE_AXES.get(row.benchmark, ()))),
            row.series if row.series in PHASES else "",
        )
        for row in rows
    }


def _is_whole(attempt: Attempt, fullest: Points) -> bool:
    """Tell whether no point is missing, except for sizes skipped as too large or too slow."""
    values = _points(filter(has_value, attempt))
    skips = [row for row in attempt if row.status == "skipped" and isinstance(row.reason, str)]
    excused = _points(row for row in skips if was_tried(row.notes))
    return len(values) >= len(fullest) or fullest <= values | excused


def last_tried(candidates: list[Attempt]) -> Attempt:
    """Return the newest attempt that tried to run something, or else the newest of all."""

    def tried(attempt: Attempt) -> bool:
        return any(row.status != "skipped" or was_tried(row.notes) for row in attempt)

    return (list(filter(tried, candidates)) or candidates)[-1]


def shown(candidates: list[Attempt]) -> Attempt:
    """Choose the attempt to show.

    A single cell that failed at its newest attempt is shown as failed. A curve with a failed point
    counts as partial.
    """
    last = last_tried(candidates)
    with_values = [attempt for attempt in candidates if any(map(has_value, attempt))]
    one_cell = last[0].benchmark not in CURVE_AXES
    if not with_values or (one_cell and all(row.status == "failed" for row in last)):
        return last
    fullest = max((_points(filter(has_value, attempt)) for attempt in with_values), key=len)

    def rank(attempt: Attempt) -> tuple[Any, ...]:
        whole = _is_whole(attempt, fullest)
        worst = min(soundness(row.notes) for row in attempt if has_value(row))
        return whole and all(worst), not attempt[0].superseded, whole, worst

    return max(reversed(with_values), key=rank)
