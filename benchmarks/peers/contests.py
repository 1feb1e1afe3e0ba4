"""Checks this engine and each peer against the float64 reference, then times them in turn."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldeddbn.backends import Backend, open_backend
from foldeddbn.core.network import operations
from foldeddbn.core.rbm import LOGISTIC_RATE, RBM, Pretraining
from foldeddbn.core.trainer import Run, Trainer
from foldeddbn.data import paper
from foldeddbn.errors import UnavailableError
from foldeddbn.measure import Measurement, checks, reference, step_checks
from foldeddbn.measure.options import Options
from foldeddbn.measure.sampling import Ceiling, Watch, settle
from foldeddbn.measure.workloads import Workload
from foldeddbn.rows import Array

from .peer import LIBRARIES, Learner, Peer, open_peer, peer_version

CPU_ROWS = {"mnist": 5000, "olivetti": 2000}  # a GPU takes the whole epoch


@dataclass
class Turn:
    run: Callable[[], object]  # returns when the work is done
    prepare: Callable[[], object]  # wakes its threads with one step, and resets its weights

    def sample(self) -> float:
        settle()
        self.prepare()
        return seconds(self.run)


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def take_turns(
    backend: Backend, builders: dict[str, Callable[[], Turn]], flops: float, options: Options
) -> Measurement:
    """Building a turn, which is mostly compilation, is timed apart."""
    checks.check_backend(backend)
    result = Measurement({})
    ceiling = Ceiling(backend)
    turns = {}
    warm_up = {}
    skipped = {}
    for name, build in builders.items():
        try:
            began = time.perf_counter()
            turn = build()
            turn.run()
            warm_up[name] = time.perf_counter() - began
            turns[name] = turn
        except UnavailableError as error:
            skipped[name] = str(error)
        except Exception as error:  # a peer that fails, to compile for one, must not stop the rest
            result.failed[name] = f"{type(error).__name__}: {error}"[:300]
    watch = Watch(backend, options)
    counts = Counter[str]()
    for _ in range(options.least_samples):
        ceiling.take()
        for name, turn in turns.items():
            result.series.setdefault(name, []).append(watch.take(turn.sample, counts))
    result.facts = backend.describe()
    result.notes = (
        ceiling.notes()
        | counts
        | {
            "skipped": skipped,
            "flops": dict.fromkeys(turns, flops),
            "set_up": {n: max(0, warm_up[n] - float(np.median(result.series[n]))) for n in turns},
            "versions": {name: peer_version(name) for name in turns if name != "foldeddbn"},
        }
    )
    return result


def check_learner(
    peer: Peer, learner: Learner, start: Sequence[Array], x: Array, rate: float, change: list[Array]
) -> None:
    learner.reset(start)
    learner.run(peer.put(x), np.array([rate]), None)
    checks.require_update(start, learner.parameters(), change, peer.precision)


def check_rbm(peer: Peer, learner: Learner, start: Sequence[Array], x: Array) -> None:
    """Peers draw their own random numbers, so make each draw certain or without effect."""
    w, hidden, visible = (p.copy() for p in start)
    hidden[0::3], hidden[1::3], w[:, 2::3] = 40, -40, 0
    state = np.broadcast_to(hidden > 0, (len(x), len(hidden)))
    change = step_checks.rbm_update(x, w, hidden, visible, state)
    learner.reset([w, hidden, visible])
    learner.run(peer.put(x), np.array([LOGISTIC_RATE]), None)
    moved = learner.parameters()[::2]  # no hidden bias moves when its unit ignores the data
    checks.require_update([w, visible], moved, change[::2], peer.precision)


def _ours(trainer: Trainer) -> Turn:
    step_checks.check_step(trainer)
    rewind = step_checks.rewinder(trainer)

    def prepare() -> None:
        trainer.epoch(batches=1)
        rewind()

    return Turn(trainer.epoch, prepare)


def _theirs(
    peer: Peer,
    learner: Learner,
    start: Sequence[Array],
    X: Array,
    rates: Array,
    order: Array | None,
) -> Turn:
    first = peer.put(X[: len(X) // len(rates)])

    def prepare() -> None:
        learner.run(first, rates[:1], None)
        learner.reset(start)

    prepare()
    return Turn(partial(learner.run, peer.put(X), rates, order), prepare)


def _contest(network: str, device: str, precision: str) -> tuple[Backend, Workload]:
    backend = open_backend(device, precision)
    work = Workload.of_paper(network)
    return backend, replace(work, X=work.X[: CPU_ROWS[network] if device == "cpu" else None])


def epoch(network: str, device: str, precision: str, options: Options) -> Measurement:
    backend, work = _contest(network, device, precision)
    net, rows = work.start(backend)
    recipe = paper.recipe(work.batch_size, "exact")
    start = net.weights + net.biases
    x = rows.take(slice(work.batch_size)).scaled()
    rates = recipe.rates(0, len(rows) // work.batch_size)
    change = [rates[0] * g for g in reference.descent(net.weights, net.biases, x)]

    def build(name: str) -> Turn:
        peer = open_peer(name, device, precision)
        learner = peer.tuner(start, recipe)
        check_learner(peer, learner, start, x, rates[0], change)
        return _theirs(peer, learner, start, work.X, rates, None)

    builders = {"foldeddbn": lambda: _ours(work.tuner(backend, "exact"))}
    builders |= {name: partial(build, name) for name in LIBRARIES}
    flops = len(rows) * operations(work.sizes, "exact")["overall"]
    result = take_turns(backend, builders, flops, options)
    result.notes |= {"rows": len(rows), "data": work.data}
    return result


def rbm(device: str, precision: str, options: Options) -> Measurement:
    backend, work = _contest("mnist", device, precision)
    net, rows = work.start(backend)
    settings = Pretraining(slow_epochs=100)
    start = [net.weights[0], net.biases[0], net.biases[-1]]
    batch = settings.batch_size
    order = np.random.default_rng(0).permutation(len(rows)).reshape(-1, batch)
    rates = np.full(len(order), LOGISTIC_RATE)

    def build(name: str) -> Turn:
        peer = open_peer(name, device, precision)
        learner = peer.rbm(start, batch, 0.5, linear=False)
        check_rbm(peer, learner, start, rows.take(slice(batch)).scaled())
        return _theirs(peer, learner, start, work.X, rates, order)

    def scikit_learn() -> Turn:
        """It uses persistent chains, so only its time is comparable."""
        try:
            from sklearn.neural_network import BernoulliRBM
        except ImportError as error:
            raise UnavailableError(str(error)) from None
        if device != "cpu":
            raise UnavailableError("scikit-learn has no GPU.")
        model = BernoulliRBM(work.sizes[1], batch_size=batch, n_iter=1, random_state=0)
        X = rows.scaled().astype(precision)
        return Turn(partial(model.fit, X), partial(model.fit, X[:batch]))

    builders = {"foldeddbn": lambda: _ours(RBM(backend, Run(net), rows, settings, 0))}
    builders |= {name: partial(build, name) for name in LIBRARIES} | {"sklearn": scikit_learn}
    result = take_turns(backend, builders, len(rows) * 10 * start[0].size, options)
    result.notes |= {"rows": len(rows), "data": work.data}
    return result


def gemm(n: int, device: str, precision: str, options: Options) -> Measurement:
    backend = open_backend(device, precision)
    repeats = min(200, 2**38 // n**3 + 1)
    a, b = np.random.default_rng(0).standard_normal((2, n, n)).astype(precision)

    def ours() -> Turn:
        operands = [backend.upload(a), backend.upload(b), backend.zeros(n, n)]

        def run() -> None:
            for _ in range(repeats):
                backend.library_product(*operands)
            backend.take_error()

        run()
        checks.check_product(backend, a, b, operands[2])
        return Turn(run, run)

    def pytorch() -> Turn:
        peer = open_peer("torch", device, precision)
        import torch

        x, y, out = peer.put(a), peer.put(b), peer.put(a)

        def run() -> None:
            for _ in range(repeats):
                torch.matmul(x, y, out=out)
            out[0, 0].item()

        run()
        checks.check_product(backend, a, b, backend.upload(out.cpu().numpy()))
        return Turn(run, run)

    return take_turns(backend, {"foldeddbn": ours, "torch": pytorch}, 2 * n**3 * repeats, options)
