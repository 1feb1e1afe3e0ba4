"""The GPU back end: CuPy's memory and streams, cuBLAS, and the kernels in `kernels.cu`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...errors import UnavailableError, require_memory
from ...rows import Array, Rows
from .. import plan
from ..interface import Backend, Clock, Feed
from ..team import Action, Team
from . import cublas
from .feed import CudaFeed
from .matrix import ALIGN, Matrix, padded

LANES = 4  # streams for the weight update
BLOCK, MAX_BLOCKS = 256, 2048
ERROR_SLOTS = 64  # partial sums, so that blocks seldom wait for each other
_BUSY = RLock()  # back ends share streams and handles


def kernel_source(dtype: DTypeLike) -> str:
    names = {name: getattr(plan, name) for name in ("START", "RATE", "MOMENTUM", "KEY")}
    names |= {"ALIGN": ALIGN, "ERROR_SLOTS": ERROR_SLOTS}
    names["real"] = "double" if np.dtype(dtype) == np.float64 else "float"
    defines = "".join(f"#define {name} {value}\n" for name, value in names.items())
    return defines + Path(__file__).with_name("kernels.cu").read_text()


def _cupy() -> Any:
    try:
        import cupy
    except ImportError:
        raise UnavailableError(
            "The GPU needs an NVIDIA card and CuPy, which is not installed: add the cuda12 or "
            "cuda13 extra."
        ) from None
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise UnavailableError(f"No NVIDIA GPU can be used here ({error}).") from None
    return cupy


@cache
def _handles(device: int) -> list[cublas.Handle]:
    """The main stream's, then each lane's."""
    cupy = _cupy()
    return [
        cublas.Handle(cupy.cuda.Stream(non_blocking=True), cupy.empty(cublas.WORKSPACE_BYTES, "u1"))
        for _ in range(1 + LANES)
    ]


@cache
def _kernel(device: int, dtype: str, name: str) -> Any:
    return _cupy().RawKernel(kernel_source(dtype), name)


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
        self.graphs = graphs
        self.cupy = _cupy()
        self.cuda = self.cupy.cuda
        self.device = self._own_card() if team.size > 1 else self.cuda.runtime.getDevice()
        self.main, *self.lanes = _handles(self.device)
        self.current = self.main
        self.events = [self.cuda.Event(disable_timing=True) for _ in range(1 + LANES)]
        self.forked: set[int] = set()
        self.errors = self.allocate((ERROR_SLOTS,), "f8")

    def _own_card(self) -> int:
        """Take this rank's card, and join the other ranks' through NCCL."""
        team = self.team
        runtime = self.cuda.runtime
        device = int(team.local_rank % runtime.getDeviceCount())
        runtime.setDevice(device)
        if len(set(team.gather((team.host, runtime.deviceGetPCIBusId(device))))) < team.size:
            raise UnavailableError("NCCL needs a GPU for each rank: start fewer ranks on a host.")
        from cupy.cuda import nccl

        if not nccl.available:
            raise UnavailableError("Several GPUs need NCCL: install nvidia-nccl-cu12 or -cu13.")
        identity = team.gather(nccl.get_unique_id() if team.rank == 0 else None)[0]
        self.communicator = nccl.NcclCommunicator(team.size, identity, team.rank)
        self.sum_as = nccl.NCCL_FLOAT64 if self.dtype == "f8" else nccl.NCCL_FLOAT32, nccl.NCCL_SUM
        return device

    def free_bytes(self) -> int:
        pooled = self.cupy.get_default_memory_pool().free_bytes()
        return int(self.cuda.runtime.memGetInfo()[0] + pooled)

    def require(self, what: str, numbers: int) -> None:
        size = self.dtype.itemsize + 2 * (self.precision == "bfloat16")
        require_memory(f"{what} on the GPU", numbers * size, self.free_bytes())

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike) -> Any:
        try:
            with self.main.stream:
                return self.cupy.zeros(shape, dtype)
        except MemoryError as error:
            raise UnavailableError(
                f"The GPU is out of memory ({error}): use a smaller batch or network."
            ) from None

    def copy_in(self, host: Array, array: Any) -> None:
        """Fill the first rows of a CuPy array, in turn with the main stream's work."""
        if len(host):
            array[: len(host)].set(np.ascontiguousarray(host, array.dtype), self.main.stream)

    def zeros(self, rows: int, columns: int) -> Matrix:
        rows, columns = int(rows), int(columns)  # NumPy integers would reach kernels as 64 bits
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
        return np.ascontiguousarray(rows.get(self.main.stream)[:, : matrix.shape[1]])

    def feed(self, rows: Rows, batch: int, reused: bool) -> Feed:
        return CudaFeed(self, rows, batch, reused)

    def clock(self) -> Clock:
        return CudaClock(self.cuda, self.main.stream)

    def describe(self) -> dict[str, Any]:
        runtime = self.cuda.runtime
        return {
            "gpu": runtime.getDeviceProperties(self.device)["name"].decode(),
            "cuda_driver": runtime.driverGetVersion(),
            "cuda_runtime": runtime.runtimeGetVersion(),
            "cublas": self.main.version(),
            "cupy": self.cupy.__version__,
        }

    @contextmanager
    def working(self) -> Iterator[None]:
        with _BUSY, self.main.stream:
            yield

    def record(self, step: Action) -> Action:
        if not self.graphs:
            return step
        graph = None
        stream = self.main.stream

        def replay() -> None:
            nonlocal graph
            if graph is not None:
                graph.launch(stream)
                return
            step()  # does the work this once, and warms cuBLAS up; capture does no work
            stream.begin_capture()
            try:
                step()
            finally:
                graph = stream.end_capture()

        return replay

    @contextmanager
    def lane(self, number: int) -> Iterator[None]:
        if self.graphs or self.team.size > 1:  # plain launches come too slowly to overlap
            number %= LANES
            if not self.forked:
                self.events[LANES].record(self.main.stream)
            if number not in self.forked:
                self.lanes[number].stream.wait_event(self.events[LANES])
                self.forked.add(number)
            self.current = self.lanes[number]
        try:
            with self.current.stream:
                yield
        finally:
            self.current = self.main

    def join(self) -> None:
        while self.forked:
            number = self.forked.pop()
            self.events[number].record(self.lanes[number].stream)
            self.main.stream.wait_event(self.events[number])

    def start_sum(self, matrix: Matrix) -> Action:
        if self.team.size > 1:
            at = matrix.pointer
            count = matrix.shape[0] * matrix.stride
            self.communicator.allReduce(at, at, count, *self.sum_as, self.current.stream.ptr)
        return lambda: None  # the stream keeps the order

    def launch(self, name: str, blocks: int, threads: int, *args: Any) -> None:
        kernel = _kernel(self.device, self.dtype.name, name)
        kernel((blocks,), (threads,), tuple(map(_argument, args)))

    def each(self, name: str, out: Matrix, *args: Any) -> None:
        """Run a kernel over every element of `out`."""
        blocks = min(MAX_BLOCKS, out.shape[0] * out.stride // BLOCK + 1)
        self.launch(name, blocks, BLOCK, *out.shape, out, np.uint64(out.half_pointer), *args)

    def _refresh(self, matrix: Matrix) -> None:
        if matrix.half is not None:
            self.each("refresh", matrix)

    def library_product(self, a: Matrix, b: Matrix, out: Matrix) -> None:
        self.current.gemm(a, b, out, 1, 0, self.precision)

    def product(self, a: Matrix, b: Matrix, out: Matrix, alpha: float, beta: float) -> None:
        self.current.gemm(a, b, out, alpha, beta, self.precision)
        if beta:  # an update of weights. Without `beta` it is a gradient, which no product reads.
            self._refresh(out)

    def layer(
        self, a: Matrix, w: Matrix, bias: Matrix, out: Matrix, logistic: bool, sign: int = 1
    ) -> None:
        self.library_product(a, w, out)
        self.each("activate", out, bias, logistic, sign)

    def back(self, d: Matrix, w: Matrix, a: Matrix, out: Matrix, logistic: bool) -> None:
        self.library_product(d, w, out)
        if logistic:
            self.each("slope", out, a)
        else:
            self._refresh(out)

    def residual(self, x: Matrix, y: Matrix, out: Matrix, slope: bool) -> None:
        self.each("residual", out, x, y, slope, self.errors)

    def take_error(self) -> float:
        error = float(self.errors.get(self.main.stream).sum())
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
