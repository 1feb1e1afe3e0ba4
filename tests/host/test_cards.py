"""The answers of nvidia-smi decide which libraries are installed, and the machine's name."""

import os
import sys

import pytest

from foldeddbn.backends import open_backend
from foldeddbn.errors import UnavailableError
from foldeddbn.harness import environment
from foldeddbn.host import cards, hardware
from foldeddbn.measure.options import Options
from foldeddbn.measure.ranks import data_parallel
from stand_in.host import Host

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-in for nvidia-smi is a script")
MIXED = [("V100", 7.0), ("A100", 8.0)]


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(**host):
        monkeypatch.setenv("PATH", Host(**host).install(tmp_path)["PATH"])

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    cards.gpus.cache_clear()
    yield install
    cards.gpus.cache_clear()


@pytest.mark.parametrize(
    ("host", "extras"),
    [
        ({"driver": "550.54.15", "cards": [("T4", 7.5)]}, ["cuda12"]),
        ({"cards": [("T4", 7.5)]}, ["cuda13"]),
        ({"cards": [("V100", 7.0)]}, ["cuda12"]),
        ({"cards": [("RTX 5090, Founders", 12.0)]}, ["cuda13"]),
        ({"cards": MIXED}, ["cuda12"]),
        ({"driver": "N/A"}, ["cuda12"]),
        ({"cards": [("P100", 6.0)]}, ["cuda12"]),
        ({"cards": [("GTX 980", 5.2)]}, []),
        ({"driver": "470.82", "cards": [("K80", 3.7)]}, []),
    ],
)
def test_the_extra_suits_the_driver_and_every_card(install, host, extras):
    install(**host)
    assert cards.cuda_extras() == extras and cards.in_use().name.endswith("stand-in")


@pytest.mark.parametrize(
    ("chosen", "name", "count"),
    [("1", "A100", 1), ("1, 0", "A100", 2), ("GPU-1f", "A100", 1), ("0,7,1", "V100", 1)]
    + [("", "V100", 0), ("-1", "V100", 0)],
)
def test_the_machine_is_named_after_the_visible_card(install, chosen, name, count, monkeypatch):
    install(cards=MIXED)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
    assert (hardware.describe()["gpu"], len(cards.visible())) == (f"{name} stand-in", count)


@pytest.mark.parametrize(
    ("chosen", "name"),
    [
        (None, "A100 stand-in MIG 3g.20gb"),
        ("1", "A100 stand-in MIG 3g.20gb"),
        ("GPU-1f00d", "A100 stand-in MIG 3g.20gb"),
        ("MIG-1f00d", "A100 stand-in MIG 1g.5gb"),
        ("MIG-1f00d,MIG-0f00d", "A100 stand-in MIG 1g.5gb"),
        ("GPU-0f00d", "V100 stand-in"),
    ],
)
def test_a_mig_slice_is_a_machine_of_its_own(install, chosen, name, monkeypatch):
    install(cards=MIXED, slices=["3g.20gb", "1g.5gb"])
    if chosen:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
    assert [gpu.name for gpu in cards.visible()] == [name]
    described = hardware.describe()
    assert described["gpu"] == name
    assert described["machine"].endswith(name.lower().replace(" ", "-").replace(".", "-"))


@pytest.mark.parametrize(
    ("complaint", "remedy"),
    [
        (
            "Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 580",
            "restart the machine",
        ),
        ("NVIDIA-SMI has failed because it couldn't communicate with the driver.", "reinstall"),
        ("No devices were found", "ask for a GPU"),
    ],
)
def test_a_broken_driver_gives_its_message_and_a_remedy(install, complaint, remedy, monkeypatch):
    install(complaint=complaint)
    assert complaint.replace("\n", " ") in cards.problem() and remedy in cards.problem()
    monkeypatch.setitem(sys.modules, "cupy", None)  # run.py would not have installed CuPy.
    with pytest.raises(UnavailableError) as refusal:
        open_backend("gpu")
    assert str(refusal.value) == cards.problem()


def test_a_driver_that_hangs_is_reported(install, tmp_path, monkeypatch):
    install()
    (tmp_path / "bin/nvidia-smi").write_text("#!/bin/sh\nexec sleep 5\n")
    monkeypatch.setattr(cards, "PATIENCE", 0.05)
    assert "timed out" in cards.problem()


def test_a_broken_driver_is_asked_only_once(install, tmp_path):
    install()
    asked = tmp_path / "asked"
    (tmp_path / "bin/nvidia-smi").write_text(f'#!/bin/sh\necho "$@" >> "{asked}"\nexit 9\n')
    assert not cards.gpus() and cards.problem() and cards.problem()
    assert asked.read_text() == "-L\n"


def test_wsl_has_nvidia_smi_off_the_path(install, tmp_path, monkeypatch):
    install()
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(cards, "WSL_FOLDER", str(tmp_path / "bin"))
    assert cards.in_use().name == "A100 stand-in" and cards.problem() is None


@pytest.mark.parametrize(
    ("vendor", "kind", "is_a_card"),
    [("0x10de", "0x030200", True), ("0x10de", "0x040300", False), ("0x8086", "0x030000", False)],
)
def test_a_card_with_no_driver_is_noticed(install, vendor, kind, is_a_card, tmp_path, monkeypatch):
    (device := tmp_path / "0000:01:00.0").mkdir()
    (device / "vendor").write_text(f"{vendor}\n")
    (device / "class").write_text(f"{kind}\n")
    monkeypatch.setattr(cards, "PCI_DEVICES", tmp_path)
    monkeypatch.setattr(cards, "nvidia_smi", lambda *args: None)
    assert ("install NVIDIA's driver" in str(cards.problem())) == is_a_card
    assert is_a_card or cards.problem() is None


def test_no_more_ranks_start_than_there_are_cards(install):
    install(cards=MIXED)
    with pytest.raises(UnavailableError, match="has 2 GPUs"):
        data_parallel("strong", 4, "gpu", Options())


@pytest.mark.parametrize(("version", "missing"), [("13.6.0", True), ("14.0.1", False)])
def test_asv_does_not_take_an_old_cupy(install, version, missing, tmp_path, monkeypatch):
    install()
    (info := tmp_path / f"cupy_cuda12x-{version}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: cupy-cuda12x\nVersion: {version}\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert environment._missing_requirements() == missing
