"""Planted faults must get no time."""

import time

import numpy as np
import pytest

from foldeddbn.backends import open_backend
from foldeddbn.backends.cpu import backend as cpu
from foldeddbn.backends.cpu import kernels as cpu_kernels
from foldeddbn.errors import UnavailableError
from foldeddbn.host import conditions
from foldeddbn.measure import CheckError, checks, epochs, products, sampling
from foldeddbn.measure.options import Options
from foldeddbn.measure.workloads import Workload

WORK = Workload.of_noise((30, 20, 4), 20, 100)


@pytest.fixture(autouse=True)
def small_ceiling(monkeypatch):
    monkeypatch.setattr(sampling, "CEILING_SIZE", 64)


def test_sound_code_is_timed_and_overall_has_its_own_clock():
    result = epochs.fine_tuning(WORK, open_backend(), "decoder", Options())
    fp, bp, wu, overall = (np.array(samples) for samples in result.series.values())
    assert len(overall) == 7 and (overall > fp + bp + wu).all()
    assert result.notes["data"] == "stand-in" and result.facts["threads"] >= 1


def test_a_wrong_kernel_is_caught(monkeypatch):
    monkeypatch.setattr(cpu_kernels, "SLOPE", cpu_kernels.PLAIN)  # forgets the derivative
    with pytest.raises(CheckError, match="off the float64 reference"):
        epochs.fine_tuning(WORK, open_backend(), "decoder", Options())


@pytest.mark.parametrize("operation", ["product", "layer", "back", "residual"])
def test_a_kernel_that_writes_nothing_is_caught(operation, monkeypatch):
    monkeypatch.setattr(cpu.CpuBackend, operation, lambda *_, **__: None)
    with pytest.raises(CheckError):
        epochs.fine_tuning(WORK, open_backend(), "exact", Options())


def test_one_wrong_element_of_a_product_is_caught(monkeypatch):
    def faulty(self, a, b, out):
        np.matmul(a, b, out=out)
        out[-1, -1] += len(out) == 91

    monkeypatch.setattr(cpu.CpuBackend, "library_product", faulty)
    with pytest.raises(CheckError, match="The product"):
        products.gemm(91, "cpu", "float32", Options())


def test_an_unsynchronised_clock_is_caught(monkeypatch):
    queued = []

    def wait(self):
        while queued:
            time.sleep(queued.pop())

    monkeypatch.setattr(cpu.CpuBackend, "library_product", lambda *_: queued.append(0.05))
    monkeypatch.setattr(cpu.CpuBackend, "take_error", wait)
    with pytest.raises(CheckError, match="does not wait"):
        checks.check_clock(open_backend())


def test_a_check_that_compares_nothing_fails():
    for nothing in (np.zeros(0), np.zeros(3)):
        with pytest.raises(CheckError):
            checks.require_close("It", nothing, nothing, 1)
    with pytest.raises(CheckError):
        checks.require_update([], [], [], "float64")


def test_products_too_large_or_too_slow_are_skipped(monkeypatch):
    with pytest.raises(UnavailableError, match="GiB"):
        products.gemm(10**6, "cpu", "float64", Options())
    monkeypatch.setattr(products, "LONGEST", 0)
    with pytest.raises(UnavailableError, match="--full"):
        products.gemm(64, "cpu", "float64", Options())
    assert len(products.gemm(64, "cpu", "float64", Options(full=True)).series["seconds"]) >= 7


def test_sampling_goes_on_while_the_interval_is_wide(monkeypatch):
    times = iter([1.0] * 7 + [2, 0.5] + [1.0] * 99)
    monkeypatch.setattr(sampling, "timed", lambda *_: next(times))
    steady, scattered = (len(sampling.sample(None, None, 1.0, Options())) for _ in range(2))
    assert steady == 7 < scattered < 20


def test_warnings_give_the_number_and_the_remedy(monkeypatch):
    monkeypatch.setattr(conditions, "get_host_cpu_features", lambda: {"avx512f": True})
    busy, kernel = conditions.warnings({"blas": "openblas", "blas_kernel": "Haswell"}, 1.5)
    assert "1.5 cores" in busy and "256-bit" in kernel and "OPENBLAS_CORETYPE" in kernel
    assert conditions.warnings({"blas": "openblas", "blas_kernel": "SkylakeX"}, 0) == []
