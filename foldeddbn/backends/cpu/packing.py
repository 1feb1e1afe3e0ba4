"""Packs the fused product's operands: it copies them in the order in which they will be read."""

from typing import Any, NamedTuple

from .compiling import Pointer, as_bits, at, lanes_of, serial
from .vectors import BAND, ROWS, STRIP_ROW, VECTORS, copy_words, transpose_words

GLANCE = 7  # Every so many words of a strip's first row tell whether it may have many zeros.


class Operand(NamedTuple):
    """An operand is seen as the rows of `a` or the columns of `b`. One of its strides is 1."""

    start: Pointer
    across: int  # This leads from one of those rows or columns to the next.
    along: int  # This leads from one depth to the next.


@serial
def part(x: Operand, first: int, k: int) -> Operand:
    """Return the part of `x` that starts at row or column `first`, and at depth `k`."""
    return Operand(at(x.start, first * x.across + k * x.along), x.across, x.along)


@serial
def words_for(depth: int, bf16: Any) -> int:
    """Return how many words hold `depth` numbers. In bfloat16, word k also holds k + words."""
    return depth if bf16 is None else (depth + 1) // 2


@serial
def pack_panels(to: Pointer, room: int, b: Operand, columns: int, depth: int, bf16: Any) -> None:
    """Copy `b` into panels. A panel has `room` lines of VECTORS vectors, one for each word."""
    lanes = lanes_of(to)
    span = VECTORS * lanes
    words = words_for(depth, bf16)
    if b.along == 1:
        for j in range(0, columns, lanes):
            column = at(to, j // span * span * room + j % span)
            for k in range(0, words, lanes):
                transpose_words(
                    at(column, k * span), at(b.start, j * b.across + k), b.across, columns - j,
                    words - k, words, depth - words - k, bf16,
                )  # fmt: skip
        return
    for k in range(words):
        partners = columns if k + words < depth else 0
        for left in range(0, columns, span):
            for v in range(VECTORS):
                j = left + v * lanes
                copy_words(
                    at(to, left * room + k * span + v * lanes), at(b.start, k * b.along + j),
                    columns - j, words * b.along, partners - j, bf16,
                )  # fmt: skip


@serial
def band_of(a: Operand) -> int:
    """Return how many rows `pack_band` takes: one strip, or several if `a` is transposed."""
    return ROWS if a.along == 1 else BAND


@serial
def pack_band(to: Pointer, a: Operand, rows: int, depth: int, bf16: Any) -> Operand:
    """Copy rows of `a`. If they were read in place, they could evict each other from L1 cache."""
    lanes = lanes_of(to)
    words = words_for(depth, bf16)
    if a.along == 1:
        for r in range(rows):
            for k in range(0, words, lanes):
                source = at(a.start, r * a.across + k)
                copy_words(
                    at(to, r * STRIP_ROW + k), source, words - k, words, depth - words - k, bf16
                )
        return Operand(to, STRIP_ROW, 1)
    for k in range(words):
        partners = rows if k + words < depth else 0
        for r in range(0, BAND, lanes):
            source = at(a.start, k * a.along + r)
            copy_words(at(to, k * BAND + r), source, rows - r, words * a.along, partners - r, bf16)
    return Operand(to, 1, BAND)


@serial
def list_depths(listed: Pointer, strip: Operand, words: int) -> int:
    """List the depths at which some row of a whole, packed strip is not zero, and count them.

    If few depths are zero, the count is `words` and the list must not be used.
    """
    bits = as_bits(strip.start)  # As a number, a word of bfloat16 may be denormal.
    zeros = 0
    for k in range(0, words, GLANCE):
        zeros += bits[k * strip.along] == 0
    if 2 * GLANCE * zeros < words:
        return words
    count = 0
    for k in range(words):
        any_row = bits[k * strip.along]
        for r in range(1, ROWS):
            any_row |= bits[r * strip.across + k * strip.along]
        listed[count] = k
        count += any_row != 0
    return count if 10 * count < 9 * words else words
