"""Emits the fused product's vector code, in LLVM's generic vectors for every width and precision.

A "word" is one number of a packed operand. Where `bf16` is True and not None, a word holds two
bfloat16 numbers from different depths, and one instruction adds both of their products to a sum.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .compiling import primitive
from .features import VECTOR_BYTES

# A tile is ROWS (BLIS's MR) by VECTORS vectors (its NR). Its sums stay in registers: 12 of AVX2's
# 16, or 24 of AVX-512's 32.
ROWS = 6
VECTORS = 4 if VECTOR_BYTES == 64 else 2

LINE = 64  # A cache line has this many bytes.
STRIP_ROW = 272  # A strip's rows are this many words apart. A power of two would alias in cache.
BAND = 8 * ROWS  # This many rows of a transposed `a` are packed at once, to use whole cache lines.
ROUND = 8 // VECTORS  # This many depths, or 48 multiply-adds, lie between two prefetches.

INT, SIZE = ir.IntType(32), ir.IntType(64)


class _Bfloat16(ir.HalfType):
    """LLVM has this type, and llvmlite does not."""

    def __new__(cls) -> Any:
        return object.__new__(cls)

    def __str__(self) -> str:
        return "bfloat"


def _splat(builder: Any, number: Any, lanes: int) -> Any:
    empty = ir.VectorType(number.type, lanes)(None)
    first = builder.insert_element(empty, number, INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(INT, lanes)(None))


class Tile(NamedTuple):
    """These are the arguments of `multiply_tile`, as LLVM's values."""

    sums: Any
    sums_stride: Any
    fresh: Any
    rows: Any
    columns: Any
    a: Any
    a_stride: Any
    a_step: Any
    panel: Any
    depth: Any
    listed: Any
    listed_count: Any
    reads: Any
    read_count: Any
    writes: Any
    write_count: Any
    bf16: Any


