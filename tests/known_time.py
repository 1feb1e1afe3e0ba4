"""This clock moves only with arithmetic, at rates that the tests know.

Each product advances it by its operations over the rate of whatever ran it, so every time, rate,
share and ratio that the suite reports has one right value.
"""

from itertools import chain, repeat
from types import SimpleNamespace

import numpy as np

# These are in GFLOPS for float64. Each is twice as high in float32.
PLAIN, LIBRARY, FUSED, PEAK = 2, 4, 6, 8
YARDSTICK = 1
PEERS = {"numpy": 3, "torch": 18, "jax": 4}  # The fastest beats the fused mode.
INTERPRETER, TRAINING = 100 * 2**20, 164 * 2**20  # These are in bytes.


class Clock:
    now = 0.0

    def perf_counter(self):
        return self.now

    def spend(self, operations, gflops, itemsize=8):
        self.now += operations / (gflops * 1e9 * 8 / itemsize)


def _counting(clock, product, gflops):
    def counted(backend, a, b, out, *rest):
        if len(out) > 1:  # The paper's counts leave out a bias's column sums.
            clock.spend(2 * out.size * len(b), gflops, out.itemsize)
        product(backend, a, b, out, *rest)

    return counted


def install(patch=setattr):
    from foldeddbn.backends.cpu import backend, features, fused, peak, plain, vectors
    from foldeddbn.host import load
    from foldeddbn.measure import checks, epochs, memory, products, sampling

    clock = Clock()
    for module in (backend, peak, checks):
        patch(module, "time", clock)
    for kind, name, gflops in (
        (plain.PlainBackend, "_product", PLAIN),
        (fused.FusedBackend, "_product", FUSED),
        (backend.CpuBackend, "library_product", LIBRARY),
    ):
        patch(kind, name, _counting(clock, getattr(kind, name), gflops))

    def multiply_adds(_, numbers, rounds, bfloat16):
        sums = vectors.ROWS * vectors.VECTORS * features.VECTOR_BYTES // numbers.itemsize
        clock.spend(2 * sums * rounds * len(numbers), PEAK, numbers.itemsize)

    def matmul(a, b, out):
        clock.spend(2 * out.size * len(b), YARDSTICK)

    patch(fused.FusedBackend, "skipped_operations", lambda _: 0)  # The clock counts every term.
    patch(peak, "multiply_adds", multiply_adds)
    patch(fused.FusedBackend, "record", lambda _, step: step)  # A replay would bypass the count.
    patch(epochs, "np", SimpleNamespace(**vars(np) | {"matmul": matmul}))
    patch(memory, "own_bytes", chain([INTERPRETER], repeat(TRAINING)).__next__)
    patch(load.Load, "seconds", lambda _: 0.0)
    patch(sampling, "CEILING_SIZE", 128)
    for module in (sampling, products):
        patch(module, "settle", lambda: None)
    return clock


def install_peers(clock, patch=setattr):
    """Each peer is really NumPy, and takes the time that its rate in PEERS gives."""
    from benchmarks.peers import contests
    from foldeddbn.core.network import operations
    from foldeddbn.errors import UnavailableError

    open_peer = contests.open_peer

    def timed_peer(name, device, precision):
        if name not in PEERS:
            raise UnavailableError(f"{name} is not installed.")
        peer = open_peer("numpy", device, precision)
        tuner = peer.tuner

        def timed_tuner(start, recipe):
            learner = tuner(start, recipe)
            weights = [p for p in start if p.ndim == 2]
            work = operations([len(weights[0]), *(w.shape[1] for w in weights)], "exact")
            run = learner.run

            def timed_run(X, *rest):
                clock.spend(len(X) * work["overall"], PEERS[name], start[0].itemsize)
                run(X, *rest)

            learner.run = timed_run
            return learner

        peer.tuner = timed_tuner
        return peer

    patch(contests, "open_peer", timed_peer)
    patch(contests, "peer_version", lambda name: "1.0")
    patch(contests, "time", clock)
    patch(contests, "settle", lambda: None)
