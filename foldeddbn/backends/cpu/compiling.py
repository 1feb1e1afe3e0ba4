"""Tells Numba how to compile this folder's loops, and gives them pointers and C functions."""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import njit, types
from numba.extending import intrinsic

from ...rows import Array
from . import features
from .caching import Cache

OPTIONS: Any = {"error_model": "numpy", "fastmath": {"contract"}}
Pointer = Any  # It points to numbers. Indexing it checks nothing and counts no references.

serial: Any = njit(**OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True})
inlined: Any = njit(inline="always", **OPTIONS)


def cached(allocates: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function that Python may call, and keep it on disk if a folder can be written.

    Unless it `allocates`, it counts no references to arrays, so a recorded call stays valid.
    """
    options = OPTIONS | {"nogil": True, "no_cfunc_wrapper": True, "_nrt": allocates}

    def decorate(function: Callable[..., Any]) -> Any:
        compiled = njit(**options)(function)
        with suppress(RuntimeError):  # No folder can be written.
            compiled._cache = Cache(function)
        return compiled

    return decorate


def external(name: str, function: Any, *arguments: Any) -> Any:
    """Let compiled code call a C function, or the one at an address. Its result is ignored.

    The code knows it by name, so it can be cached although the address changes.
    """
    add_symbol(f"foldeddbn_{name}", ctypes.cast(function, ctypes.c_void_p).value)
    return types.ExternalFunction(f"foldeddbn_{name}", types.void(*arguments))


def aligned_zeros(rows: int, columns: int, dtype: np.dtype[Any]) -> Array:
    """Return a matrix of zeros that starts on a cache line."""
    spare = np.zeros(rows * columns + 16, dtype)
    skip = -spare.ctypes.data % 64 // dtype.itemsize
    return spare[skip : skip + rows * columns].reshape(rows, columns)


@serial
def pieces(count: int, most: int) -> int:
    """Return `count / most`, rounded up, in whole-number arithmetic."""
    return (count + most - 1) // most


def primitive(typed: Callable[..., Any]) -> Any:
    """`typed` takes the arguments' types, and returns a signature and what emits the code."""
    return intrinsic(typed)


@primitive
def start_of(_: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), emit


@primitive
def at(_: Any, pointer: Any, offset: Any) -> Any:
    """Return `pointer + offset`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.gep(args[0], [args[1]])

    return pointer(pointer, types.intp), emit


@primitive
def address_of(_: Any, pointer: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(args[0], context.get_value_type(types.int64))

    return types.int64(pointer), emit


@primitive
def as_bits(_: Any, pointer: Any) -> Any:
    """Return the same address, as a pointer to whole numbers of the same size."""
    bits = types.CPointer(getattr(types, f"int{pointer.dtype.bitwidth}"))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(bits))

    return bits(pointer), emit


@primitive
def lanes_of(_: Any, pointer: Any) -> Any:
    """Return how many of the numbers at `pointer` fill a vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_constant(types.intp, 8 * features.VECTOR_BYTES // pointer.dtype.bitwidth)

    return types.intp(pointer), emit


@primitive
def like(_: Any, pointer: Any, number: Any) -> Any:
    """Return `number` in the precision of those at `pointer`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return args[1]

    return pointer.dtype(pointer, pointer.dtype), emit