class Emitter:
    """An emitter writes operations on whole vectors of the type that `pointer` points to."""

    def __init__(self, context: Any, builder: Any, pointer: Any, bf16: Any) -> None:
        self.ir = builder
        self.paired = bf16 != types.none
        self.bytes = pointer.dtype.bitwidth // 8
        self.lanes = VECTOR_BYTES // self.bytes
        self.type = ir.VectorType(context.get_value_type(pointer.dtype), self.lanes)
        self.name = f"v{self.lanes}f{pointer.dtype.bitwidth}"
        self.zero = self.type(None)
        self.integers = ir.VectorType(INT, self.lanes)

    def call(self, name: str, result: Any, *args: Any) -> Any:
        kind = ir.FunctionType(result, [arg.type for arg in args])
        return self.ir.call(cgutils.get_or_insert_function(self.ir.module, kind, name), args)

    def address(self, pointer: Any, offset: Any) -> Any:
        offset = SIZE(offset) if isinstance(offset, int) else offset
        return self.ir.bitcast(self.ir.gep(pointer, [offset]), self.type.as_pointer())

    def load(self, pointer: Any, offset: Any) -> Any:
        return self.ir.load(self.address(pointer, offset), align=self.bytes)

    def store(self, vector: Any, pointer: Any, offset: Any) -> None:
        self.ir.store(vector, self.address(pointer, offset), align=self.bytes)

    def splat(self, number: Any) -> Any:
        return _splat(self.ir, number, self.lanes)

    def load_first(self, count: Any, pointer: Any, offset: Any) -> Any:
        """Load `count` numbers. The other lanes are zero, and their memory is not touched."""
        if count is None:
            return self.load(pointer, offset)
        whole = ir.IntType(8 * self.bytes)
        lanes = ir.VectorType(whole, self.lanes)(list(range(self.lanes)))
        mask = self.ir.icmp_signed("<", lanes, self.splat(self.ir.trunc(count, whole)))
        arguments = (self.address(pointer, offset), INT(self.bytes), mask, self.zero)
        return self.call(f"llvm.masked.load.{self.name}.p0", self.type, *arguments)

    def whole_or_not(self, count: Any, partner: Any, partners: Any) -> Iterator[tuple[Any, ...]]:
        """Emit a branch for whole vectors and a masked one, and yield the arguments of `words`."""
        least = self.call("llvm.smin.i64", SIZE, count, partners) if self.paired else count
        with self.ir.if_else(self.ir.icmp_signed(">=", least, SIZE(self.lanes))) as (whole, edge):
            with whole:
                yield None, partner, None
            with edge:
                yield count, partner, partners

    def transposed(self, square: list[Any]) -> list[Any]:
        """Transpose a square. Each round swaps one bit of the row with that bit of the column."""
        lanes = self.lanes
        for bit in (1 << i for i in range(lanes.bit_length() - 1)):
            upper = self.integers([lanes + j - bit if j & bit else j for j in range(lanes)])
            lower = self.integers([lanes + j if j & bit else j + bit for j in range(lanes)])
            square = [
                self.ir.shuffle_vector(
                    square[i & ~bit], square[i | bit], lower if i & bit else upper
                )
                for i in range(lanes)
            ]
        return square

    def words(self, pointer: Any, offset: Any, count: Any, partner: Any, partners: Any) -> Any:
        """Load `count` words. In bfloat16 a word joins a number and the one `partner` after it."""
        low = self.load_first(count, pointer, offset)
        if not self.paired:
            return low
        high = self.load_first(partners, pointer, self.ir.add(offset, partner))
        half = self.splat(INT(0x8000))
        low, high = (self.ir.add(self.ir.bitcast(x, self.integers), half) for x in (low, high))
        low = self.ir.lshr(low, self.splat(INT(16)))
        high = self.ir.and_(high, self.splat(INT(-0x10000)))
        return self.ir.bitcast(self.ir.or_(low, high), self.type)

    def multiply_add(self, x: Any, y: Any, total: Any) -> Any:
        if not self.paired:
            return self.call(f"llvm.fmuladd.{self.name}", self.type, x, y, total)
        x, y = (self.ir.bitcast(z, ir.VectorType(_Bfloat16(), 2 * self.lanes)) for z in (x, y))
        return self.call("llvm.x86.avx512bf16.dpbf16ps.512", self.type, total, x, y)

    def prefetch(self, queue: Any, entry: Any, writing: int) -> None:
        pointer = self.ir.inttoptr(self.ir.load(self.ir.gep(queue, [entry])), cgutils.voidptr_t)
        to_l2 = (INT(writing), INT(2), INT(1))  # with middling locality, as data
        self.call("llvm.prefetch.p0", ir.VoidType(), pointer, *to_l2)

    def keep_in_order(self) -> None:
        """Emit an empty instruction that no load may pass. Early loads would spill the sums."""
        self.ir.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)

    def tile(self, height: int, width: int, t: Tile, sparse: bool = False) -> None:
        """Emit the micro-kernel for `height` rows by `width` vectors. `sparse` uses the list."""
        build = self.ir
        cells = [(r, v) for r in range(height) for v in range(width)]
        places = {
            (r, v): build.add(build.mul(SIZE(r), t.sums_stride), SIZE(v * self.lanes))
            for r, v in cells
        }
        totals = {cell: cgutils.alloca_once_value(build, self.zero) for cell in cells}
        with build.if_then(build.not_(t.fresh)):
            for cell in cells:
                build.store(self.load(t.sums, places[cell]), totals[cell])
        a_rows = [build.gep(t.a, [build.mul(SIZE(r), t.a_stride)]) for r in range(height)]

        depth = t.listed_count if sparse else t.depth

        def add_terms(step: Any) -> None:
            k = build.load(build.gep(t.listed, [step])) if sparse else step
            line = build.gep(t.panel, [build.mul(k, SIZE(VECTORS * self.lanes))])
            right = [self.load(line, v * self.lanes) for v in range(width)]
            along = build.mul(k, t.a_step)
            for r, a_row in enumerate(a_rows):
                left = self.splat(build.load(build.gep(a_row, [along])))
                for v in range(width):
                    total = totals[r, v]
                    build.store(self.multiply_add(left, right[v], build.load(total)), total)
                if sparse and r % 2:
                    self.keep_in_order()

        rounds = build.udiv(depth, SIZE(ROUND))
        # The paces are in fixed point, so that the prefetches are spread evenly over the rounds.
        paces = [
            build.udiv(build.shl(n, SIZE(16)), build.or_(rounds, SIZE(1)))
            for n in (t.read_count, t.write_count)
        ]
        with cgutils.for_range(build, rounds) as loop:
            for writing, (queue, pace) in enumerate(zip((t.reads, t.writes), paces, strict=True)):
                self.prefetch(queue, build.lshr(build.mul(loop.index, pace), SIZE(16)), writing)
            for i in range(ROUND):
                add_terms(build.add(build.mul(loop.index, SIZE(ROUND)), SIZE(i)))
        done = build.mul(rounds, SIZE(ROUND))
        with cgutils.for_range(build, build.and_(depth, SIZE(ROUND - 1))) as loop:
            add_terms(build.add(done, loop.index))
        for cell in cells:
            self.store(build.load(totals[cell]), t.sums, places[cell])

    def full_tile(self, t: Tile) -> None:
        """Emit a full tile once for each layout of `a`, because constant strides save registers."""
        by_rows = self.ir.icmp_signed("==", t.a_step, SIZE(1))
        shortened = self.ir.icmp_signed("<", t.listed_count, t.depth)
        with self.ir.if_else(by_rows) as layouts:
            for layout, (stride, step) in zip(layouts, ((STRIP_ROW, 1), (1, BAND)), strict=True):
                fixed = t._replace(a_stride=SIZE(stride), a_step=SIZE(step))
                with layout, self.ir.if_else(shortened) as (sparse, dense):
                    with sparse:
                        self.tile(ROWS, VECTORS, fixed, sparse=True)
                    with dense:
                        self.tile(ROWS, VECTORS, fixed)


