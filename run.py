"""Sets up .venv on first use, then runs a command: `python run.py reproduce`, `python run.py test`.

`test` runs pytest, `asv` runs asv, and anything else goes to `foldeddbn`.
"""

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
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PIP = [str(PYTHON), "-m", "pip"]
EXTRAS = {"test": ["test"], "gpu-suite": ["gpu-tests"]}  # by command
# The two builds of CuPy share their files, and it loads CUDA 13's libraries if it finds them.
LIBRARIES = "cuda-nvrtc cuda-runtime cublas cufft curand cusolver cusparse nvjitlink"
CLASHES = {
    "cuda12": ["cupy-cuda13x", *(f"nvidia-{name}" for name in LIBRARIES.split())],
    "cuda13": ["cupy-cuda12x"],
}


def create() -> None:
    """Debian's Python, and so Colab's, comes without ensurepip."""
    if find_spec("ensurepip"):
        venv.create(HOME, with_pip=True)
    elif find_spec("pip"):
        venv.create(HOME)
        subprocess.call([sys.executable, "-m", "pip", "--python", PYTHON, "install", "-q", "pip"])
    else:
        sys.exit("This Python has no pip. On Debian or Ubuntu: apt install python3-venv")


def install(extras: list[str]) -> None:
    state = f"{ROOT}\n".encode() + (ROOT / "pyproject.toml").read_bytes()
    stamps = [HOME / f"installed-{name}" for name in ("foldeddbn", *extras)]
    if all(stamp.exists() and stamp.read_bytes() == state for stamp in stamps):
        return
    wanted = f"{ROOT}[{','.join(extras)}]" if extras else str(ROOT)
    print(f"Installing {wanted} into {HOME} ...", flush=True)
    if not PYTHON.exists() or subprocess.run([*PIP, "--version"], capture_output=True).returncode:
        create()
    for cuda in CLASHES.keys() & extras:
        subprocess.run([*PIP, "uninstall", "--yes", *CLASHES[cuda]], capture_output=True)
        for name in CLASHES:
            (HOME / f"installed-{name}").unlink(missing_ok=True)
    if subprocess.call([*PIP, "install", "--quiet", "--prefer-binary", "--editable", wanted]):
        sys.exit("pip could not install foldeddbn. The README's Platforms section may say why.")
    for pointer in HOME.glob("Lib/site-packages/*foldeddbn*.pth"):
        # On Windows, Python before 3.13 reads this UTF-8 file in the local code page.
        pointer.write_text(f"import sys; sys.path.append({str(ROOT)!a})\n", "ascii")
    for stamp in stamps:
        stamp.write_bytes(state)


def main(command: str = "--help", *args: str) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("foldeddbn needs Python 3.11 or newer.")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    cuda = runpy.run_path(str(ROOT / "foldeddbn/host/cards.py"))["cuda_extras"]()
    install(cuda + EXTRAS.get(command, []))
    program = {"test": ["pytest", "-n", "2"], "asv": ["asv"]}.get(command, ["foldeddbn", command])
    child = subprocess.Popen(
        [PYTHON, "-m", *program, *args], cwd=ROOT if command == "test" else None
    )
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the child, which ends in order
    return child.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
