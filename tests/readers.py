"""Make five readers' results folders, from the project's results and invented ones."""

import shutil
from pathlib import Path

from invented import epochs, record, sweep

RECORDED = Path(__file__).parents[1] / "results"
PINNED = {  # The readers have the project's results from these machines and commits.
    "amd-epyc-f25m1-2cpu": ["d1a26db5"],
    "amd-epyc-f26m2-2cpu": ["e71fe4fc", "5427e5fe", "f029d759", "3c70e8dd"],
}
ZEN_5 = {"cpu": "AMD EPYC", "generation": "f26m2", "num_cpu": "2", "ram": "24GB", "gpu": "none"}
LAPTOP = {"cpu": "Intel(R) Core(TM) i7-1260P CPU @ 2.10GHz", "num_cpu": "8", "ram": "16GB"}
LOADED = {"python": "3.12.1", "blas": "openblas", "blas_version": "0.3.30"}
CARD = {"gpu": "Tesla T4", "cuda_runtime": 12040, "cublas": 120405, "cupy": "14.0.1"}
CPU_TIMES = {"mnist_cpu": 5.0, "olivetti_cpu": 30.0}


def _own(folder, machine, hardware, values, setup, failure=None, **more):
    cores = int(hardware["num_cpu"])
    facts = LOADED | {"cpu": hardware["cpu"], "threads": cores, "usable_cores": cores}

    def note(cell):
        if failure and cell.get("network") == "olivetti":
            return {"status": "failed", "reason": failure, "facts": facts}
        return {"facts": {"cpu": hardware["cpu"]} | CARD if cell["device"] == "gpu" else facts}

    setup = f"py3.11-openblas-{setup}"
    date = 1_800_000_000_000
    record(
        folder, machine, date, values, note, setup, commit="ab12" * 10, hardware=hardware, **more
    )


def on_our_hardware(folder):
    values = epochs(**CPU_TIMES) | sweep(cpu=170)
    _own(folder, "amd-epyc-f26m2-2cpu", ZEN_5, values, "SkylakeX-2t-9e660a")


def on_other_hardware(folder):
    values = epochs(mnist_cpu=20, olivetti_cpu=120) | sweep(cpu=40)
    three = {"samples": (0.9, 1, 1.02), "interval": (0.1, 1.9)}
    _own(folder, "intel-core-i7-1260p-8cpu", LAPTOP, values, "Haswell-8t-0a1b2c", **three)


def with_a_gpu(folder):
    values = epochs(**CPU_TIMES, mnist_gpu=0.5, olivetti_gpu=6) | sweep(cpu=100, gpu=1500)
    hardware = LAPTOP | {"gpu": "Tesla T4"}
    _own(folder, "intel-core-i7-1260p-8cpu-tesla-t4", hardware, values, "Haswell-8t-0a1b2c")


def with_a_failed_cell(folder):
    values = epochs(mnist_cpu=20, olivetti_cpu=None) | sweep(cpu=40)
    failure = "CheckError: The update of parameter 0 is off the float64 reference."
    _own(folder, "intel-core-i7-1260p-8cpu", LAPTOP, values, "Haswell-8t-0a1b2c", failure)


def with_no_results(folder):
    pass


READERS = (on_our_hardware, on_other_hardware, with_a_gpu, with_a_failed_cell, with_no_results)


def results_of(reader, folder):
    """Copy the PINNED results, so that newer ones change no figure, and add the reader's."""
    for machine, commits in PINNED.items():
        (folder / machine).mkdir(parents=True)
        for name in ("machine.json", *(f"{commit}-*" for commit in commits)):
            for path in (RECORDED / machine).glob(name):
                shutil.copy(path, folder / machine)
    shutil.copy(RECORDED / "benchmarks.json", folder)
    reader(folder)
    return folder
