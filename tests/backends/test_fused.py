import ctypes
import math
import mmap
import os
import platform
import re
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from conftest import ROOT, parameters, pixels
from foldeddbn import Recipe, UserError, finetune, pretrain
from foldeddbn.backends import Product, open_backend
from foldeddbn.backends.cpu import features, fused, threads
from foldeddbn.measure import checks, reference
from foldeddbn.measure.workloads import Workload

PRECISIONS = ["float32", "float64", *["bfloat16"] * features.BFLOAT16]
PLAN_ROW = np.array([0, 0, 0.01, 0.9, 0])
on_x86 = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="not an x86 CPU")


def fenced(values, dtype, at_end):
    """A copy that ends, or begins, at a page whose touch kills the process."""
    values = np.asarray(values, dtype)
    if os.name == "nt":
        return values.copy()
    page = mmap.PAGESIZE
    inner = math.ceil(values.nbytes / page) * page
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * page), "u1")
    for fence in (0, page + inner):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + fence), page, 0) == 0
    start = page + (inner - values.nbytes) * at_end
    copy = memory[start : start + values.nbytes].view(dtype).reshape(values.shape)
    copy[...] = values
    return copy


def in_bfloat16(x):
    return ((x.astype("f4").view("u4") + 0x8000) & 0xFFFF0000).view("f4").astype("f8")


@pytest.fixture(scope="module")
def any_threads():
    """The pool then takes several threads' shares in turn. The scratch memory is fenced too."""
    real = fused._scratch
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threads, "choose", lambda wanted, _: wanted or patch.default)
        patch.setattr(threads, "turn", lambda _: nullcontext())
        patch.setattr(
            fused,
            "_scratch",
            fused.cache(lambda *key: [fenced(x, x.dtype, True) for x in real(*key)]),
        )
        patch.default = 1
        yield patch


SIZE = st.one_of(st.integers(1, 20), st.integers(21, 300))
KINDS = ["scale", "add", "bias", "logistic", "slope", "momentum", "adam"]


@pytest.mark.parametrize("precision", PRECISIONS)
@settings(max_examples=150)
@given(
    shape=st.tuples(SIZE, SIZE, st.one_of(SIZE, st.integers(0, 1100))),
    flips=st.tuples(st.booleans(), st.booleans()),
    kind=st.sampled_from(KINDS),
    count=st.sampled_from([1, 2, 3, 7]),
    at_end=st.booleans(),
)
@example((1030, 1100, 513), (True, False), "add", 1, True)
@example((1008, 1024, 512), (False, True), "adam", 1, True)
@example((4, 9000, 30), (False, False), "logistic", 1, True)
@example((5, 7, 0), (True, False), "scale", 2, True)
def test_every_product(any_threads, precision, shape, flips, kind, count, at_end):
    backend = open_backend("cpu", precision, "fused", threads=count)
    m, n, depth = shape
    rng = np.random.default_rng(shape)

    def matrix(rows, columns, flip=False, least=-1):
        values = rng.uniform(least, 1, (columns, rows) if flip else (rows, columns))
        stored = fenced(values * (abs(values) > 0.1), backend.dtype, at_end)
        return stored.T if flip else stored

    a, b = matrix(m, depth, flips[0]), matrix(depth, n, flips[1])
    if sum(shape) % 2:  # Half of the cases have depths that can be skipped.
        a[:, rng.random(depth) < 0.7] = 0
    out, x, y, bias = matrix(m, n), matrix(m, n), matrix(m, n, least=0.5), matrix(1, n)
    old, old_x, old_y = (z.astype("f8") for z in (out, x, y))
    unrounded = precision != "bfloat16" or (m == 1 and b.flags.c_contiguous)
    z = a.astype("f8") @ b.astype("f8") if unrounded else in_bfloat16(a) @ in_bfloat16(b)
    expected = [old, old_x, old_y]
    if kind == "scale":
        out[...] = np.nan
        backend.product(a, b, out, 2, 0)
        expected[0] = 2 * z
    elif kind == "add":
        backend.product(a, b, out, 2, 3)
        expected[0] = 2 * z + 3 * old
    elif kind in ("bias", "logistic"):
        backend.layer(a, b, bias, out, kind == "logistic", -1)
        expected[0] = -(expit(z + bias) if kind == "logistic" else z + bias)
    elif kind == "slope":
        backend.back(a, b, x, out, True)
        expected[0] = z * old_x * (1 - old_x)
    elif kind == "momentum":
        backend.momentum(out, Product(a, b, 0.5), x, 0.1, PLAN_ROW)
        changes = [*reference.sgd_step(old, z / 2, old_x, 0.01, 0.9, 0.1), 0]
        expected = [before + change for before, change in zip(expected, changes, strict=True)]
    else:
        backend.adam(out, Product(a, b, 0.5), x, y, 0.1, 0.99, 1e-8, PLAN_ROW)
        changes = reference.first_adam_step(old, z / 2, old_x, old_y, 0.01, 0.9, 0.1)
        expected = [before + change for before, change in zip(expected, changes, strict=True)]
    tolerance = 1e-11 if precision == "float64" else 2e-4
    for found, wanted in zip((out, x, y), expected, strict=True):
        assert_allclose(found, wanted, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_any_number_of_threads_gives_the_same_bits(any_threads, precision):
    X, runs = pixels(401, 333), []
    on = {"dtype": precision, "launch": "fused"}
    for any_threads.default in (1, 2, 3, 16):
        net = pretrain(X, (333, 421, 77, 9), 1, **on)
        net = finetune(net, X, Recipe(1, 200, "sgd", 1e-4), **on).network
        runs.append(finetune(net, X, Recipe(2), **on))
    for run in runs[1:]:
        assert_array_equal(parameters(run.network), parameters(runs[0].network))
        assert run.errors == runs[0].errors


@pytest.mark.parametrize("precision", PRECISIONS)
def test_each_precision_passes_the_benchmarks_checks(precision):
    backend = open_backend("cpu", precision, "fused")
    Workload.of_noise((70, 90, 20), 50, 200).check(backend, Recipe(), Recipe(1, 50, "sgd"))
    backend.precision = "tf32"
    with pytest.raises(checks.CheckError, match=f"Products are {precision}"):
        checks.check_precision(backend)


@pytest.mark.parametrize("flipped", [False, True])
@pytest.mark.parametrize("precision", PRECISIONS)
def test_skipping_zeros_changes_no_bit_and_is_counted(precision, flipped):
    backend = open_backend("cpu", precision, "fused")
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(25, 160)), rng.normal(size=(160, 128)).astype(backend.dtype)
    empty = np.tile(np.arange(80) % 4 > 0, 2)  # bfloat16 pairs depth k with depth k + 80.
    results, counts = [], []
    for zero in (0.0, -0.0):  # Only a zero without a sign is skipped.
        a[:, empty] = zero
        x = np.asarray(a, backend.dtype, order="F" if flipped else "C")
        results.append(fenced(np.ones((25, 128)), backend.dtype, True))
        with backend.working():
            backend.product(x, b, results[-1], 1, 0)
        counts.append(backend.skipped_operations())
    assert_array_equal(*results)
    assert_allclose(results[0], a @ b, atol=0.2 if precision == "bfloat16" else 1e-4)
    assert counts == [2 * 24 * 120 * 128] * 2  # The last row is in no whole strip.


