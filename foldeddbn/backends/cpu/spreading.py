"""The one parallel loop, which every kernel borrows.

Numba optimises all that a `prange` calls three more times, which would take most of a first use.
So a kernel is serial, with its thread's number as its first argument. Called as the LEADER, it
hands its own address and arguments to `spread`, which calls it again on each thread.
"""

from typing import Any

from llvmlite import ir
from numba import prange, types
from numba.core import cgutils

from .compiling import Pointer, at, cached, primitive, serial

LEADER = -1
_WORD = ir.IntType(64)
_RESUME = ir.FunctionType(ir.VoidType(), [_WORD, _WORD])  # the arguments' address, and the thread


@primitive
def this_call(_: Any) -> Any:
    """The addresses of a function that repeats the call that we are in, and of its arguments."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kernel = builder.function
        saved = cgutils.alloca_once_value(builder, cgutils.pack_struct(builder, kernel.args))
        resume = ir.Function(builder.module, _RESUME, f"{kernel.name}.resume")
        resume.linkage = "internal"
        inner = ir.IRBuilder(resume.append_basic_block())
        stored = inner.load(inner.inttoptr(resume.args[0], saved.type))
        values = cgutils.unpack_tuple(inner, stored, len(kernel.args))
        own = context.call_conv.get_arguments(kernel)  # Numba puts two of its own before them
        values[len(values) - len(own)] = resume.args[1]
        inner.call(kernel, values)
        inner.ret_void()
        kernel.attributes.add("noinline")
        return cgutils.pack_array(builder, [builder.ptrtoint(x, _WORD) for x in (resume, saved)])

    return types.UniTuple(types.int64, 2)(), emit


@primitive
def _resume(_: Any, function: Any, arguments: Any, thread: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.call(builder.inttoptr(args[0], _RESUME.as_pointer()), args[1:])

    return types.void(types.int64, types.int64, types.int64), emit


@cached(parallel=True)
def spread(call: tuple[int, int], threads: int) -> None:
    function, arguments = call
    if threads == 1:  # which needs no pool, and so works in a forked process too
        _resume(function, arguments, 0)
        return
    for thread in prange(threads):
        _resume(function, arguments, thread)


@serial
def share(count: int, thread: int, threads: int) -> range:
    return range(count * thread // threads, count * (thread + 1) // threads)


@primitive
def _increment(_: Any, counter: Any) -> Any:
    """Atomic `counter[0]++`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", args[0], _WORD(1), "monotonic")

    return types.int64(counter), emit


@serial
def claim(counters: Pointer, blocks: int, thread: int, threads: int) -> int:
    """The next of `blocks` blocks, or -1. `counters` start at zero, one for each thread.

    A thread first takes its own share, far from the others: beside them, each core's prefetcher
    would take the other's cache lines. Then it helps those on slower cores.
    """
    for helped in range(thread, thread + threads):
        owner = helped % threads
        theirs = share(blocks, owner, threads)
        if counters[owner] < len(theirs):
            taken = _increment(at(counters, owner))
            if taken < len(theirs):
                return theirs.start + taken
    return -1
