"""When a card is opened, the kernels compile, and any problem is named at once with its remedy."""

import ctypes
import os
from functools import partial

import numpy as np
import pytest

from conftest import command, pixels
from foldeddbn.backends import open_backend
from foldeddbn.backends.cuda import card, cublas
from foldeddbn.backends.cuda.card import kernel_source
from foldeddbn.commands.info import info
from foldeddbn.errors import UnavailableError
from foldeddbn.host import cards
from stand_in.host import Host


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


@pytest.fixture
def become(stand_in, tmp_path, monkeypatch):
    """Yield a function that makes the stand-in and its nvidia-smi imitate another host."""

    def become(**host):
        monkeypatch.setattr(stand_in.devices, "host", Host(**host))
        monkeypatch.setenv("PATH", Host(**host).install(tmp_path)["PATH"])
        cards.gpus.cache_clear()

    yield become
    cards.gpus.cache_clear()


def refusal(precision="float32"):
    with pytest.raises(UnavailableError) as raised:
        open_backend("gpu", precision)
    assert ". " not in str(raised.value) and "\n" not in str(raised.value)
    return raised


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["tf32", "bfloat16"])
def test_what_an_older_card_lacks_is_a_skip(become, stand_in, precision):
    become(cards=[("T4", 7.5)], cuda=stand_in.devices.host.cuda)
    refusal(precision).match(f"no {precision}.*8.0.*T4 stand-in has 7.5")


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("host", "message"),
    [
        ({"driver": "550.54"}, "newer than the driver.*cuda12 extra"),
        ({"cards": [("V100", 7.0)]}, "CUDA 13 does not support its capability.*cuda12 extra"),
        ({"cards": [("GTX 980", 5.2)], "cuda": 12}, "too old: it takes driver 525.*capability 6.0"),
        ({"driver": "470.82", "cards": [("K80", 3.7)]}, "too old: it takes driver 525"),
        ({"complaint": "Driver/library version mismatch"}, "version mismatch.*restart the machine"),
    ],
)
def test_an_unsuitable_host_is_one_sentence_with_the_remedy(become, host, message):
    become(**host)
    refusal().match(message)


@pytest.mark.gpu
def test_the_card_describes_itself(become, stand_in):
    become(cards=[("L4", 8.9)], cuda=stand_in.devices.host.cuda)
    facts = open_backend("gpu", launch="plain").describe()
    assert (facts["gpu"], facts["gpu_memory"], facts["capability"]) == ("L4 stand-in", "15GB", 8.9)


def missing(name):
    raise ImportError(f"Failure finding lib{name}.so")


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nvrtc": lambda: (13, 0)}, "CUDA 12 and loads NVRTC 13.*cuda12 extra"),
        ({"cublas": lambda: 13}, "CUDA 12 and loads cuBLAS 13.*cuda12 extra"),
        ({"nvrtc": partial(missing, "nvrtc")}, "NVRTC is missing.*cuda12 extra"),
        ({"cublas": partial(missing, "cublas")}, "cuBLAS is missing.*cuda12 extra"),
        ({"cupy": "13.6.0"}, "CuPy 13.6.0 is older than 14"),
    ],
)
def test_an_unsuitable_library_is_named_with_the_remedy(become, changes, message, monkeypatch):
    become(driver="550.54", cuda=12)
    versions = {"nvrtc": lambda: (12, 9), "cublas": lambda: 12, "cupy": "14.0.0"} | changes
    monkeypatch.setattr("cupy.cuda.nvrtc.getVersion", versions["nvrtc"])
    monkeypatch.setattr(cublas, "major_version", versions["cublas"])
    monkeypatch.setattr("cupy.__version__", versions["cupy"])
    refusal().match(message)


@pytest.mark.gpu
def test_a_hidden_card_is_not_called_absent(stand_in, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    refusal().match("CUDA_VISIBLE_DEVICES hides it: unset")


@pytest.mark.gpu
def test_info_shows_why_the_kernels_do_not_compile(stand_in, monkeypatch, capsys):
    monkeypatch.setattr(card, "kernel_source", lambda dtype: "__global__ void f() { planted(); }")
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # `info` would leave this variable set.
    info()
    shown = capsys.readouterr().out
    assert "NVRTC cannot compile" in shown and 'identifier "planted" is undefined' in shown
