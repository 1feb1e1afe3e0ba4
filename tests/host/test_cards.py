"""What nvidia-smi says decides the libraries and the machine's name."""

import os

import pytest

from fake_cuda import Host
from foldeddbn.errors import UnavailableError
from foldeddbn.harness import environment
from foldeddbn.host import cards, hardware
from foldeddbn.measure.options import Options
from foldeddbn.measure.ranks import data_parallel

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
