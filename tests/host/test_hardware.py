import pytest

from foldeddbn.host import cards, hardware

X86 = "cpu family\t: {}\nmodel\t\t: {}\nmodel name\t: whatever\n"
ARM = "CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x3\nCPU part\t: 0x{}\n"


@pytest.mark.parametrize(
    ("model", "cpuinfo", "name"),
    [
        ("AMD EPYC", X86.format(25, 1), "amd-epyc-f25m1"),
        ("AMD EPYC", X86.format(26, 2), "amd-epyc-f26m2"),
        ("Intel(R) Xeon(R) CPU @ 2.20GHz", X86.format(6, 79), "intel-xeon-f6m79"),
        ("AMD EPYC 7763 64-Core Processor", X86.format(25, 1), "amd-epyc-7763"),
        ("Intel(R) Core(TM) i5-3570K CPU @ 3.40GHz", X86.format(6, 58), "intel-core-i5-3570k"),
        ("aarch64", ARM.format("d0c") * 2, "aarch64-41d0c"),
        ("aarch64", ARM.format("d4f") + ARM.format("d05"), "aarch64-41d05-41d4f"),
        ("Apple M2", "", "apple-m2"),
    ],
)
def test_the_name_tells_generations_apart(model, cpuinfo, name, tmp_path, monkeypatch):
    (tmp_path / "cpuinfo").write_text(cpuinfo)
    monkeypatch.setattr(hardware, "CPUINFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(hardware, "cpu_model", lambda: model)
    monkeypatch.setattr(cards, "gpus", list)
    described = hardware.describe()
    assert described["machine"] == f"{name}-{described['num_cpu']}cpu"
