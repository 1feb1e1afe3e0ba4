"""What only the GPU back end has. The `engine` fixture also runs the core's tests on it."""

import ctypes
import gc
import os
import tracemalloc
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fake_cuda
from conftest import command, gpu_backend, parameters, pixels, random_network
from foldeddbn import Recipe, Run, UserError, finetune
from foldeddbn.backends import PRECISIONS, Team, open_backend
from foldeddbn.backends.cuda import cublas, nccl
from foldeddbn.backends.cuda import feed as cuda_feed
from foldeddbn.backends.cuda.card import kernel_source
from foldeddbn.core.finetuning import FineTuner
from foldeddbn.core.rbm import RBM, Pretraining
from foldeddbn.errors import UnavailableError
from foldeddbn.host import cards
from foldeddbn.measure import CheckError, checks, products, step_checks
from foldeddbn.measure.epochs import fine_tuning
from foldeddbn.measure.options import Options
from foldeddbn.measure.workloads import Workload


@pytest.mark.parametrize("architecture", ["sm_60", "sm_70", "sm_75", "sm_80", "sm_90"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_kernel_compiles(dtype, architecture):
    pathfinder = pytest.importorskip("cuda.pathfinder")
    try:
        nvrtc = ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path)
    except pathfinder.DynamicLibNotFoundError:
        pytest.skip("NVRTC is not installed")
    major = ctypes.c_int()
    nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(ctypes.c_int()))
    if major.value > 12 and architecture < "sm_75":
        pytest.skip("this NVRTC begins at sm_75")
    program, size, source = ctypes.c_void_p(), ctypes.c_size_t(), kernel_source(dtype)
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernels.cu", 0, None, None)
    options = (ctypes.c_char_p * 1)(f"--gpu-architecture={architecture}".encode())
    status, log = nvrtc.nvrtcCompileProgram(program, 1, options), ctypes.create_string_buffer(2**16)
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == 0 and b"kernels.cu" not in log.value, log.value
    nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
    assert size.value > 0


def test_without_a_card_there_is_one_sentence_and_no_model(tmp_path):
    np.save(tmp_path / "x.npy", pixels(20, 4))
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": "-1"}
    done = command("train", "x.npy", "--device", "gpu", "--out", "m.npz", cwd=tmp_path, env=hidden)
    assert done.returncode == 1 and "GPU" in done.stderr and len(done.stderr.splitlines()) == 1
    assert not (tmp_path / "m.npz").exists()


def train(**options):
    run = finetune(
        random_network((21, 10, 3)), pixels(47, 21), Recipe(3, 8), device="gpu", **options
    )
    return parameters(run.network)


@pytest.mark.parametrize("dtype", PRECISIONS["gpu"])
def test_a_replayed_step_equals_the_plain_one(gpu, dtype):
    assert gpu_backend(dtype).describe()["launched"] == "graph"
    replays = fake_cuda.card.replays
    assert_allclose(train(dtype=dtype), train(dtype=dtype, launch="plain"), rtol=0, atol=1e-5)
    assert gpu == "card" or fake_cuda.card.replays - replays == 3 * 6 - 2  # two sizes of batch


def test_streamed_data_gives_the_same_weights(gpu, monkeypatch):
    resident = train(launch="graph")
    monkeypatch.setattr(cuda_feed, "RESIDENT_SHARE", 0)
    monkeypatch.setattr(cuda_feed, "CHUNK_BYTES", 4 * 8 * 21 * 8)
    assert_array_equal(train(launch="graph"), resident)


@pytest.mark.parametrize("precision", PRECISIONS["gpu"])
def test_each_precision_passes_its_checks(gpu, precision):
    backend, work = (
        gpu_backend(precision),
        Workload.of_noise((61, 50, 25, 6), 50, 200),
    )
    checks.check_backend(backend)
    for update in ("decoder", "exact", "unfolded"):
        step_checks.check_step(work.tuner(backend, update), backend.clock())
    net, rows = work.start(backend)
    step_checks.check_step(RBM(backend, Run(net), rows, Pretraining(), 0))
    checks.check_precision(backend)
    assert backend.describe()["launched"] == "graph"


