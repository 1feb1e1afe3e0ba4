"""This module times epochs of fine-tuning, as in Tables III and IV, pre-training and encoding."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from ..backends import Backend, Clock, open_backend
from ..core.network import operations
from ..core.recipes import Recipe
from ..core.trainer import Trainer
from ..data import paper
from ..data.published import part_of_paper
from ..training.scaling import choose_scaling
from . import Measurement, news, reference
from .checks import STEP_ERROR, check_backend, require_close
from .options import Options
from .sampling import Ceiling, Sampler, Watch, take_in_turn, timed
from .step_checks import check_step, rewinder
from .workloads import Workload

PHASES = ("fp", "bp", "wu")
QUICK_ROWS = 1000  # An estimate times at least this many rows of an epoch.
# A fast device takes enough rows to fill this time, or else the start-up of the epoch would be
# scaled up with them.
QUICK_SECONDS = 0.05
SWEEP_ROWS = 2000
RECIPE_ROWS = 12_800  # These make a hundred steps of the default recipe.
TABLE_SECONDS = 80  # This is the budget for all samples of a row of Table III or IV.
OTHER_SECONDS = 20  # This is the budget for all samples of any other cell.


def time_epochs(
    trainer: Trainer, phases: Sequence[str], flops: dict[str, int], data: str, options: Options,
    in_a_table: bool = False,
) -> Measurement:  # fmt: skip
    """Time whole epochs, each from the trainer's starting weights.

    `flops` gives each series' operations for one row. A row of the paper's tables is `in_a_table`,
    and gets a longer budget.
    """
    backend = trainer.backend
    rows = len(trainer.rows)
    clock = backend.clock() if phases else None
    # If timing the phases would slow the epoch, Overall comes from a second epoch without marks.
    overall_apart = clock is None or backend.marks_cost_time
    rate = check_backend(backend)
    if clock:
        check_step(trainer, clock)
    if overall_apart:
        check_step(trainer)
    quick_rows = max(QUICK_ROWS, QUICK_SECONDS * rate / flops["overall"])
    batches = math.ceil(quick_rows / trainer.batch) if options.quick else None
    to_whole_epoch = rows / min(rows, batches * trainer.batch) if batches else 1
    rewind = rewinder(trainer)
    ceiling = Ceiling(backend)
    watch = Watch(backend, options)
    counts = Counter[str]()
    skipped: list[float] = []

    def epoch(marks: Clock | None) -> float:
        rewind()
        before = backend.skipped_operations()
        seconds = timed(backend, partial(trainer.epoch, marks, batches))
        skipped.append(to_whole_epoch * (backend.skipped_operations() - before))
        return seconds

    def sample() -> list[float]:
        """Return the seconds of each phase, and then those of the whole epoch."""
        trainer.epoch(batches=1 if options.quick else 2)  # This wakes the threads.
        overall = epoch(clock)
        laps = clock.laps().reshape(-1, len(phases)).sum(axis=0) if clock else []
        return [*laps, epoch(None) if clock and overall_apart else overall]

    samples: list[list[float]] = []
    budget = TABLE_SECONDS if in_a_table else OTHER_SECONDS
    epochs_a_sample = 2 if clock and overall_apart else 1
    while len(samples) < options.least_samples:
        if options.cut_short([epochs_a_sample * seconds[-1] for seconds in samples], budget):
            break
        ceiling.take()
        samples.append(watch.take(sample, counts))
        news.tell(status=f"epoch {len(samples)} took {to_whole_epoch * samples[-1][-1]:.3g} s")
    columns = (to_whole_epoch * np.transpose(samples)).tolist()
    series = dict(zip((*phases, "overall"), columns, strict=True))
    notes = {"sizes": trainer.start.network.sizes, "batch_size": trainer.batch, "rows": rows}
    notes |= {"flops": {name: rows * count for name, count in flops.items()}, "data": data}
    if any(skipped):
        notes["skipped_flops"] = {"overall": max(skipped)}
    return Measurement(series, notes | ceiling.notes() | counts, backend.describe())


def fine_tuning(
    work: Workload, backend: Backend, update: str, options: Options, in_a_table: bool = False
) -> Measurement:
    flops = operations(work.sizes, update)
    return time_epochs(work.tuner(backend, update), PHASES, flops, work.data, options, in_a_table)


def paper_epoch(
    network: str, device: str, precision: str, update: str, launch: str, options: Options
) -> Measurement:
    backend = open_backend(device, precision, launch)
    cell = {"network": network, "device": device, "precision": precision}
    cell |= {"update": update, "launch": launch}
    in_a_table = bool(part_of_paper("paper.Epoch", cell))
    return fine_tuning(Workload.of_paper(network), backend, update, options, in_a_table)


def default_recipe(device: str, options: Options) -> Measurement:
    """Time `Recipe()`, the users' default, on MNIST's first RECIPE_ROWS rows in float32."""
    backend = open_backend(device)
    work = Workload.of_paper("mnist")
    tuner = replace(work, X=work.X[:RECIPE_ROWS]).tuner(backend, "exact", Recipe())
    return time_epochs(tuner, PHASES, operations(work.sizes, "exact"), work.data, options)


def custom_epoch(
    sizes: Sequence[int], batch_size: int, rows: int, data: str | None,
    device: str, precision: str, options: Options,
) -> Measurement:  # fmt: skip
    """Time a user's network on the rows in the .npy file `data`, or on noise if that is None."""
    backend = open_backend(device, precision, "plain" if device == "cpu" else None)
    if data is None:
        work = Workload.of_noise(sizes, batch_size, rows)
    else:
        X = np.load(data, mmap_mode="r")
        work = Workload(sizes, batch_size, X, "real", choose_scaling(X, "range")[0])
    return fine_tuning(work, backend, "decoder", options, in_a_table=True)


