"""Matrices on the card are row-major, and are padded with zeros."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

ALIGN = 8  # Eight bfloat16 numbers make the 16 bytes to which the tensor cores want rows aligned.


def padded(size: int) -> int:
    return math.ceil(size / ALIGN) * ALIGN


@dataclass(frozen=True)
class Matrix:
    """A matrix is the rows of `base` from `first` on. From `shape` up to `extent` it holds zeros.

    Products run over the zeros too, and keep them zero, so their sizes suit the tensor cores.
    """

    base: Any  # This is a CuPy array.
    half: Any  # This is the bfloat16 copy of `base`, or None in other precisions.
    shape: tuple[int, int]
    extent: tuple[int, int]
    first: int = 0
    flipped: bool = False

    @cached_property
    def T(self) -> "Matrix":
        shape, extent = self.shape[::-1], self.extent[::-1]
        return replace(self, shape=shape, extent=extent, flipped=not self.flipped)

    @cached_property
    def unpadded(self) -> "Matrix":
        """Return the same matrix without its padding, for a product of exactly this size."""
        return replace(self, extent=self.shape)

    def __getitem__(self, rows: slice) -> "Matrix":
        start, stop, step = rows.indices(self.shape[0])
        assert step == 1 and not self.flipped
        count = stop - start
        extent = self.extent if count == self.shape[0] else (count, self.extent[1])
        return replace(self, shape=(count, self.shape[1]), extent=extent, first=self.first + start)

    @cached_property
    def stride(self) -> int:
        return int(self.base.shape[1])

    @cached_property
    def pointer(self) -> int:
        return int(self.base.data.ptr + self.first * self.stride * self.base.itemsize)

    @cached_property
    def half_pointer(self) -> int:
        return 0 if self.half is None else int(self.half.data.ptr + self.first * self.stride * 2)
