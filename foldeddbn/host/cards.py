"""The NVIDIA cards that the driver reports. `run.py` reads this before anything is installed."""

import shutil
import subprocess
from functools import cache
from typing import NamedTuple

FIRST_CUDA_13_DRIVER = 580


class Gpu(NamedTuple):
    name: str
    driver: str


@cache
def gpus() -> list[Gpu]:
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True)
    lines = [] if answer.returncode else answer.stdout.splitlines()
    return [Gpu(*line.rsplit(", ", 1)) for line in lines if ", " in line]


def cuda_extras() -> list[str]:
    """The extra that brings the CuPy for this driver, if there is a card."""
    majors = [int(gpu.driver.split(".")[0]) for gpu in gpus()[:1]]
    return ["cuda13" if major >= FIRST_CUDA_13_DRIVER else "cuda12" for major in majors]
