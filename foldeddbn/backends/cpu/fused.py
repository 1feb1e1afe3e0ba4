"""The CPU's fused mode, in which our own product also applies the formula that follows it."""

from functools import cache

import numpy as np

from ...errors import UnavailableError
from ...rows import Array
from ..interface import Product
from ..plan import COLUMNS
from ..team import Action, Team
from . import features, fused_product
from .backend import CpuBackend
from .compiling import aligned_zeros
from .formulas import Numbers
from .layout import HEIGHT, STRETCH, WIDTH_BYTES, choose_layout
from .prefetching import QUEUE
from .recording import Recording
from .vectors import BAND, STRIP_ROW

NO_PLAN = np.zeros(COLUMNS)


@cache
def _scratch(dtype: np.dtype[np.floating], threads: int) -> tuple[Array, Array]:
    """Allocate the memory of every thread's `fused_product.Scratch`: numbers, and then lists."""
    numbers = (STRETCH + HEIGHT) * WIDTH_BYTES // dtype.itemsize + BAND * STRIP_ROW
    lists = aligned_zeros(3 * threads, 2 * QUEUE, np.dtype("i8"))
    return aligned_zeros(threads, numbers, dtype), lists


class FusedBackend(CpuBackend):
    launch = "fused"
    steps_ride_on_products = True

    def __init__(self, precision: str, team: Team, threads: int | None = None) -> None:
        if precision == "bfloat16" and not features.BFLOAT16:
            raise UnavailableError("This CPU has no bfloat16 products (AVX512-BF16): use float32.")
        super().__init__(precision, team, threads)
        self._bf16 = True if precision == "bfloat16" else None
        # Each thread counts the multiply-adds that it skips, on cache lines of its own.
        self._skipped = aligned_zeros(self.threads, 16, np.dtype("i8"))

    def skipped_operations(self) -> int:
        return 2 * sum(self._skipped[:, 0].tolist())

    def record(self, step: Action) -> Action:
        """Record a step, unless it sums over MPI ranks, which takes calls from Python."""
        return Recording(self.launcher, step) if self.team.size == 1 else step

    def _product(
        self, a: Array, b: Array, out: Array, kind: int, numbers: Numbers, x: Array,
        y: Array | None = None, plan_row: Array = NO_PLAN,
    ) -> None:  # fmt: skip
        flip_a, flip_b = not a.flags.c_contiguous, not b.flags.c_contiguous
        paired = self._bf16 is not None
        m, n = out.shape
        layout = choose_layout(m, n, len(b), flip_a, flip_b, out.itemsize, paired, self.threads)
        operands = (a.T if flip_a else a, b.T if flip_b else b)
        targets = (out, x, x if y is None else y)
        workspace = (*_scratch(self.dtype, self.threads), self._counters, self._skipped)
        self.launcher.launch(
            fused_product.product, operands, targets, kind, numbers, plan_row, layout, workspace,
            self._bf16,
        )  # fmt: skip

    def _step(
        self, kind: int, numbers: Numbers, plan_row: Array,
        w: Array, g: Array | Product, m: Array, v: Array,
    ) -> None:  # fmt: skip
        if isinstance(g, Product):
            self._product(g.a, g.b, w, kind, numbers._replace(factor=g.factor), m, v, plan_row)
        else:
            super()._step(kind, numbers, plan_row, w, g, m, v)
