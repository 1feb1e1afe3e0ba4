"""Tables III and IV and their kin: epochs of fine-tuning and pre-training, and encoding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from ..backends import Backend, open_backend
from ..data import paper
from ..errors import UnavailableError
from ..finetuning import FineTuner
from ..inputs import Array, Rows, Scaling
from ..loop import Run, Trainer
from ..network import Network, operations
from ..rbm import RBM, Pretraining, initial_network
from . import QUICK, Measurement, reference, switched_on
from .checks import STEP_ERROR, check_backend, check_step, read_state, require_close, write_state
from .sampling import Ceiling, least_samples, sample, timed

PHASES = ("fp", "bp", "wu")
WARM_UP_BATCHES, QUICK_ROWS, SWEEP_ROWS = 2, 1000, 2000


@dataclass(frozen=True)
class Workload:
    sizes: Sequence[int]
    batch_size: int
    X: Array
    data: str  # "real" or "stand-in"
    scaling: Scaling | None = None

    @staticmethod
    def of_paper(name: str) -> "Workload":
        experiment = paper.EXPERIMENTS[name]
        return Workload(experiment.sizes, experiment.batch_size, *paper.load_for_timing(name))

    @staticmethod
    def of_noise(sizes: Sequence[int], batch_size: int, rows: int) -> "Workload":
        X = np.random.default_rng(0).integers(256, size=(rows, sizes[0]), dtype="u1")
        return Workload(sizes, batch_size, X, "stand-in")

    def start(self, backend: Backend) -> tuple[Network, Rows]:
        net = replace(initial_network(self.sizes, 0, backend.dtype), scaling=self.scaling)
        return net, net.rows(self.X)

    def tuner(self, backend: Backend, update: str) -> FineTuner:
        """The paper's recipe from seeded weights. `update` is decoder, exact or unfolded."""
        net, rows = self.start(backend)
        recipe = paper.recipe(self.batch_size, "decoder" if update == "decoder" else "exact")
        return FineTuner(
            backend, Run(net.unfold() if update == "unfolded" else net), rows, recipe, 0
        )


