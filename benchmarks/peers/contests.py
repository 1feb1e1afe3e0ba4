"""A contest checks foldeddbn and each peer against a reference, and then times them in turn."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from asv_runner.statistics import compute_stats

from foldeddbn import Recipe, finetune
from foldeddbn.backends import Backend, open_backend
from foldeddbn.core.network import operations
from foldeddbn.core.rbm import LOGISTIC_RATE, RBM, Pretraining
from foldeddbn.core.trainer import Run, Trainer
from foldeddbn.data import paper
from foldeddbn.errors import UnavailableError
from foldeddbn.measure import CheckError, Measurement, checks, reference, step_checks
from foldeddbn.measure.options import Options
from foldeddbn.measure.sampling import Ceiling, Watch, settle
from foldeddbn.measure.workloads import Workload
from foldeddbn.rows import Array

from . import dropped
from .one_step import Stepper, UsersFile, check_steps, naming_the_line
from .peer import LIBRARIES, Learner, Peer, open_peer, peer_version

CPU_ROWS = {"mnist": 5000, "olivetti": 1500}  # A CPU times this many rows, and a GPU all of them.
OTHER_SHAPES = {  # Each entry gives the layer sizes, the batch size and the rows of noise.
    "wide": ((3072, 1536, 384, 64), 200, 1200),
    "narrow": ((200, 400, 120, 16), 64, 32_000),
    "small": ((64, 200, 80, 16), 32, 48_000),
}
RECIPE_ROWS = 3840
TIGHT = 0.03  # A contest ends once the closest times are known to this relative error.
MOST_ROUNDS = 25


@dataclass
class Turn:
    """A turn is the work that one implementation is timed on."""

    run: Callable[[], object]  # This returns only when the work is done.
    prepare: Callable[[], object]  # This wakes the threads with one step, and resets the weights.

    def sample(self) -> float:
        settle()
        self.prepare()
        return seconds(self.run)


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _still_running(series: dict[str, list[float]], options: Options) -> list[str]:
    """Name the implementations that take a turn in the next round.

    All of them take the usual rounds. foldeddbn and the peers within 10% of the fastest peer then
    go on until their times are known to within TIGHT, or MOST_ROUNDS is reached.
    """
    rounds = max(map(len, series.values()), default=0)
    if rounds < options.least_samples:
        return list(series)
    if options.quick or options.samples or options.late() or rounds >= MOST_ROUNDS:
        return []
    stats = {name: compute_stats(samples, 1) for name, samples in series.items()}
    fastest = min((stats[name][0] for name in stats if name != "foldeddbn"), default=0)
    close = [name for name in stats if name == "foldeddbn" or stats[name][0] < 1.1 * fastest]
    widths = [(s["ci_99_b"] - s["ci_99_a"]) / median for median, s in map(stats.__getitem__, close)]
    return close if max(widths, default=0) > 2 * TIGHT else []


def _skipped(backend: Backend) -> int:
    """Return the operations skipped so far, or 0 at a commit that does not count them."""
    return backend.skipped_operations() if hasattr(backend, "skipped_operations") else 0


def take_turns(
    backend: Backend, builders: dict[str, Callable[[], Turn]], flops: float, options: Options
) -> Measurement:
    """Build each implementation's turn, and then time the turns in rounds.

    Building is mostly compilation, so its time is noted separately.
    """
    checks.check_backend(backend)
    result = Measurement({})
    ceiling = Ceiling(backend)
    turns = {}
    warm_up = {}
    skipped = {}
    skipped_flops = {}
    for name, build in builders.items():
        try:
            began = time.perf_counter()
            turn = build()
            before = _skipped(backend)
            turn.run()
            skipped_flops[name] = _skipped(backend) - before
            warm_up[name] = time.perf_counter() - began
            turns[name] = turn
        except UnavailableError as error:
            skipped[name] = str(error)
        except CheckError as error:
            result.failed[name] = str(error)
        # A peer that fails, to compile for example, must not stop the others.
        except Exception as error:
            result.failed[name] = f"{type(error).__name__}: {error}"[:300]
    watch = Watch(backend, options)
    counts = Counter[str]()
    result.series = {name: [] for name in turns}
    ceiling.take()
    while names := _still_running(result.series, options):
        for name in names:
            result.series[name].append(watch.take(turns[name].sample, counts))
        if len(names) == len(turns):
            ceiling.take()
    result.facts = backend.describe()
    result.notes = {
        **ceiling.notes(),
        **counts,
        "skipped": skipped,
        "skipped_flops": skipped_flops,
        "flops": dict.fromkeys(turns, flops),
        "set_up": {n: max(0, warm_up[n] - float(np.median(result.series[n]))) for n in turns},
        "versions": {name: peer_version(name) for name in turns if name != "foldeddbn"},
    }
    return result


def check_learner(
    peer: Peer, learner: Learner, start: Sequence[Array], x: Array, rate: float, change: list[Array]
) -> None:
    learner.reset(start)
    learner.run(peer.put(x), np.array([rate]), None)
    checks.require_update(start, learner.parameters(), change, peer.precision)


def check_rbm(peer: Peer, learner: Learner, start: Sequence[Array], x: Array) -> None:
    """Check a peer's RBM step.

    Peers draw their own random numbers, so the weights make each draw certain or without effect.
    """
    w, hidden, visible = (p.copy() for p in start)
    hidden[0::3], hidden[1::3], w[:, 2::3] = 40, -40, 0
    state = np.broadcast_to(hidden > 0, (len(x), len(hidden)))
    change = step_checks.rbm_update(x, w, hidden, visible, state)
    learner.reset([w, hidden, visible])
    learner.run(peer.put(x), np.array([LOGISTIC_RATE]), None)
    # The hidden bias is left out, as it does not move when its unit ignores the data.
    moved = learner.parameters()[::2]
    checks.require_update([w, visible], moved, change[::2], peer.precision)


def _ours(trainer: Trainer) -> Turn:
    step_checks.check_step(trainer)
    rewind = step_checks.rewinder(trainer)

    def prepare() -> None:
        trainer.epoch(batches=1)
        rewind()

    return Turn(trainer.epoch, prepare)


def _theirs(
    peer: Peer | UsersFile,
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
    if network in OTHER_SHAPES:
        return backend, Workload.of_noise(*OTHER_SHAPES[network])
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

    def users(path: Path) -> Turn:
        with naming_the_line(path):
            file = UsersFile(path, device, precision)
            learner = Stepper(file, start, work.batch_size, file.step)
            check_steps(learner, start, work.X, float(rates[0]))
            return _theirs(file, learner, start, work.X, rates, None)

    builders = {"foldeddbn": lambda: _ours(work.tuner(backend, "exact"))}
    builders |= {name: partial(build, name) for name in LIBRARIES}
    builders |= {name: partial(users, path) for name, path in dropped.files().items()}
    flops = len(rows) * operations(work.sizes, "exact")["overall"]
    result = take_turns(backend, builders, flops, options)
    result.notes |= {"rows": len(rows), "batch_size": work.batch_size, "data": work.data}
    return result


def recipe_epoch(device: str, precision: str, options: Options) -> Measurement:
    backend = open_backend(device, precision)
    work = Workload.of_paper("mnist")
    recipe = Recipe()
    count = RECIPE_ROWS if device == "cpu" else len(work.X) // recipe.batch_size * recipe.batch_size
    work = replace(work, X=work.X[:count])
    net, rows = work.start(backend)
    start = net.weights + net.biases
    order = np.random.default_rng(0).permutation(count).reshape(-1, recipe.batch_size)
    # Adam's first step is only a sign, so a peer's first three are checked against foldeddbn's.
    short, x = Recipe(1, shuffle=False, schedule="constant"), work.X[: 3 * recipe.batch_size]
    ends = finetune(net, x, short, dtype="float64").network

    def build(name: str) -> Turn:
        peer = open_peer(name, device, precision)
        learner = peer.tuner(start, recipe)
        learner.run(peer.put(x), short.rates(0, 3), None)
        tolerance = max(0.02, 3 * checks.STEP_ERROR[precision])
        for old, new, end in zip(
            start, learner.parameters(), ends.weights + ends.biases, strict=True
        ):
            checks.require_close("Adam's update", new - old, end - old, tolerance)
        return _theirs(peer, learner, start, work.X, recipe.rates(0, len(order)), order)

    builders = {"foldeddbn": lambda: _ours(work.tuner(backend, "exact", recipe))}
    builders |= {name: partial(build, name) for name in LIBRARIES}
    flops = len(rows) * operations(work.sizes, "exact")["overall"]
    result = take_turns(backend, builders, flops, options)
    result.notes |= {"rows": len(rows), "batch_size": recipe.batch_size, "data": work.data}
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
        """Build scikit-learn's turn. It uses persistent chains, so only its time is comparable."""
        try:
            from sklearn.neural_network import BernoulliRBM
        except ImportError as error:
            raise UnavailableError(str(error)) from None
        if device != "cpu" or precision == "bfloat16":
            raise UnavailableError("scikit-learn has no GPU and no bfloat16.")
        model = BernoulliRBM(work.sizes[1], batch_size=batch, n_iter=1, random_state=0)
        X = rows.scaled().astype(precision)
        rng = np.random.RandomState(0)

        def run() -> None:
            """Run the loop of `fit`, without its input checks and its drawing of new weights."""
            for first in range(0, len(X), batch):
                model._fit(X[first : first + batch], rng)

        prepare = partial(model.fit, X[:batch])
        prepare()
        return Turn(run, prepare)

    builders = {"foldeddbn": lambda: _ours(RBM(backend, Run(net), rows, settings, 0))}
    builders |= {name: partial(build, name) for name in LIBRARIES} | {"sklearn": scikit_learn}
    result = take_turns(backend, builders, len(rows) * 10 * start[0].size, options)
    result.notes |= {"rows": len(rows), "batch_size": batch, "data": work.data}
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