def test_bfloat16_is_a_clear_error_where_it_is_missing(monkeypatch):
    monkeypatch.setattr(features, "BFLOAT16", False)
    with pytest.raises(UserError, match="no bfloat16.*float32"):
        pretrain(pixels(9, 4), (4, 2), dtype="bfloat16")
    with pytest.raises(UserError, match="launch='fused'"):
        open_backend("cpu", "bfloat16", "plain")


def python(*args, **variables):
    env = os.environ | {"PYTHONPATH": str(ROOT / "tests")} | variables
    done = subprocess.run(
        [sys.executable, *args], env=env, cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


AVX2 = "+avx2,+avx,+fma,+bmi,+bmi2,+f16c,+sse4.2,+popcnt"


@on_x86
@pytest.mark.parametrize("other", ["AVX2", "AVX-512's tiles and bfloat16"])
def test_on_other_vectors(other, tmp_path):
    if features.VECTOR_BYTES == 32 if other == "AVX2" else features.BFLOAT16:
        pytest.skip("this CPU's own, which the tests above cover")
    if not features.WIDE_FMA:
        pytest.skip("this CPU has no AVX2")
    haswell = {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": AVX2,
        "OPENBLAS_CORETYPE": "Haswell",
    }
    plugin = [] if other == "AVX2" else ["-p", "other_cpu"]
    chosen = ("-k", "every_product or same_bits or benchmarks_checks or skipping")
    line = ("-m", "pytest", "-p", "no:cacheprovider", *plugin, *chosen, __file__)
    said = python(*line, NUMBA_CACHE_DIR=str(tmp_path), **haswell)
    assert f"{15 if plugin else 10} passed" in said


ASSEMBLY = """
from numba import njit
from foldeddbn.backends.cpu.vectors import multiply_tile
@njit("void(CPointer(f4), CPointer(i8), i8, i8, i8, b1)")
def tile(x, queue, n, step, depth, bf16):
    multiply_tile(x, n, False, n, n, x, n, step, x, depth, queue, n, queue, n, queue, n, bf16)
print(tile.inspect_asm(tile.signatures[0]))
"""


@on_x86
def test_the_real_bfloat16_tile_compiles_and_keeps_its_sums_in_registers():
    zen4 = f"{AVX2},+avx512f,+avx512vl,+avx512bw,+avx512dq,+avx512bf16"
    assembly = python("-c", ASSEMBLY, NUMBA_CPU_NAME="znver4", NUMBA_CPU_FEATURES=zen4)
    loops = [block for block in re.split(r"\n\.?LBB", assembly) if "prefetch" in block]
    full = [
        block for block in loops if len(set(re.findall(r"vdpbf16ps.*(%zmm\d+)\n", block))) == 24
    ]
    assert len(full) == 4  # Each layout of the left operand has a dense and a sparse loop.
    assert not re.search(r"%zmm\d+, .*\(%r[sb]p\)", "".join(full))