@primitive
def multiply_tile(
    _: Any, sums: Any, sums_stride: Any, fresh: Any, rows: Any, columns: Any,
    a: Any, a_stride: Any, a_step: Any, panel: Any, depth: Any, listed: Any, listed_count: Any,
    reads: Any, read_count: Any, writes: Any, write_count: Any, bf16: Any,
) -> Any:  # fmt: skip
    """Add `a @ panel` to `sums`, or to zero if `fresh`, in whole vectors and pairs of rows.

    a[r, k] is at `r * a_stride + k * a_step`, as `pack_band` left it, and panel[k] is VECTORS
    vectors. Meanwhile it prefetches the first addresses in `reads` and `writes`: all at once, they
    would stall it. If fewer depths are `listed` than there are, a full tile takes only those.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emitter = Emitter(context, builder, sums, bf16)
        t = Tile(*args)
        pairs = builder.udiv(builder.add(t.rows, SIZE(1)), SIZE(2))
        vectors = builder.udiv(builder.add(t.columns, SIZE(emitter.lanes - 1)), SIZE(emitter.lanes))
        end = builder.append_basic_block()
        switch = builder.switch(builder.add(builder.mul(pairs, SIZE(VECTORS)), vectors), end)
        for height in range(2, ROWS + 1, 2):
            for width in range(1, VECTORS + 1):
                builder.position_at_end(builder.append_basic_block())
                switch.add_case(SIZE(height // 2 * VECTORS + width), builder.block)
                if (height, width) != (ROWS, VECTORS):
                    emitter.tile(height, width, t)
                else:
                    emitter.full_tile(t)
                builder.branch(end)
        builder.position_at_end(end)

    n = types.intp
    return types.void(
        sums, n, types.boolean, n, n, a, n, n, panel, n, listed, n, reads, n, writes, n, bf16
    ), emit


@primitive
def copy_words(
    _: Any, to: Any, source: Any, count: Any, partner: Any, partners: Any, bf16: Any
) -> Any:
    """Copy one vector of words, which `Emitter.words` describes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emitter = Emitter(context, builder, to, bf16)
        target, origin, *extent, _ = args
        for counts in emitter.whole_or_not(*extent):
            emitter.store(emitter.words(origin, SIZE(0), *counts), target, 0)

    n = types.intp
    return types.void(to, source, n, n, n, bf16), emit


@primitive
def transpose_words(
    _: Any, to: Any, source: Any, stride: Any, rows: Any,
    count: Any, partner: Any, partners: Any, bf16: Any,
) -> Any:  # fmt: skip
    """Transpose a square of words, from `rows` rows of `source` to as many columns of a panel."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emitter = Emitter(context, builder, to, bf16)
        target, origin, row_stride, row_count, *extent, _ = args
        last = builder.sub(row_count, SIZE(1))  # It is read again in place of rows past the end.
        clamped = [emitter.call("llvm.smin.i64", SIZE, SIZE(r), last) for r in range(emitter.lanes)]
        offsets = [builder.mul(row, row_stride) for row in clamped]
        for counts in emitter.whole_or_not(*extent):
            square = [emitter.words(origin, offset, *counts) for offset in offsets]
            for k, vector in enumerate(emitter.transposed(square)):
                emitter.store(vector, target, k * VECTORS * emitter.lanes)

    n = types.intp
    return types.void(to, source, n, n, n, n, n, bf16), emit


@primitive
def list_lines(_: Any, queue: Any, address: Any) -> Any:
    """Write `address`, and those of the next seven cache lines, to `queue`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        eight = ir.VectorType(SIZE, 8)
        addresses = builder.add(_splat(builder, args[1], 8), eight([i * LINE for i in range(8)]))
        builder.store(addresses, builder.bitcast(args[0], eight.as_pointer()), align=8)

    return types.void(queue, types.int64), emit


@primitive
def spin(_: Any, numbers: Any, rounds: Any, bf16: Any) -> Any:
    """Repeat a tile's multiply-adds `rounds` times, without touching memory in between."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emitter = Emitter(context, builder, numbers, bf16)
        places = [i * emitter.lanes for i in range(ROWS * VECTORS + 1)]
        x, *starts = (emitter.load(args[0], place) for place in places)
        totals = [cgutils.alloca_once_value(builder, start) for start in starts]
        with cgutils.for_range(builder, args[1]):
            for total in totals:
                builder.store(emitter.multiply_add(x, x, builder.load(total)), total)
        for total, place in zip(totals, places[1:], strict=True):
            emitter.store(builder.load(total), args[0], place)

    return types.void(numbers, types.intp, bf16), emit
