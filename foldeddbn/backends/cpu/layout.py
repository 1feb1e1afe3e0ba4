"""Cuts the fused product's result into blocks that suit the caches and the threads."""

import math
from functools import lru_cache
from typing import NamedTuple

from . import features
from .vectors import ROWS, STRIP_ROW, VECTORS

STRETCH = 256 if VECTORS == 4 else 200  # The depth is cut into stretches of at most this (KC).
# The panels take this much of the L2 cache. The rest is for the source of the next panels.
PANEL_BYTES = features.L2_BYTES * (5 if VECTORS == 4 else 4) // 10
HEIGHT = 168 * ROWS  # A block has at most this many rows (MC).
WIDTH_BYTES = 2048  # A row of a block has at most this many bytes.
OWN_ROWS = 200  # Threads that get this many rows each divide the rows, and share no cache lines.
FEW_ROWS = 4  # A result with at most this many rows is computed without tiles.
THREAD_WORK = 2**16  # This many multiply-adds repay the waking of a thread.
assert STRETCH <= STRIP_ROW, "A packed row would run into the next."


class Layout(NamedTuple):
    """A layout says how an (m, depth) by (depth, n) product lies in memory, and how it is cut."""

    m: int
    n: int
    depth: int
    a_across: int  # These four are the strides of each `Operand`.
    a_along: int
    b_across: int
    b_along: int
    height: int  # A block has this many rows,
    width: int  # and at most this many columns.
    blocks_across: int
    stretch: int
    room: int  # A panel has room for this many words of the depth.
    threads: int
    row_by_row: int  # This is 1 if the product does without tiles.


def _rounded_up(count: int, unit: int) -> int:
    return math.ceil(count / unit) * unit


def _parts(count: int, most: int) -> int:
    """Return how many parts of at most `most` make up `count`, and at least one."""
    return max(1, math.ceil(count / most))


@lru_cache(4096)
def choose_layout(
    m: int, n: int, depth: int, flip_a: bool, flip_b: bool, size: int, paired: bool, threads: int
) -> Layout:
    """Cut a product of numbers of `size` bytes. A flipped operand is stored transposed."""
    lanes = features.VECTOR_BYTES // size
    span = VECTORS * lanes
    # The stretch sets which depths bfloat16 pairs, so it must not depend on the threads.
    stretch = _rounded_up(_parts(depth, _parts(depth, STRETCH)), lanes * (1 + paired))
    threads = min(threads, _parts(m * n * depth, THREAD_WORK))
    panels = _parts(n, span)
    row_by_row = m <= (1 if paired else FEW_ROWS) and not (flip_a or flip_b)
    room = 0 if row_by_row else stretch // (1 + paired)
    widest = 4 * WIDTH_BYTES if row_by_row else min(PANEL_BYTES // room, WIDTH_BYTES)
    least_down = max(_parts(m, HEIGHT), min(threads, m // OWN_ROWS))
    least_across = _parts(panels, widest // (span * size))

    def cost(grid: tuple[int, int]) -> int:
        """Estimate the busiest thread's work. Packing costs 8 more rows, or two more vectors."""
        down, across = grid
        own_blocks = _parts(down * across, threads)
        own_panels = _parts(panels * own_blocks, across)
        height = _rounded_up(_parts(m, down), ROWS)
        return (height + 8) * (own_panels * span + own_blocks * 2 * lanes)

    downs = range(least_down, least_down + threads)
    acrosses = range(least_across, min(panels + 1, least_across + threads))
    down, across = min(((down, across) for down in downs for across in acrosses), key=cost)
    strides = (*((1, m) if flip_a else (depth, 1)), *((depth, 1) if flip_b else (1, n)))
    block = (_rounded_up(_parts(m, down), ROWS), _parts(panels, across) * span)
    return Layout(m, n, depth, *strides, *block, across, stretch, room, threads, int(row_by_row))
