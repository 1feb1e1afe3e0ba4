"""What only the GPU back end has. The `engine` fixture also runs the core's tests on it."""

import ctypes
import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fake_cuda
from conftest import command, parameters, pixels, random_network
from foldeddbn import Recipe, Run, UserError, finetune
from foldeddbn.backends import PRECISIONS, open_backend
from foldeddbn.backends.cuda import backend as cuda
from foldeddbn.backends.cuda import feed as cuda_feed
from foldeddbn.core.finetuning import FineTuner
from foldeddbn.core.rbm import RBM, Pretraining
from foldeddbn.measure import CheckError, checks
from foldeddbn.measure.epochs import fine_tuning
from foldeddbn.measure.options import Options
from foldeddbn.measure.workloads import Workload


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_kernel_compiles(dtype, architecture):
    pathfinder = pytest.importorskip("cuda.pathfinder")
    try:
        nvrtc = ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path)
    except pathfinder.DynamicLibNotFoundError:
        pytest.skip("NVRTC is not installed")
    program, size, source = ctypes.c_void_p(), ctypes.c_size_t(), cuda.kernel_source(dtype)
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernels.cu", 0, None, None)
    options = (ctypes.c_char_p * 1)(f"--gpu-architecture={architecture}".encode())
    status, log = nvrtc.nvrtcCompileProgram(program, 1, options), ctypes.create_string_buffer(2**16)
    nvrtc.nvrtcGetProgramLog(program, log)
    assert (status, log.value) == (0, b"")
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
    replays = fake_cuda.card.replays
    assert_array_equal(train(dtype=dtype, launch="graph"), train(dtype=dtype))
    assert gpu == "card" or fake_cuda.card.replays - replays == 3 * 6 - 2  # two sizes of batch


def test_streamed_data_gives_the_same_weights(gpu, monkeypatch):
    resident = train(launch="graph")
    monkeypatch.setattr(cuda_feed, "RESIDENT_SHARE", 0)
    monkeypatch.setattr(cuda_feed, "CHUNK_BYTES", 4 * 8 * 21 * 8)
    assert_array_equal(train(launch="graph"), resident)


@pytest.mark.parametrize("precision", PRECISIONS["gpu"])
def test_each_precision_passes_its_checks(gpu, precision):
    backend, work = (
        open_backend("gpu", precision, "graph"),
        Workload.of_noise((61, 50, 25, 6), 50, 200),
    )
    checks.check_backend(backend)
    for update in ("decoder", "exact", "unfolded"):
        checks.check_step(work.tuner(backend, update), backend.clock())
    net, rows = work.start(backend)
    checks.check_step(RBM(backend, Run(net), rows, Pretraining(), 0))
    checks.check_precision(backend)
    assert backend.describe()["gpu"]


def test_each_phase_gets_its_own_time_and_overall_has_no_marks(stand_in, monkeypatch):
    """On a card where a product takes a second, and an event a millisecond."""
    monkeypatch.setattr("foldeddbn.measure.sampling.CEILING_SIZE", 64)
    monkeypatch.setattr(checks, "check_clock", lambda backend: 1.0)
    monkeypatch.setattr(fake_cuda, "clock", lambda: card.products + card.events / 1000)
    card, work = fake_cuda.card, Workload.of_noise((20, 10, 3), 8, 30)
    series = fine_tuning(work, open_backend("gpu", "float32", "graph"), "decoder", Options()).series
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
