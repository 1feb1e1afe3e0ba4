"""The GPU takes its batches from a copy of the data on the card, or from streamed chunks."""

import math
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from ...rows import Array, Rows
from ..interface import Feed
from ..plan import COLUMNS, START, STOP
from ..team import Team
from .matrix import Matrix

CHUNK_BYTES = 64 * 2**20
# The data stays on the card if it needs less than this fraction of the free memory.
RESIDENT_FRACTION = 0.5


class Device(Protocol):
    """A feed needs only these parts of the GPU back end."""

    team: Team

    def free_bytes(self) -> int: ...
    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike) -> Any: ...
    def copy_in(self, host: Array, array: Any) -> None: ...
    def launch(self, name: str, blocks: int, threads: int, *args: Any) -> None: ...
    def each(self, name: str, out: Matrix, *args: Any) -> None: ...


class CudaFeed(Feed):
    """Every buffer is allocated here, once, because a graph freezes their addresses."""

    def __init__(self, backend: Device, rows: Rows, batch: int, reused: bool) -> None:
        self.backend = backend
        self.host = rows.values
        exact = (kind for kind in ("u1", "f4") if np.can_cast(self.host.dtype, kind))
        self.dtype = np.dtype(next(exact, "f8"))
        count, width = self.host.shape
        row_bytes = width * self.dtype.itemsize
        fits = count * row_bytes < RESIDENT_FRACTION * backend.free_bytes()
        shared_file = backend.team.size > 1 and isinstance(self.host, np.memmap)
        # Of a shared file, each rank reads only its own rows.
        self.resident = reused and fits and not shared_file
        self.chunk_steps = max(1, CHUNK_BYTES // (batch * row_bytes))
        held = count if self.resident else min(len(rows), self.chunk_steps * batch)
        self.values = backend.allocate((held, width), self.dtype)
        self.order = backend.allocate((len(rows),), "i8")
        self.plan = backend.allocate((math.ceil(len(rows) / batch), COLUMNS), "f8")
        self.plan_row = backend.allocate((COLUMNS + 1,), "f8")
        self.offset, self.span = (backend.allocate((width,), "f8") for _ in range(2))
        backend.copy_in(rows.scaling.offset, self.offset)
        backend.copy_in(rows.scaling.span, self.span)
        if self.resident:
            # The host converts the values to `dtype`, so they go a chunk at a time.
            chunk = self.chunk_steps * batch
            for start in range(0, count, chunk):
                backend.copy_in(self.host[start : start + chunk], self.values[start:])

    def steps(self, order: Array, plan: Array) -> Iterator[int]:
        copy_in = self.backend.copy_in
        copy_in(plan, self.plan)
        copy_in(np.zeros(COLUMNS + 1), self.plan_row)
        if self.resident:
            copy_in(order, self.order)
            yield from range(len(plan))
            return
        for first in range(0, len(plan), self.chunk_steps):
            steps = range(len(plan))[first : first + self.chunk_steps]
            start, stop = int(plan[first, START]), int(plan[steps[-1], STOP])
            # The host gathers the next chunk while the card works on the last.
            copy_in(self.host[order[start:stop]], self.values)
            copy_in(np.arange(stop - start), self.order[start:])
            yield from steps

    def gather(self, out: Matrix) -> None:
        self.backend.launch("advance", 1, 1, self.plan, self.plan_row)
        source = (self.values, self.dtype.itemsize, self.order)
        self.backend.each("gather", out, *source, self.offset, self.span, self.plan_row)
