"""Computes `out = formula(a @ b)` in one pass, with no library. docs/method.md says why.

This is Goto's blocking, as in BLIS, with the formula as a fused epilogue. A thread claims a block
of the result. For each stretch of the depth it packs that part of `b` into panels, which stay in L2
cache, and runs every strip of ROWS rows of `a` across them, one micro-kernel for each tile:

                     panels
                  +---+---+---+
                  |   |   |   |  one stretch
                  +---+---+---+
      +-------+   +---+---+---+
      | strip |   |   tiles   |  ROWS     After the last stretch, the strip's sums go through
      +-------+   +---+---+---+           the formula while they are in L1 cache.

A depth at which all of a strip's rows are zero is skipped, which changes no sum.
Every sum adds its terms in the order of the depth, however the result is cut into blocks.
"""

from typing import Any, NamedTuple

from ...rows import Array
from .compiling import (
    Pointer,
    address_of,
    at,
    cached,
    inlined,
    lanes_of,
    like,
    pieces,
    serial,
    start_of,
)
from .formulas import ADAM_STEP, MOMENTUM_STEP, SCALE, SLOPE, Numbers, activate, step
from .layout import Layout
from .packing import Operand, band_of, list_depths, pack_band, pack_panels, part, words_for
from .prefetching import enqueue, enqueue_slice
from .spreading import LEADER, claim, post_this_call, spread
from .vectors import BAND, ROWS, STRIP_ROW, VECTORS, multiply_tile

SLICES = 32  # This many of a block's last strips share the prefetching of the next panels.


class Formula(NamedTuple):
    """The formula is applied to the finished sums."""

    kind: int
    numbers: Numbers
    targets: tuple[Pointer, Pointer, Pointer]  # The result comes first, and then any others.
    plan_row: Pointer  # An optimizer reads this step's rate and momentum there.


class Scratch(NamedTuple):
    """Each thread has this memory to itself."""

    panels: Pointer  # (width, room)
    band: Pointer  # (BAND, STRIP_ROW)
    sums: Pointer  # (height, width)
    reads: Pointer  # These two are the queues of lines to prefetch.
    writes: Pointer
    listed: Pointer  # This lists the depths at which a strip is not zero.


class Block(NamedTuple):
    """A block of the result has the rows from `top` up to `bottom`."""

    number: int
    top: int
    bottom: int
    left: int
    columns: int


@serial
def _scratch(numbers: Array, lists: Array, thread: int, s: Layout) -> Scratch:
    panels = at(start_of(numbers), thread * numbers.shape[1])
    band = at(panels, s.width * s.room)
    length = lists.shape[1]
    reads = at(start_of(lists), 3 * thread * length)
    sums = at(band, BAND * STRIP_ROW)
    return Scratch(panels, band, sums, reads, at(reads, length), at(reads, 2 * length))


@serial
def _block(number: int, span: int, s: Layout) -> Block:
    """Find a block by its number. The blocks share the panels, of `span` columns each, evenly."""
    panels = pieces(s.n, span)
    top = number // s.blocks_across * s.height
    place = number % s.blocks_across
    left = panels * place // s.blocks_across * span
    right = panels * (place + 1) // s.blocks_across * span
    return Block(number, top, min(top + s.height, s.m), left, min(right, s.n) - left)


@serial
def _finish(formula: Formula, z: Pointer, count: int, place: int, column: int) -> None:
    """Apply the formula to `count` sums of one row, which belong at `place` in the targets."""
    kind, numbers, targets, plan_row = formula
    out, x, y = at(targets[0], place), at(targets[1], place), at(targets[2], place)
    factor, keep = like(z, numbers.factor), like(z, numbers.keep)
    if kind in (MOMENTUM_STEP, ADAM_STEP):
        step(kind, z, out, x, y, count, numbers, plan_row)
    elif kind != SCALE:
        activate(kind, z, out, x if kind == SLOPE else at(targets[1], column), count, factor)
    elif keep:
        for j in range(count):
            out[j] = keep * out[j] + factor * z[j]
    else:
        for j in range(count):
            out[j] = factor * z[j]


@serial
def _next_term(a: Pointer, b: Operand, k: int, depth: int) -> tuple[Any, Pointer, int]:
    """Return the first nonzero of `a` from k on (or else zero), its row of `b`, and the next k."""
    while k < depth and a[k] == 0:
        k += 1
    if k >= depth:
        return like(a, 0), b.start, depth
    return a[k], part(b, 0, k).start, k + 1


@serial
def _one_row(sums: Pointer, a: Pointer, b: Operand, columns: int, depth: int) -> int:
    """Multiply one row by `b`, which is not worth packing. Return how many terms were zero."""
    for j in range(columns):
        sums[j] = 0
    k = 0
    while k < depth:
        a0, b0, k = _next_term(a, b, k, depth)
        a1, b1, k = _next_term(a, b, k, depth)
        a2, b2, k = _next_term(a, b, k, depth)
        a3, b3, k = _next_term(a, b, k, depth)
        for j in range(columns):
            sums[j] = sums[j] + a0 * b0[j] + a1 * b1[j] + a2 * b2[j] + a3 * b3[j]
    zeros = 0
    for k in range(depth):
        zeros += a[k] == 0
    return zeros


@serial
def _by_rows(
    a: Operand, b: Operand, formula: Formula, block: Block, s: Layout, sums: Pointer
) -> int:
    """Compute a block of very few rows, and return how many multiply-adds were skipped."""
    skipped = 0
    for i in range(block.top, block.bottom):
        zeros = _one_row(sums, part(a, i, 0).start, part(b, block.left, 0), block.columns, s.depth)
        skipped += zeros * block.columns
        _finish(formula, sums, block.columns, i * s.n + block.left, block.left)
    return skipped


