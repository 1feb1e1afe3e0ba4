"""This module finds CuPy and NVIDIA's libraries, or says why the card cannot be used."""

from typing import Any

from ...errors import UnavailableError
from ...host import cards
from . import cublas


def _not_listed() -> UnavailableError:
    return UnavailableError(cards.problem() or "There is no NVIDIA GPU here.")


def _unavailable(cause: str) -> UnavailableError:
    card = cards.in_use()
    if card is None:
        return _not_listed()
    if extras := cards.cuda_extras():
        remedy = f"use `python run.py`, or install only the {extras[0]} extra in a new environment"
        return UnavailableError(f"The GPU cannot be used, as {cause}: {remedy}.")
    driver, capability = cards.NEEDS[12]
    return UnavailableError(
        f"The GPU ({card.name}, driver {card.driver}, capability {card.capability}) is too old: it "
        f"takes driver {driver} and capability {capability}."
    )


def _refused(cupy: Any, error: RuntimeError) -> UnavailableError:
    """Return an error that gives the likely reason why CUDA has refused to count the cards."""
    if not cards.gpus():
        return _not_listed()
    if not cupy.cuda.runtime.driverGetVersion():
        cause = "the driver's libcuda is not found"
        remedy = "add its folder to LD_LIBRARY_PATH, or start the container with `--gpus all`"
    elif "cudaErrorInsufficientDriver" in str(error):
        return _unavailable("CuPy's CUDA is newer than the driver")
    elif not cards.visible():
        cause = "CUDA_VISIBLE_DEVICES hides it"
        remedy = "unset that variable, or set it to a number that `nvidia-smi -L` lists"
    else:
        cause = f'CUDA says "{error}"'
        remedy = "restart the machine, and then reinstall NVIDIA's driver"
    return UnavailableError(f"The GPU cannot be used, as {cause}: {remedy}.")


def load_cupy() -> Any:
    """Import CuPy, and make sure that it sees a card."""
    try:
        import cupy
    except ImportError as error:
        missing = error.name == "cupy"
        raise _unavailable(f"CuPy {'is not installed' if missing else 'is broken'}") from error
    if int(cupy.__version__.partition(".")[0]) < 14:
        raise _unavailable(f"CuPy {cupy.__version__} is older than 14")
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise _refused(cupy, error) from error
    return cupy


def require_matching(cupy: Any, capability: float) -> None:
    """Check that CuPy's CUDA supports the card, and that NVRTC and cuBLAS have the same version.

    Where CUDA 12 and 13 are both installed, CuPy loads the libraries of 13, even if it is for 12.
    """
    major = cupy.cuda.runtime.runtimeGetVersion() // 1000
    if capability < cards.NEEDS.get(major, (0, 0))[1]:
        raise _unavailable(f"CUDA {major} does not support its capability, {capability}")
    versions = {"NVRTC": lambda: cupy.cuda.nvrtc.getVersion()[0], "cuBLAS": cublas.major_version}
    for name, version in versions.items():
        try:
            found = version()
        except (ImportError, OSError, RuntimeError) as error:
            raise _unavailable(f"{name} is missing") from error
        if found != major:
            raise _unavailable(f"CuPy is for CUDA {major} and loads {name} {found}")
