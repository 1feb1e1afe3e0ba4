"""Lists the cache lines that the fused product will need next.

Prefetches that are issued all at once stall a core. So the lines go into two queues of addresses,
one for reading and one for writing, and the micro-kernel takes a few between its multiply-adds.
"""

from .compiling import Pointer, address_of, at, pieces, serial
from .packing import Operand, part
from .vectors import LINE, list_lines

QUEUE = 4096  # The tiles of one strip prefetch at most this many lines from each queue.


@serial
def enqueue(queue: Pointer, count: int, x: Operand, size: int, depth: int) -> int:
    """Add the lines of `size` by `depth` numbers of `x` to the `count` addresses in `queue`.

    Return the new count. Nothing is added if the queue has too little room.
    """
    runs, length = (size, depth) if x.along == 1 else (depth, size)
    first = address_of(x.start)
    stride = address_of(at(x.start, max(x.across, x.along))) - first
    extent = address_of(at(x.start, length - 1)) - first
    lines = (extent + 2 * LINE - 1) // LINE
    if runs <= 0 or length <= 0 or count + runs * lines > QUEUE:
        return count
    for run in range(runs):
        for line in range(0, lines, 8):
            list_lines(at(queue, count + run * lines + line), first + run * stride + line * LINE)
    return count + runs * lines


@serial
def enqueue_slice(
    queue: Pointer, count: int, x: Operand, size: int, depth: int, number: int, slices: int
) -> int:
    """Add one of `slices` slices of what `enqueue` would add. Contiguous runs stay whole."""
    runs = size if x.along == 1 else depth
    per_slice = pieces(runs, slices)
    first = number * per_slice
    taken = min(per_slice, runs - first)
    if x.along == 1:
        return enqueue(queue, count, part(x, first, 0), taken, depth)
    return enqueue(queue, count, part(x, 0, first), size, taken)