def swept_epoch(
    width: int, batch_size: int, device: str, options: Options, threads: int | None = None
) -> Measurement:
    """Time a few rows of noise in MNIST's network, scaled to a first hidden layer of `width`."""
    work = Workload.of_noise((784, width, width // 2, width // 4, 30), batch_size, SWEEP_ROWS)
    return fine_tuning(work, open_backend(device, threads=threads), "exact", options)


def threaded_epoch(threads: int, options: Options) -> Measurement:
    return swept_epoch(1000, 1000, "cpu", options, threads)


def rbm_epoch(device: str, precision: str, launch: str, options: Options) -> Measurement:
    """Time an epoch of MNIST's first RBM, which is 784 by 1000, in batches of 100."""
    backend = open_backend(device, precision, launch)
    work = Workload.of_paper("mnist")
    flops = {"overall": 10 * work.sizes[0] * work.sizes[1]}
    return time_epochs(work.rbm(backend), (), flops, work.data, options)


def encoding(device: str, precision: str, options: Options) -> Measurement:
    """Time `Network.encode` on MNIST's training rows, from a host array to a host array."""
    backend = open_backend(device, precision)
    work = Workload.of_paper("mnist")
    check_backend(backend)
    net, rows = work.start(backend)
    expected = reference.activations(net.weights, net.biases, rows.take(slice(-99, None)).scaled())
    codes = net.encode(work.X[-2500:], device)[-99:]
    require_close("The codes", codes, expected[net.depth], STEP_ERROR[precision])
    flops = {"seconds": len(rows) * operations(net.sizes, "exact")["fp"] // 2}
    sampler = Sampler(Watch(backend, options), backend, partial(net.encode, work.X, device), np.inf)
    take_in_turn([sampler])
    notes = {"flops": flops, "rows": len(rows), "data": work.data, **sampler.counts}
    return Measurement({"seconds": sampler.samples}, notes, backend.describe())


def relative_phases(options: Options) -> Measurement:
    """Divide the time of each phase of a step by that of a fixed NumPy product.

    The two take turns on one thread. A machine that speeds up or slows down changes both alike, so
    only a change of code shows.
    """
    a, b, out = np.random.default_rng(0).random((3, 768, 768), "f")
    yardstick = partial(np.matmul, a, b, out=out)
    work = Workload.of_noise(paper.EXPERIMENTS["mnist"].sizes, 500, 500)
    with threadpool_limits(1, "blas"):
        backend = open_backend("cpu", "float32", threads=1)
        tuner = work.tuner(backend, "decoder")
        clock = backend.clock()
        check_backend(backend)
        check_step(tuner, clock)
        rewind = rewinder(tuner)
        ratios = []
        for _ in range(options.samples or 30):
            rewind()
            before = timed(backend, yardstick)
            tuner.epoch(clock)
            ratios.append(clock.laps() / ((before + timed(backend, yardstick)) / 2))
        series = dict(zip(PHASES, np.transpose(ratios).tolist(), strict=True))
        return Measurement(series, {"data": "stand-in"}, backend.describe())