def test_each_phase_gets_its_own_time_and_overall_has_no_marks(stand_in, monkeypatch):
    """On a card where a product takes a second, and an event a millisecond."""
    monkeypatch.setattr("foldeddbn.measure.sampling.CEILING_SIZE", 64)
    monkeypatch.setattr(checks, "check_clock", lambda backend: 1.0)
    monkeypatch.setattr(fake_cuda, "clock", lambda: card.products + card.events / 1000)
    card, work = fake_cuda.card, Workload.of_noise((20, 10, 3), 8, 30)
    series = fine_tuning(work, open_backend("gpu"), "decoder", Options(samples=7)).series
    steps, products = 4, {"fp": 4, "bp": 3, "wu": 2 + 4}
    for phase, count in products.items():
        assert series[phase] == pytest.approx([steps * (count + 0.001)] * 7)
    assert series["overall"] == pytest.approx([steps * 13 + 0.001] * 7)


def test_the_phases_add_up_to_about_an_epoch(gpu, monkeypatch):
    monkeypatch.setattr("foldeddbn.measure.sampling.CEILING_SIZE", 64)
    work = Workload.of_noise((200, 100, 3), 100, 2000)
    series = fine_tuning(work, open_backend("gpu", "float32", "graph"), "decoder", Options()).series
    fp, bp, wu, overall = map(min, series.values())
    assert min(fp, bp, wu) > 0 and 0.1 < (fp + bp + wu) / overall < 10


def test_tf32_is_never_recorded_as_single_precision(stand_in):
    stand_in.force_tf32 = True
    with pytest.raises(CheckError, match="tf32.*not float32.*NVIDIA_TF32_OVERRIDE"):
        checks.check_precision(open_backend("gpu", "float32"))


def test_an_epoch_allocates_nothing_and_reads_back_once(stand_in, monkeypatch):
    net, reads, get = random_network((21, 10, 3)), [], fake_cuda.Array.get
    tuner = FineTuner(
        open_backend("gpu", launch="graph"), Run(net), net.rows(pixels(47, 21)), Recipe(3, 8), 0
    )
    allocations = len(fake_cuda.card.live)
    monkeypatch.setattr(fake_cuda.Array, "get", lambda *args: reads.append(1) or get(*args))
    tuner.epoch()
    assert (len(fake_cuda.card.live), len(reads)) == (allocations, 1)


def test_running_out_of_memory_is_a_clear_error(stand_in, monkeypatch):
    backend = open_backend("gpu")
    monkeypatch.setattr(fake_cuda.card, "free", 10_000)
    with pytest.raises(UserError, match="on the GPU needs"):
        train()
    with pytest.raises(UserError, match="GPU is out of memory"):
        backend.zeros(100, 100)


@pytest.mark.gpu
def test_the_clock_covers_a_large_product(request):
    from conftest import use_gpu

    use_gpu(request, "card")
    assert checks.check_clock(open_backend("gpu", "float64")) > 0


@pytest.mark.parametrize("precision", ["tf32", "bfloat16"])
def test_what_an_older_card_lacks_is_a_skip(stand_in, precision):
    fake_cuda.host.cards = [("T4", 7.5)]
    with pytest.raises(UnavailableError, match=f"no {precision}.*8.0.*T4 stand-in has 7.5"):
        open_backend("gpu", precision)


@pytest.mark.parametrize(
    ("host", "message"),
    [
        ({"driver": "550.54", "cuda": 12, "nvrtc": 13}, "CUDA 12 and loads NVRTC 13.*cuda12 extra"),
        ({"driver": "550.54", "cuda": 12, "cublas": 13}, "loads cuBLAS 13.*cuda12 extra"),
        ({"driver": "550.54"}, "newer than the driver.*cuda12 extra"),
        ({"cards": [("V100", 7.0)]}, "CUDA 13 does not support its capability.*cuda12 extra"),
        ({"cublas": None}, "cuBLAS is missing.*cuda13 extra"),
        ({"nvrtc": None}, "NVRTC is missing"),
        ({"cupy": "13.6.0"}, "CuPy 13.6.0 is older than 14"),
        ({"driver": "470.82", "cards": [("K80", 3.7)]}, "too old: it takes driver 525"),
    ],
)
def test_a_mismatch_is_one_sentence_with_the_remedy(stand_in, host, message, monkeypatch):
    vars(fake_cuda.host).update(host)
    ((name, capability),) = fake_cuda.host.cards
    listed = cards.Gpu(name, fake_cuda.host.driver, "GPU-0", "Default", str(capability))
    monkeypatch.setattr(cards, "gpus", lambda: [listed])
    monkeypatch.setattr(fake_cuda.cupy, "__version__", fake_cuda.host.cupy)
    with pytest.raises(UnavailableError, match=message) as refusal:
        open_backend("gpu")
    assert ". " not in str(refusal.value) and "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("graphs", "fault"), [("refused", "capture failed"), ("wrong", "differs from plain")]
)
def test_training_falls_back_on_plain_launches(stand_in, graphs, fault):
    fake_cuda.host.graphs = graphs
    with pytest.warns(UserWarning, match=f"Plain launches stand in.*{fault}"):
        assert_array_equal(train(), train(launch="plain"))


