"""These tests cover what only the GPU has. The `engine` fixture also runs the core's tests on it.

Tests that take `gpu` run on a card or on the stand-in, and those that take `stand_in` only there.
"""

import itertools
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from conftest import gpu_backend, parameters, pixels, random_network
from foldeddbn import Recipe, Run, UserError, finetune
from foldeddbn.backends import PRECISIONS, Team, open_backend
from foldeddbn.backends.cuda import cublas, nccl
from foldeddbn.backends.cuda import feed as cuda_feed
from foldeddbn.core.finetuning import FineTuner
from foldeddbn.core.rbm import RBM, Pretraining
from foldeddbn.measure import CheckError, checks, products, step_checks
from foldeddbn.measure.epochs import fine_tuning
from foldeddbn.measure.options import Options
from foldeddbn.measure.workloads import Workload

pytestmark = pytest.mark.gpu


def train(**options):
    run = finetune(
        random_network((21, 10, 3)), pixels(47, 21), Recipe(3, 8), device="gpu", **options
    )
    return parameters(run.network)


def watch(monkeypatch, module, name):
    """Return a list that gains the arguments of each call of this function."""
    calls, function = [], getattr(module, name)

    def watched(*args):
        calls.append(args)
        return function(*args)

    monkeypatch.setattr(module, name, watched)
    return calls


@pytest.mark.parametrize("dtype", PRECISIONS["gpu"])
def test_a_replayed_step_equals_the_plain_one(gpu, dtype):
    assert gpu_backend(dtype).describe()["launched"] == "graph"
    assert_allclose(train(dtype=dtype), train(dtype=dtype, launch="plain"), rtol=0, atol=1e-5)


def test_every_step_but_the_first_of_its_size_is_a_replay(stand_in, monkeypatch):
    open_backend("gpu")  # Opening the back end tries a graph of its own.
    replays = watch(monkeypatch, stand_in.streams, "cudaGraphLaunch")
    train(dtype="float32")
    assert len(replays) == 3 * 6 - 2  # There are three epochs of six steps, and two sizes of batch.


def test_streamed_data_gives_the_same_weights(gpu, monkeypatch):
    resident = train(launch="graph")
    monkeypatch.setattr(cuda_feed, "RESIDENT_FRACTION", 0)
    monkeypatch.setattr(cuda_feed, "CHUNK_BYTES", 4 * 8 * 21 * 8)
    assert_array_equal(train(launch="graph"), resident)


def test_the_error_is_summed_over_every_lane_and_block(gpu):
    """The squares of these whole numbers add up exactly, in any order."""
    backend = open_backend("gpu", "float64")
    x = np.arange(1.0, 1 + 101 * 203).reshape(101, 203)
    operands = backend.upload(x), backend.zeros(*x.shape), backend.zeros(*x.shape)
    with backend.working():
        backend.residual(*operands, slope=False)
    assert backend.take_error() == (x**2).sum()


def check_everything(precision):
    backend = gpu_backend(precision)
    work = Workload.of_noise((61, 50, 25, 6), 50, 200)
    checks.check_backend(backend)
    for update in ("decoder", "exact", "unfolded"):
        step_checks.check_step(work.tuner(backend, update), backend.clock())
    net, rows = work.start(backend)
    step_checks.check_step(RBM(backend, Run(net), rows, Pretraining(), 0))
    checks.check_precision(backend)
    assert backend.describe()["launched"] == "graph"


@pytest.mark.parametrize("precision", PRECISIONS["gpu"])
def test_each_precision_passes_its_checks(gpu, precision):
    check_everything(precision)


@pytest.mark.parametrize("precision", ["float64", "bfloat16"])
def test_nothing_reaches_past_the_end_of_an_array(stand_in, precision):
    """Without CuPy's pool each array is a block of its own, and so ends at a guard page."""
    import cupy

    with cupy.cuda.using_allocator(None):
        check_everything(precision)
        train(dtype=precision)


def test_each_phase_gets_its_own_time_and_overall_has_no_marks(stand_in, monkeypatch):
    """The simulated card takes a second for a product, and a millisecond for an event."""
    monkeypatch.setattr("foldeddbn.measure.sampling.CEILING_SIZE", 64)
    monkeypatch.setattr(checks, "check_clock", lambda backend: 1.0)
    done, events = watch(monkeypatch, stand_in.cublas, "multiply"), itertools.count()
    monkeypatch.setattr(stand_in.streams, "now", lambda: len(done) + next(events) / 1000)
    work = Workload.of_noise((20, 10, 3), 8, 30)
    series = fine_tuning(work, open_backend("gpu"), "decoder", Options(samples=7)).series
    steps, products = 4, {"fp": 4, "bp": 3, "wu": 2 + 4}
    for phase, count in products.items():
        assert series[phase] == pytest.approx([steps * (count + 0.001)] * 7)
    assert series["overall"] == pytest.approx([steps * 13 + 0.001] * 7)


def test_the_phases_add_up_to_about_an_epoch(gpu, monkeypatch):
    monkeypatch.setattr("foldeddbn.measure.sampling.CEILING_SIZE", 64)
    work = Workload.of_noise((200, 100, 3), 100, 500)
    series = fine_tuning(work, open_backend("gpu", "float32", "graph"), "decoder", Options()).series
    fp, bp, wu, overall = map(min, series.values())
    assert min(fp, bp, wu) > 0 and 0.1 < (fp + bp + wu) / overall < 10


def test_tf32_is_never_recorded_as_single_precision(stand_in, monkeypatch):
    gpu_backend("tf32")
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "1")
    with pytest.raises(CheckError, match="tf32.*not float32.*NVIDIA_TF32_OVERRIDE"):
        checks.check_precision(open_backend("gpu", "float32"))