@inlined
def _queue_operands(
    a: Operand, b: Operand, block: Block, following: Block, i: int, k: int, s: Layout,
    reads: Pointer,
) -> int:  # fmt: skip
    """Queue strip i's part of the next band and the next panels, and return the queue's length."""
    depth = min(s.stretch, s.depth - k)
    next_k = k + depth if k + depth < s.depth else 0
    next_depth = min(s.stretch, s.depth - next_k)

    band = band_of(a)
    in_band = (i - block.top) % band
    next_i = i - in_band + band
    next_a = part(a, next_i, k) if next_i < block.bottom else part(a, block.top, next_k)
    count = enqueue_slice(reads, 0, next_a, band, depth, in_band // ROWS, band // ROWS)

    next_b = part(b, following.left, next_k)
    to_go = (block.bottom - i - 1) // ROWS
    slices = min(SLICES, pieces(block.bottom - block.top, ROWS))
    return enqueue_slice(reads, count, next_b, following.columns, next_depth, to_go, slices)


@inlined
def _queue_targets(
    formula: Formula, block: Block, i: int, s: Layout, own: Scratch, read_count: int
) -> tuple[int, int]:
    """Queue what the formula will touch in strip i, and return the lengths of both queues."""
    kind = formula.kind
    rows = min(ROWS, block.bottom - i)
    write_count = 0
    for target in range(3 if kind == ADAM_STEP else 2 if kind in (SLOPE, MOMENTUM_STEP) else 1):
        strip = Operand(at(formula.targets[target], i * s.n + block.left), s.n, 1)
        if kind == SLOPE and target:
            read_count = enqueue(own.reads, read_count, strip, rows, block.columns)
        else:
            write_count = enqueue(own.writes, write_count, strip, rows, block.columns)
    return read_count, write_count


@inlined
def _by_tiles(
    a: Operand, b: Operand, formula: Formula, block: Block, s: Layout, own: Scratch, bf16: Any
) -> int:
    """Compute a block, and return how many multiply-adds were skipped."""
    number, top, bottom, left, columns = block
    span = VECTORS * lanes_of(own.panels)
    tiles = pieces(columns, span)
    in_full_tiles = min(columns, (columns + lanes_of(own.panels) - 1) // span * span)
    band = band_of(a)
    skipped = 0
    for k in range(0, max(s.depth, 1), s.stretch):
        depth = min(s.stretch, s.depth - k)
        words = words_for(depth, bf16)
        last = k + depth == s.depth
        pack_panels(own.panels, s.room, part(b, left, k), columns, depth, bf16)
        following = _block(number + 1, span, s) if last else block  # It is probably packed next.
        for i in range(top, bottom, ROWS):
            rows = min(ROWS, bottom - i)
            in_band = (i - top) % band
            if in_band == 0:
                packed = pack_band(own.band, part(a, i, k), min(band, bottom - i), depth, bf16)
            strip = part(packed, in_band, 0)
            sums = at(own.sums, (i - top) * s.width if depth < s.depth else 0)
            kept = list_depths(own.listed, strip, words) if rows == ROWS else words
            if kept < words:
                skipped += ROWS * in_full_tiles * pieces(depth, words) * (words - kept)

            reads = _queue_operands(a, b, block, following, i, k, s, own.reads)
            own.writes[0] = address_of(sums)  # An empty queue must not take another core's line.
            reads, writes = _queue_targets(formula, block, i, s, own, reads) if last else (reads, 0)
            reads_each, writes_each = pieces(reads, tiles), writes // tiles

            for tile in range(tiles):
                j = tile * span
                multiply_tile(
                    at(sums, j), s.width, k == 0, rows, min(span, columns - j),
                    strip.start, strip.across, strip.along, at(own.panels, j * s.room),
                    words, own.listed, kept, at(own.reads, tile * reads_each), reads_each,
                    at(own.writes, tile * writes_each), writes_each, bf16,
                )  # fmt: skip
            for r in range(rows if last else 0):
                _finish(formula, at(sums, r * s.width), columns, (i + r) * s.n + left, left)
    return skipped


@cached()
def product(
    thread: int, operands: tuple[Array, Array], arrays: tuple[Array, Array, Array], kind: int,
    numbers: Numbers, plan_row: Array, s: Layout, workspace: tuple[Array, ...], bf16: Any,
) -> None:  # fmt: skip
    """`arrays` are the result, and the two others that the formula of this `kind` may take."""
    scratches, lists, counters, skipped = workspace
    if thread == LEADER:
        for other in range(s.threads):
            counters[other] = 0
        post_this_call()
        spread(s.threads)
        return
    a = Operand(start_of(operands[0]), s.a_across, s.a_along)
    b = Operand(start_of(operands[1]), s.b_across, s.b_along)
    targets = (start_of(arrays[0]), start_of(arrays[1]), start_of(arrays[2]))
    formula = Formula(kind, numbers, targets, start_of(plan_row))
    own = _scratch(scratches, lists, thread, s)
    blocks = pieces(s.m, s.height) * s.blocks_across
    while True:
        number = claim(start_of(counters), blocks, thread, s.threads)
        if number < 0:
            return
        block = _block(number, VECTORS * lanes_of(own.panels), s)
        if s.row_by_row:
            skipped[thread, 0] += _by_rows(a, b, formula, block, s, own.sums)
        else:
            skipped[thread, 0] += _by_tiles(a, b, formula, block, s, own, bf16)