@pytest.mark.parametrize("graphs", ["refused", "wrong", "wrong when long"])
def test_a_benchmark_says_that_plain_launches_stood_in(stand_in, graphs, monkeypatch):
    monkeypatch.setattr("foldeddbn.measure.sampling.CEILING_SIZE", 64)
    fake_cuda.host.graphs = graphs
    work = Workload.of_noise((20, 10, 3), 8, 30)
    with pytest.warns(UserWarning, match="Plain launches stand in"):
        result = fine_tuning(work, open_backend("gpu"), "decoder", Options(quick=True))
    assert result.facts["launched"] == "plain" and result.facts["graph_fault"]
    assert min(result.series["overall"]) > 0


def test_a_plain_step_builds_its_arguments_once(stand_in, monkeypatch):
    built, gemm = [], cublas.Handle.gemm
    monkeypatch.setattr(cublas.Handle, "gemm", lambda *args: built.append(1) or gemm(*args))
    tuner = Workload.of_noise((20, 10, 3), 8, 80).tuner(gpu_backend("float32", "plain"), "decoder")
    tuner.epoch()
    assert (len(built), len(stand_in.shapes)) == (13, 130)


def test_figure_4_replays_products_of_exactly_its_size(stand_in):
    result = products.gemm([91], "gpu", "float32", Options(quick=True))[0]
    assert stand_in.shapes[-1] == (91, 91, 91) and result.facts["launched"] == "graph"


@pytest.mark.parametrize("dtype", ["bool", "int16"])
def test_narrow_data_is_never_widened_whole(stand_in, dtype, monkeypatch):
    monkeypatch.setattr(cuda_feed, "CHUNK_BYTES", 2**16)
    X = (pixels(20_000, 100) > 0.5).astype(dtype)
    backend, net = open_backend("gpu"), random_network((100, 3))
    rows = net.rows(X)
    tracemalloc.start()
    feed = backend.feed(rows, 10, reused=True)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak - kept < X.size / 4 and feed.values.itemsize <= 2 * X.itemsize
    assert_array_equal(feed.values.host, X)


def test_a_dropped_trainer_frees_its_memory_at_once(engine):
    backend, work = open_backend(**engine), Workload.of_noise((20, 10, 3), 8, 30)
    net, rows = work.start(backend)
    FineTuner(backend, Run(net), rows, Recipe(2, 8), 0).epoch()  # compiling leaves cycles
    work.rbm(backend).epoch()
    gc.disable()
    try:
        for make in (
            lambda: FineTuner(backend, Run(net), rows, Recipe(2, 8), 0),
            lambda: RBM(backend, Run(net), rows, Pretraining(), 0),
        ):
            trainer = make()
            trainer.epoch()
            held = [weakref.ref(x) for x in (trainer, trainer.feed, *trainer.parameters)]
            del trainer
            assert not any(reference() is not None for reference in held)
    finally:
        gc.enable()


def test_a_rank_without_rows_adds_nothing_to_the_sum(stand_in, monkeypatch):
    class FirstOfTwo(Team):
        size = local_size = 2

        def gather(self, value):
            return [value, ("another host", 0)] if isinstance(value, tuple) else [value]

    sums = []

    def in_place(matrix, stream):
        summed = matrix.base.host
        return lambda: fake_cuda.enqueue(stream, lambda: sums.append(abs(summed).sum()))

    monkeypatch.setattr(nccl, "Sums", lambda *_: SimpleNamespace(in_place=in_place))
    backend = open_backend("gpu", team=FirstOfTwo())
    tuner = Workload.of_noise((20, 10, 3), 8, 9).tuner(backend, "exact")  # the last batch is 1 row
    for _ in range(2):
        tuner.epoch()
        assert min(sums[-12:-6]) > 0 == max(sums[-6:])
    assert tuner.feed.resident and backend.describe()["launched"] == "graph"