def test_an_epoch_allocates_nothing_and_reads_back_once(stand_in, monkeypatch):
    import cupy

    net = random_network((21, 10, 3))
    tuner = FineTuner(open_backend("gpu"), Run(net), net.rows(pixels(47, 21)), Recipe(3, 8), 0)
    copies = watch(monkeypatch, stand_in.memory, "cudaMemcpyAsync")
    with cupy.cuda.using_allocator(lambda size: pytest.fail("An epoch allocated.")):
        tuner.epoch()
    assert [kind for *_, kind, _ in copies].count(cupy.cuda.runtime.memcpyDeviceToHost) == 1


def test_running_out_of_memory_is_a_clear_error(stand_in, monkeypatch):
    backend = open_backend("gpu")
    backend.cupy.get_default_memory_pool().free_all_blocks()
    in_use = stand_in.devices.MEMORY - backend.cupy.cuda.runtime.memGetInfo()[0]
    monkeypatch.setattr(stand_in.devices, "MEMORY", in_use + 1_000_000)
    with pytest.raises(UserError, match="on the GPU needs"):
        finetune(random_network((1000, 1000)), pixels(9, 1000), Recipe(1), device="gpu")
    with pytest.raises(UserError, match="GPU is out of memory"):
        backend.zeros(10_000, 10_000)


def test_the_clock_covers_a_large_product(gpu):
    assert checks.check_clock(open_backend("gpu", "float64")) > 0


def spoil_graphs(streams, fault, monkeypatch):
    """Make each capture fail, or make each graph leave out the last of its tasks."""
    end_capture = streams.cudaStreamEndCapture

    def spoiled(stream, graph):
        capture = streams.capture_of(stream)
        if fault == "refused":
            capture.broken = True
        elif fault == "wrong" or len(capture.tasks) > 5:
            capture.tasks[-1].work = lambda: None
        end_capture(stream, graph)

    monkeypatch.setattr(streams, "cudaStreamEndCapture", spoiled)


@pytest.mark.parametrize(
    ("graphs", "fault"), [("refused", "capture failed"), ("wrong", "differs from plain")]
)
def test_training_falls_back_on_plain_launches(stand_in, graphs, fault, monkeypatch):
    spoil_graphs(stand_in.streams, graphs, monkeypatch)
    with pytest.warns(UserWarning, match=f"Plain launches replace.*{fault}"):
        assert_array_equal(train(), train(launch="plain"))


@pytest.mark.parametrize("graphs", ["refused", "wrong", "wrong when long"])
def test_a_benchmark_says_that_plain_launches_stood_in(stand_in, graphs, monkeypatch):
    monkeypatch.setattr("foldeddbn.measure.sampling.CEILING_SIZE", 64)
    spoil_graphs(stand_in.streams, graphs, monkeypatch)
    work = Workload.of_noise((20, 10, 3), 8, 30)
    with pytest.warns(UserWarning, match="Plain launches replace"):
        result = fine_tuning(work, open_backend("gpu"), "decoder", Options(quick=True))
    assert result.facts["launched"] == "plain" and result.facts["graph_fault"]
    assert min(result.series["overall"]) > 0


def test_a_plain_step_builds_its_arguments_once(stand_in, monkeypatch):
    built = watch(monkeypatch, cublas.Handle, "gemm")
    called = watch(monkeypatch, stand_in.cublas, "cublasGemmEx")
    tuner = Workload.of_noise((20, 10, 3), 8, 80).tuner(gpu_backend("float32", "plain"), "decoder")
    tuner.epoch()
    assert (len(built), len(called)) == (13, 130)


def test_figure_4_replays_products_of_exactly_its_size(stand_in, monkeypatch):
    done = watch(monkeypatch, stand_in.cublas, "multiply")
    result = products.gemm([91], "gpu", "float32", Options(quick=True))[0]
    assert [matrix.shape for matrix in done[-1][:3]] == [(91, 91)] * 3
    assert result.facts["launched"] == "graph"


@pytest.mark.parametrize("dtype", ["bool", "int16"])
def test_narrow_data_is_never_widened_whole(gpu, dtype, monkeypatch):
    monkeypatch.setattr(cuda_feed, "CHUNK_BYTES", 2**16)
    X = (pixels(20_000, 100) > 0.5).astype(dtype)
    backend, net = open_backend("gpu"), random_network((100, 3))
    rows = net.rows(X)
    tracemalloc.start()
    feed = backend.feed(rows, 10, reused=True)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak - kept < X.size / 4 and feed.values.itemsize <= 2 * X.itemsize
    assert_array_equal(feed.values.get(backend.stream), X)


def test_a_rank_without_rows_adds_nothing_to_the_sum(stand_in, monkeypatch):
    class FirstOfTwo(Team):
        size = local_size = 2

        def gather(self, value):
            return [value, ("another host", 0)] if isinstance(value, tuple) else [value]

    sums = []

    def in_place(matrix, stream):
        summed = stand_in.memory.view(matrix.pointer, matrix.base.dtype, matrix.base.size)
        return lambda: stand_in.streams.enqueue(stream.ptr, lambda: sums.append(abs(summed).sum()))

    monkeypatch.setattr(nccl, "Sums", lambda *_: SimpleNamespace(in_place=in_place))
    backend = open_backend("gpu", team=FirstOfTwo())
    # The last batch has one row.
    tuner = Workload.of_noise((20, 10, 3), 8, 9).tuner(backend, "exact")
    for _ in range(2):
        tuner.epoch()
        assert min(sums[-12:-6]) > 0 == max(sums[-6:])
    assert tuner.feed.resident and backend.describe()["launched"] == "graph"
