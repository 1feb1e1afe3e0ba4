"""This script sets up .venv on first use and runs a command, as in `python run.py reproduce`.

`test` runs pytest, `asv` runs asv, and `install` only installs, as in `install cuda12`. Anything
else goes to `foldeddbn`.
"""

from __future__ import annotations

import os
import runpy
import signal
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = Path(os.environ.get("FOLDEDDBN_VENV", ROOT / ".venv")).resolve()
EXTRAS = {"test": ["test"], "gpu-suite": ["gpu-tests"]}  # These commands need pip extras.
CUPY = {"cuda12": "cupy_cuda12x", "cuda13": "cupy_cuda13x"}
# The two builds of CuPy share their files, and either loads CUDA 13's libraries if it finds them.
CLASHES = {
    "cuda12": ["cupy_cuda13x", "nvidia_cublas", "nvidia_cuda_nvrtc"],
    "cuda13": ["cupy_cuda12x"],
}


def python(home: Path) -> str:
    return str(home / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


def succeeds(home: Path, *args: str) -> bool:
    """Run the environment's Python without showing its output."""
    line = [python(home), *args]
    return Path(line[0]).exists() and subprocess.run(line, capture_output=True).returncode == 0


def holds(home: Path, package: str) -> bool:
    folder = "Lib" if os.name == "nt" else "lib/python*"
    return any(home.glob(f"{folder}/site-packages/{package}-*.dist-info"))


def home_for(cuda: str | None) -> Path:
    """Return the environment for this version of CUDA.

    Nodes with different GPUs may share .venv, so a second version gets an environment inside it.
    """
    if cuda and any(holds(HOME, package) for package in CLASHES[cuda]):
        return HOME / cuda
    return HOME


def cuda_for_this_node() -> str | None:
    """Return an extra that runs on this node's GPU, preferring one that is already installed."""
    runnable = runpy.run_path(str(ROOT / "foldeddbn/host/cards.py"))["runnable_extras"]()
    installed = [cuda for cuda in runnable if holds(home_for(cuda), CUPY[cuda])]
    return next(iter(installed or runnable), None)


def create(home: Path) -> None:
    """Create the environment with pip, even if Python lacks ensurepip, as on Debian and Colab."""
    if find_spec("ensurepip"):
        venv.create(home, with_pip=True)
    elif find_spec("pip"):
        venv.create(home)
        pip = [sys.executable, "-m", "pip", "--python", python(home)]
        subprocess.call([*pip, "install", "--quiet", "pip"])
    else:
        sys.exit("This Python has no pip. On Debian or Ubuntu, run `apt install python3-venv`.")


def pip_installs(home: Path, wanted: str) -> bool:
    print(f"Installing {wanted} into {home} ...", flush=True)
    if not succeeds(home, "-m", "pip", "--version"):
        create(home)
    pip = [python(home), "-m", "pip"]
    if subprocess.call([*pip, "install", "--quiet", "--prefer-binary", "--editable", wanted]):
        return False
    for pointer in home.glob("Lib/site-packages/*foldeddbn*.pth"):
        # On Windows, Python before 3.13 reads this UTF-8 file in the local code page.
        pointer.write_text(f"import sys; sys.path.append({str(ROOT)!a})\n", "ascii")
    return True


def install(home: Path, extras: list[str]) -> bool:
    """Install foldeddbn and these extras, and return whether that worked.

    Only what is missing needs a network. A stamp records each part, until the project moves or
    its pyproject.toml changes.
    """
    state = f"{ROOT}\n".encode() + (ROOT / "pyproject.toml").read_bytes()
    stamps = [home / f"installed-{name}" for name in ("foldeddbn", *extras)]
    current = [stamp.exists() and stamp.read_bytes() == state for stamp in stamps]
    if all(current):
        return True
    suffix = f"[{','.join(extras)}]" if extras else ""
    # Without --isolated, a wheel that PIP_FIND_LINKS merely offers would count as installed.
    check = ("-m", "pip", "--isolated", "install", "--dry-run", "--no-index", f"foldeddbn{suffix}")
    installed_by_hand = current[0] and succeeds(home, *check)
    if not (installed_by_hand or pip_installs(home, f"{ROOT}{suffix}")):
        return False
    for stamp in stamps:
        stamp.write_bytes(state)
    return True


def prepare(extras: list[str]) -> int:
    """Run `install`, with which a login node can set up .venv for nodes that have no network."""
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    known = project["optional-dependencies"]
    if unknown := [extra for extra in extras if extra not in known]:
        sys.exit(f"There is no extra called {unknown[0]}. These exist: {', '.join(known)}.")
    named = [cuda for cuda in CUPY if any(extra.endswith(cuda) for extra in extras)]
    if len(named) > 1:
        sys.exit("Install for one version of CUDA at a time. Each gets its own environment.")
    cuda = named[0] if named else cuda_for_this_node()
    home = home_for(cuda)
    if not install(home, sorted({*extras, cuda, "gpu-tests"}) if cuda else extras):
        sys.exit("pip could not install foldeddbn. The README's Platforms section may say why.")
    print(f"{home} is ready.")
    return 0


def main(command: str = "--help", *args: str) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("foldeddbn needs Python 3.11 or newer.")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    if command == "install":
        return prepare(list(args))
    cuda = cuda_for_this_node()
    home = home_for(cuda)
    extras = ([cuda] if cuda else []) + EXTRAS.get(command, [])
    if not install(home, extras):
        remedy = (
            f"If this machine has no network, run `{' '.join(['python run.py install', *extras])}` "
            "on one that shares this folder. The README's Platforms section has other causes."
        )
        if not succeeds(home, "-I", "-c", "import foldeddbn.cli"):
            sys.exit(f"pip could not install foldeddbn. {remedy}")
        print(f"pip failed, so this run uses what is already installed. {remedy}", flush=True)
    pytest = ["pytest", "-n", "2", "--dist", "loadgroup"]
    program = {"test": pytest, "asv": ["asv"]}.get(command, ["foldeddbn", command])
    child = subprocess.Popen(
        [python(home), "-m", *program, *args], cwd=ROOT if command == "test" else None
    )
    # Ctrl-C also reaches the child, so this process ignores it and waits for the child to stop.
    signal.signal(signal.SIGINT, lambda *_: None)
    return child.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
