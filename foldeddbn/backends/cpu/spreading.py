"""Runs a kernel on several threads, and runs recorded calls again.

A kernel is serial, and its first argument says which share of the work is its own. Python calls it
as the LEADER. It then puts its own address and arguments on the board with `post_this_call`, and
`spread` offers a share to each of the pool's threads:

    IDLE --the leader--> OFFERED --the worker--> TAKEN --the worker--> IDLE
      |                     +----the leader, which then does that share itself----> IDLE
      +--the worker, after a while--> ASLEEP --the leader, which wakes it--> OFFERED

So nobody waits for a thread that has no core, and whoever waits gives its own core away. OpenMP's
barriers do neither, and are many times slower when two programs share the cores.
"""

import ctypes
import sys
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from ...rows import Array
from .compiling import Pointer, address_of, at, cached, external, primitive, serial, start_of

LEADER = -1
IDLE, OFFERED, TAKEN, ASLEEP, DISMISSED = range(5)  # A worker's seat is in one of these states.
PATIENCE = 2000  # An idle worker gives its core away this often, for about 1 ms, and then sleeps.

# The board starts with the current call: its function, and then its arguments. A seat for each
# thread follows, on cache lines of its own: its state, and then the lock on which it sleeps.
CALL_WORDS, SEAT_WORDS = 128, 16
MOST_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
BOARD = np.zeros(CALL_WORDS + SEAT_WORDS * max(MOST_THREADS, 64), "i8")
SEATS = BOARD[CALL_WORDS:].reshape(-1, SEAT_WORDS)
binding.add_symbol("foldeddbn_board", BOARD.ctypes.data)

if sys.platform == "win32":
    _give_way = external("give_way", ctypes.windll.kernel32.SwitchToThread)
else:
    _give_way = external("give_way", ctypes.CDLL(None).sched_yield)
# These are Python's own locks, which need no GIL and exist on every platform.
_acquire = external("acquire", ctypes.pythonapi.PyThread_acquire_lock, types.intp, types.intc)
_release = external("release", ctypes.pythonapi.PyThread_release_lock, types.intp)

_WORD = ir.IntType(64)
# A posted function takes the address of the kernel's arguments, and the number of a share.
_RESUME = ir.FunctionType(ir.VoidType(), [_WORD, _WORD])


def _emit_board(builder: Any) -> Any:
    name = "foldeddbn_board"
    return builder.module.globals.get(name) or ir.GlobalVariable(builder.module, _WORD, name)


@primitive
def _board(_: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _emit_board(builder)

    return types.CPointer(types.int64)(), emit


@primitive
def post_this_call(_: Any) -> Any:
    """Put a function that repeats the running kernel on the board, and the kernel's arguments.

    This rests on Numba's calling convention, which is why pyproject.toml bounds its version.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kernel = builder.function
        kernel.attributes.add("noinline")
        own = context.call_conv.get_arguments(kernel)
        outputs = kernel.args[: -len(own)]  # Numba adds these for a result and an exception.
        arguments = cgutils.pack_struct(builder, own)
        assert context.get_abi_sizeof(arguments.type) <= 8 * (CALL_WORDS - 1)

        resume = ir.Function(builder.module, _RESUME, f"{kernel.name}.resume")
        resume.linkage = "internal"
        inner = ir.IRBuilder(resume.append_basic_block())
        address, share = resume.args
        stored = inner.load(inner.inttoptr(address, arguments.type.as_pointer()))
        _, *others = cgutils.unpack_tuple(inner, stored, len(own))
        unused = [inner.alloca(output.type.pointee) for output in outputs]
        inner.call(kernel, [*unused, share, *others])
        inner.ret_void()

        board = _emit_board(builder)
        builder.store(builder.ptrtoint(resume, _WORD), board)
        rest = builder.gep(board, [_WORD(1)])
        builder.store(arguments, builder.bitcast(rest, arguments.type.as_pointer()))

    return types.void(), emit


@primitive
def _call(_: Any, function: Any, arguments: Any, share: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.call(builder.inttoptr(args[0], _RESUME.as_pointer()), args[1:])

    return types.void(types.int64, types.int64, types.int64), emit


@primitive
def _read(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(args[0], "acquire", 8)

    return types.int64(word), emit


@primitive
def _exchange(_: Any, word: Any, new: Any) -> Any:
    """Write `new` atomically, and return what was there."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("xchg", *args, "acq_rel")

    return types.int64(word, types.int64), emit


@primitive
def _change(_: Any, word: Any, old: Any, new: Any) -> Any:
    """Write `new` atomically if `old` is there, and return whether it was."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_value(builder.cmpxchg(*args, "acq_rel", "acquire"), 1)

    return types.boolean(word, types.int64, types.int64), emit


@primitive
def _increment(_: Any, counter: Any) -> Any:
    """Add one to the counter atomically, and return its earlier value."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", args[0], _WORD(1), "monotonic")

    return types.int64(counter), emit


@serial
def _run(call: Pointer, share: int) -> None:
    _call(call[0], address_of(at(call, 1)), share)


@serial
def _seat(thread: int) -> Pointer:
    return at(_board(), CALL_WORDS + thread * SEAT_WORDS)


@serial
def _tell(seat: Pointer, state: int) -> None:
    if _exchange(seat, state) == ASLEEP:
        _release(seat[1])


@serial
def spread(threads: int) -> None:
    """Run that many shares of the call on the board, and return when all are done."""
    for thread in range(1, threads):
        _tell(_seat(thread), OFFERED)
    _run(_board(), 0)
    for thread in range(1, threads):
        if _change(_seat(thread), OFFERED, IDLE):
            _run(_board(), thread)
    for thread in range(1, threads):
        while _read(_seat(thread)) == TAKEN:
            _give_way()


@cached()
def serve(thread: int, dismiss: bool) -> None:
    """Work as that thread until dismissed. With `dismiss`, tell that thread to stop instead."""
    seat = _seat(thread)
    if dismiss:
        _tell(seat, DISMISSED)
        return
    waited = 0
    while True:
        state = _read(seat)
        if state == DISMISSED:
            return
        if state == OFFERED and _change(seat, OFFERED, TAKEN):
            _run(_board(), thread)
            _change(seat, TAKEN, IDLE)
            waited = 0
        elif waited < PATIENCE:
            waited += 1
            _give_way()
        elif _change(seat, IDLE, ASLEEP):
            _acquire(seat[1], 1)
            waited = 0


@cached()
def replay(calls: Array) -> None:
    """Run recorded calls in order. Each row is a copy of a call that was on the board."""
    for i in range(len(calls)):
        _run(at(start_of(calls), i * CALL_WORDS), LEADER)


@serial
def share(count: int, thread: int, threads: int) -> range:
    return range(count * thread // threads, count * (thread + 1) // threads)


@serial
def claim(counters: Pointer, blocks: int, thread: int, threads: int) -> int:
    """Take the next of `blocks` blocks, or return -1. Each thread's counter starts at zero.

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
