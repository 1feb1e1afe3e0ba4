"""Planted faults must get no time."""

import time

import numpy as np
import pytest

from foldeddbn import Recipe
from foldeddbn.backends import open_backend
from foldeddbn.backends.cpu import backend as cpu
from foldeddbn.errors import UnavailableError
from foldeddbn.host import conditions
from foldeddbn.measure import CheckError, checks, epochs, products, sampling, step_checks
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
    monkeypatch.setattr(cpu, "SLOPE", cpu.SCALE)  # The kernel forgets the derivative.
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
    sound, wrong = products.gemm([64, 91], "cpu", "float32", Options(quick=True))
    assert isinstance(wrong, CheckError) and "The product" in str(wrong) and sound.series["seconds"]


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
    monkeypatch.setattr(products, "LONGEST", 0)
    slow, large = products.gemm([64, 10**6], "cpu", "float64", Options())
    assert isinstance(large, UnavailableError) and "GiB" in str(large) and "FULL=1" in str(slow)
    assert len(products.gemm([64], "cpu", "float64", Options(full=True))[0].series["seconds"]) >= 7


RECIPES = {
    "adam": Recipe(batch_size=20, weight_decay=0.1),
    "momentum": Recipe(1, 20, "sgd", momentum=0.9, weight_decay=0.1),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("optimizer", RECIPES)
def test_each_optimizer_passes_its_check(engine, optimizer, dtype):
    tuner = WORK.tuner(open_backend(dtype=dtype, **engine), "exact", RECIPES[optimizer])
    step_checks.check_step(tuner)
    assert not any(tuner.backend.download(moment).any() for moment in tuner.optimizer.moments)


@pytest.mark.parametrize("fault", ["does nothing", "forgets a moment", "ignores its moments"])
@pytest.mark.parametrize("optimizer", RECIPES)
def test_a_faulty_optimizer_is_caught(optimizer, fault, monkeypatch):
    kernel = getattr(cpu.CpuBackend, optimizer)

    def faulty(backend, w, g, moment, *rest):
        if fault == "ignores its moments":
            backend.residual(moment, moment, moment, slope=False)  # It becomes zero.
        if fault != "does nothing":
            kernel(backend, w, g, moment.copy() if fault == "forgets a moment" else moment, *rest)

    monkeypatch.setattr(cpu.CpuBackend, optimizer, faulty)
    with pytest.raises(CheckError):
        WORK.check(open_backend(), RECIPES[optimizer])


def test_the_default_recipe_gets_no_time_without_adam(monkeypatch):
    monkeypatch.setattr(Workload, "of_paper", lambda name: WORK)
    assert min(epochs.default_recipe("cpu", Options()).series["wu"]) > 0
    monkeypatch.setattr(cpu.CpuBackend, "adam", lambda *_: None)
    with pytest.raises(CheckError):
        epochs.default_recipe("cpu", Options())


def test_a_feed_that_never_moves_on_is_caught(monkeypatch):
    steps = cpu.CpuFeed.steps
    monkeypatch.setattr(
        cpu.CpuFeed, "steps", lambda feed, order, plan: steps(feed, order % 20, plan)
    )
    with pytest.raises(CheckError, match="second batch"):
        epochs.fine_tuning(WORK, open_backend(), "decoder", Options())


def test_warnings_give_the_number_and_the_remedy(monkeypatch):
    monkeypatch.setattr(conditions, "get_host_cpu_features", lambda: {"avx512f": True})
    busy, kernel = conditions.warnings(
        {"blas": "openblas", "blas_kernel": "Haswell", "threads": 999}, 99.5
    )
    assert "99.5 cores" in busy and "256-bit" in kernel and "OPENBLAS_CORETYPE" in kernel
    assert conditions.warnings({"blas": "openblas", "blas_kernel": "SkylakeX"}, 0) == []