def time_epochs(trainer: Trainer, phases: Sequence[str], flops: dict[str, int]) -> Measurement:
    """Whole epochs, each from the trainer's starting weights. `flops` are for one row."""
    backend, rows = trainer.backend, len(trainer.rows)
    check_backend(backend)
    clock = backend.clock() if phases else None
    # Where marks would slow the epoch, Overall comes from a second epoch without them.
    unmarked = clock is None or backend.marks_cost_time
    for marks in {clock, None if unmarked else clock}:
        check_step(trainer, marks)
    batches, scale = None, 1.0
    if switched_on(QUICK):
        batches = -(-QUICK_ROWS // trainer.batch)
        scale = rows / min(rows, batches * trainer.batch)
    start, ceiling = read_state(trainer), Ceiling(backend)

    def epoch(marked: bool) -> float:
        write_state(trainer, start)
        trainer.errors.clear()
        return scale * timed(backend, partial(trainer.epoch, clock if marked else None, batches))

    series: dict[str, list[float]] = {name: [] for name in (*phases, "overall")}
    for _ in range(least_samples()):
        ceiling.take()
        trainer.epoch(batches=WARM_UP_BATCHES if batches is None else 1)  # wakes the threads too
        if clock:
            overall = epoch(marked=True)
            totals = scale * clock.laps().reshape(-1, len(phases)).sum(axis=0)
            for name, seconds in zip(phases, totals, strict=True):
                series[name].append(float(seconds))
        series["overall"].append(epoch(marked=False) if unmarked else overall)
    notes = {
        "flops": {name: rows * count for name, count in flops.items()},
        "sizes": trainer.start.network.sizes,
        "batch_size": trainer.batch,
        "rows": rows,
    }
    return Measurement(series, notes | ceiling.notes(), backend.describe())


def fine_tuning(work: Workload, backend: Backend, update: str) -> Measurement:
    measurement = time_epochs(work.tuner(backend, update), PHASES, operations(work.sizes, update))
    measurement.notes["data"] = work.data
    return measurement


def paper_epoch(network: str, device: str, precision: str, update: str, launch: str) -> Measurement:
    backend = open_backend(device, precision, launch)
    return fine_tuning(Workload.of_paper(network), backend, update)


def custom_epoch(
    sizes: Sequence[int], batch_size: int, rows: int, data: str | None, device: str, precision: str
) -> Measurement:
    """A user's network, on the rows saved in the .npy file `data`, or else on noise."""
    from ..data.scaling import choose_scaling

    backend = open_backend(device, precision)
    if data is None:
        return fine_tuning(Workload.of_noise(sizes, batch_size, rows), backend, "decoder")
    X = np.load(Path(data), mmap_mode="r")
    work = Workload(sizes, batch_size, X, "real", choose_scaling(X, "range")[0])
    return fine_tuning(work, backend, "decoder")


def swept_epoch(
    width: int, batch_size: int, device: str, precision: str, threads: int | None = None
) -> Measurement:
    """MNIST's network with its hidden layers scaled to a first `width`, on a few rows of noise."""
    backend = open_backend(device, precision)
    work = Workload.of_noise((784, width, width // 2, width // 4, 30), batch_size, SWEEP_ROWS)
    if threads is None:
        return fine_tuning(work, backend, "exact")
    if threads > (most := backend.describe()["threads"]):
        raise UnavailableError(f"This process may use {most} threads.")
    with threadpool_limits(threads, "blas"):
        return fine_tuning(work, open_backend(device, precision), "exact")


def rbm_epoch(device: str, precision: str, launch: str) -> Measurement:
    """The first RBM of MNIST: 784 by 1000, batch 100."""
    backend, work = open_backend(device, precision, launch), Workload.of_paper("mnist")
    net, rows = work.start(backend)
    rbm = RBM(backend, Run(net), rows, Pretraining(), 0)
    measurement = time_epochs(rbm, (), {"overall": 10 * net.weights[0].size})
    measurement.notes["data"] = work.data
    return measurement


def encoding(device: str, precision: str) -> Measurement:
    """`Network.encode` on MNIST's training rows, from host array to host array."""
    backend, work = open_backend(device, precision), Workload.of_paper("mnist")
    check_backend(backend)
    net, rows = work.start(backend)
    expected = reference.activations(net.weights, net.biases, rows.take(slice(-99, None)).scaled())
    codes = net.encode(work.X[-2500:], device)[-99:]
    require_close("The codes", codes, expected[net.depth], STEP_ERROR[precision])
    flops = {"seconds": len(rows) * operations(net.sizes, "exact")["fp"] // 2}
    series = {"seconds": sample(backend, partial(net.encode, work.X, device), np.inf)}
    notes = {"flops": flops, "rows": len(rows), "data": work.data}
    return Measurement(series, notes, backend.describe())


def relative_phases(samples: int = 30) -> Measurement:
    """Each phase of a step over the time of a fixed NumPy product, in turn on one thread.

    A machine that speeds up or slows down changes both alike, so only a change of code shows.
    """
    a, b, out = np.random.default_rng(0).random((3, 768, 768), "f")
    open_backend()  # loads SciPy's BLAS, so that the limit reaches it
    with threadpool_limits(1, "blas"):
        backend = open_backend("cpu", "float32")
        tuner = Workload.of_noise(paper.EXPERIMENTS["mnist"].sizes, 500, 500).tuner(
            backend, "decoder"
        )
        clock, ratios = backend.clock(), []
        check_backend(backend)
        check_step(tuner, clock)
        start, yardstick = read_state(tuner), partial(np.matmul, a, b, out=out)
        for _ in range(samples):
            write_state(tuner, start)
            before = timed(backend, yardstick)
            tuner.epoch(clock)
            ratios.append(clock.laps() / ((before + timed(backend, yardstick)) / 2))
        series = dict(zip(PHASES, np.transpose(ratios).tolist(), strict=True))
        return Measurement(series, {"data": "stand-in"}, backend.describe())
