"""The GPU back end uses CuPy's memory and streams, cuBLAS, and the kernels in `kernels.cu`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import pairwise
from threading import RLock
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...errors import UnavailableError, require_memory
from ...rows import Array, Rows
from ..interface import Backend, Clock, Feed
from ..team import Action, Team
from . import libraries, nccl
from .card import ERROR_SLOTS, open_card
from .feed import CudaFeed
from .launching import Launcher, Recording
from .matrix import Matrix, padded

BLOCK, MAX_BLOCKS = 256, 2048
TENSOR_CAPABILITY = 8.0  # TF32 and bfloat16 need this compute capability.
_BUSY = RLock()  # Back ends share streams and handles, so only one may work at a time.


def _argument(value: Any) -> Any:
    if isinstance(value, Matrix):
        return np.uint64(value.pointer)
    return np.int32(value) if isinstance(value, int) else value


class CudaClock(Clock):
    def __init__(self, cuda: Any, stream: Any) -> None:
        self.cuda = cuda
        self.stream = stream
        self.used = 0
        self.events: list[Any] = []

    def mark(self) -> None:
        if self.used == len(self.events):
            self.events.append(self.cuda.Event())
        self.events[self.used].record(self.stream)
        self.used += 1

    def laps(self) -> Array:
        events = self.events[: self.used]
        self.used = 0
        events[-1].synchronize()
        return np.array([self.cuda.get_elapsed_time(*pair) for pair in pairwise(events)]) / 1000


class CudaBackend(Backend):
    marks_cost_time = True

    def __init__(self, precision: str, team: Team, graphs: bool) -> None:
        super().__init__(precision, team)
        self.cupy = libraries.load_cupy()
        runtime = self.cupy.cuda.runtime
        if team.size > 1:
            nccl.take_own_card(runtime, team)
        self.card = open_card(self.cupy, runtime.getDevice())
        if precision in ("tf32", "bfloat16") and self.card.capability < TENSOR_CAPABILITY:
            raise UnavailableError(
                f"The GPU has no {precision}: that takes capability {TENSOR_CAPABILITY}, and the "
                f"{self.card.name} has {self.card.capability}."
            )
        self.card.kernel(self.dtype.name, "clear")  # A failure to compile then shows at the start.
        self.stream = self.card.main.stream
        self.launcher = Launcher(self.card, graphs, shared_work=team.size > 1)
        self.sums = nccl.Sums(team, self.dtype == "f8") if team.size > 1 else None
        self.errors = self.allocate((ERROR_SLOTS,), "f8")
        if self.launcher.graphs and precision not in self.card.graphs_tried:
            self.card.graphs_tried.add(precision)
            if not np.allclose(self._trial(recorded=True), self._trial(recorded=False), 1e-4):
                self.stop_recording("a replayed step differs from plain launches.")
        # NCCL needs all ranks to launch alike, so a fault on one turns graphs off on all.
        for fault in filter(None, team.gather(self.card.graph_fault)):
            self.stop_recording(fault)

    def _trial(self, recorded: bool) -> Array:
        """Return the weights after three small steps that use a kernel, cuBLAS and two lanes."""
        rng = np.random.default_rng(0)
        x, y, *weights = (self.upload(rng.random((16, 16)) - 0.5) for _ in range(4))

        def step() -> None:
            self.layer(x, weights[0], x[:1], y, logistic=True)
            for i, w in enumerate(weights):
                with self.lane(i):
                    self.product(x.T, y, w, 0.1, 1)
            self.join()

        repeat = self.record(step) if recorded else step
        with self.working():
            for _ in range(3):
                repeat()
        return np.array([self.download(w) for w in weights])

    def free_bytes(self) -> int:
        pooled = self.cupy.get_default_memory_pool().free_bytes()
        return int(self.cupy.cuda.runtime.memGetInfo()[0] + pooled)

    def require(self, what: str, numbers: int) -> None:
        size = self.dtype.itemsize + 2 * (self.precision == "bfloat16")
        require_memory(f"{what} on the GPU", numbers * size, self.free_bytes())

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike) -> Any:
        try:
            with self.stream:
                return self.cupy.zeros(shape, dtype)
        except MemoryError as error:
            raise UnavailableError(
                f"The GPU is out of memory ({error}): use a smaller batch or network."
            ) from None

    def copy_in(self, host: Array, array: Any) -> None:
        """Fill the first rows of a CuPy array, in turn with the main stream's work."""
        if len(host):
            staged = np.ascontiguousarray(host, array.dtype)
            array[: len(host)].set(staged, self.stream)
            self.stream.synchronize()  # The copy may still be reading `staged`.

    def zeros(self, rows: int, columns: int) -> Matrix:
        # NumPy integers would reach the kernels as 64 bits.
        rows, columns = int(rows), int(columns)
        extent = (padded(rows), padded(columns))
        half = self.allocate(extent, "u2") if self.precision == "bfloat16" else None
        return Matrix(self.allocate(extent, self.dtype), half, (rows, columns), extent)

    def write(self, host: Array, out: Matrix) -> None:
        staged = np.zeros(out.extent, self.dtype)
        staged[: out.shape[0], : out.shape[1]] = host
        self.copy_in(staged, out.base)
        with self.working():
            self._refresh(out)

    def download(self, matrix: Matrix) -> Array:
        rows = matrix.base[matrix.first : matrix.first + matrix.shape[0]]
        return np.ascontiguousarray(rows.get(self.stream)[:, : matrix.shape[1]])

    def feed(self, rows: Rows, batch: int, reused: bool) -> Feed:
        return CudaFeed(self, rows, batch, reused)

    def clock(self) -> Clock:
        return CudaClock(self.cupy.cuda, self.stream)

    def describe(self) -> dict[str, Any]:
        launched = {"launched": "graph" if self.launcher.graphs else "plain"}
        if self.launcher.wants_graphs and self.card.graph_fault:
            launched["graph_fault"] = self.card.graph_fault
        return self.card.describe() | launched

    @contextmanager
    def working(self) -> Iterator[None]:
        with _BUSY, self.stream:
            yield

    def record(self, step: Action) -> Action:
        return Recording(self.launcher, step)

    def stop_recording(self, fault: str) -> bool:
        if in_use := self.launcher.graphs:
            self.card.give_up_graphs(fault)
        return in_use

    def lane(self, number: int) -> AbstractContextManager[None]:
        return self.launcher.lane(number)

    def join(self) -> None:
        self.launcher.join()

    def start_sum(self, matrix: Matrix) -> Action:
        if self.sums:
            self.launcher.issue(self.sums.in_place(matrix, self.launcher.current.stream))
        return lambda: None  # The stream keeps the order, so there is nothing to wait for.

    def launch(self, name: str, blocks: int, threads: int, *args: Any) -> None:
        kernel = self.card.kernel(self.dtype.name, name)
        arguments = tuple(map(_argument, args))
        self.launcher.issue_kernel(partial(kernel, (blocks,), (threads,), arguments))

    def each(self, name: str, out: Matrix, *args: Any) -> None:
        """Run a kernel over every element of `out`."""
        blocks = min(MAX_BLOCKS, out.shape[0] * out.stride // BLOCK + 1)
        self.launch(name, blocks, BLOCK, *out.shape, out, np.uint64(out.half_pointer), *args)

    def _refresh(self, matrix: Matrix) -> None:
        if matrix.half is not None:
            self.each("refresh", matrix)

    def _multiply(self, a: Matrix, b: Matrix, out: Matrix, alpha: float, beta: float) -> None:
        """Call cuBLAS unless an operand is empty, as a rank's part of a short batch may be."""
        if 0 not in (*a.shape, *b.shape):
            self.launcher.issue(self.launcher.current.gemm(a, b, out, alpha, beta, self.precision))
        elif not beta:
            self.each("clear", out)

    def using_library(self) -> AbstractContextManager[None]:
        return self.working()

    def library_product(self, a: Matrix, b: Matrix, out: Matrix) -> None:
        self._multiply(a.unpadded, b.unpadded, out.unpadded, 1, 0)

    def product(self, a: Matrix, b: Matrix, out: Matrix, alpha: float, beta: float) -> None:
        self._multiply(a, b, out, alpha, beta)
        # With `beta`, `out` holds weights, whose bfloat16 copy must follow. Without it, `out` is a
        # gradient, which no product reads.
        if beta:
            self._refresh(out)

    def layer(
        self, a: Matrix, w: Matrix, bias: Matrix, out: Matrix, logistic: bool, sign: int = 1
    ) -> None:
        self._multiply(a, w, out, 1, 0)
        self.each("activate", out, bias, logistic, sign)

    def back(self, d: Matrix, w: Matrix, a: Matrix, out: Matrix, logistic: bool) -> None:
        self._multiply(d, w, out, 1, 0)
        if logistic:
            self.each("slope", out, a)
        else:
            self._refresh(out)

    def residual(self, x: Matrix, y: Matrix, out: Matrix, slope: bool) -> None:
        self.each("residual", out, x, y, slope, self.errors)

    def take_error(self) -> float:
        error = float(self.errors.get(self.stream).sum())
        self.copy_in(np.zeros(ERROR_SLOTS), self.errors)
        return error

    def sample(self, mean: Matrix, out: Matrix, logistic: bool, plan_row: Any, first: int) -> None:
        self.each("sample", out, mean, logistic, plan_row, int(first))

    def momentum(self, w: Matrix, g: Matrix, v: Matrix, decay: float, plan_row: Any) -> None:
        self.each("momentum", w, g, v, np.float64(decay), plan_row)

    def adam(
        self, w: Matrix, g: Matrix, m: Matrix, v: Matrix,
        decay: float, beta2: float, epsilon: float, plan_row: Any,
    ) -> None:  # fmt: skip
        self.each("adam", w, g, m, v, *np.array([decay, beta2, epsilon], "f8"), plan_row)
