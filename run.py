"""Sets up .venv on first use, then runs a command: `python run.py reproduce`, `python run.py test`.

`test` runs pytest, `asv` runs asv, and anything else goes to `foldeddbn`.
"""

import os
import runpy
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = Path(os.environ.get("FOLDEDDBN_VENV", ROOT / ".venv"))
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(extras: list[str]) -> None:
    wanted = f"{ROOT}[{','.join(extras)}]" if extras else str(ROOT)
    stamp, state = (
        HOME / f"installed-{'-'.join(extras)}",
        wanted + (ROOT / "pyproject.toml").read_text(),
    )
    if not (stamp.exists() and stamp.read_text() == state):
        print(f"Installing into {HOME} ...", flush=True)
        if not PYTHON.exists():
            venv.create(HOME, with_pip=True)
        if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "--editable", wanted]):
            sys.exit("pip could not install foldeddbn.")
        stamp.write_text(state)


def main(command: str = "--help", *args: str) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("foldeddbn needs Python 3.11 or newer.")
    cuda = runpy.run_path(str(ROOT / "foldeddbn/host/cards.py"))["cuda_extras"]()
    install(cuda + ["test"] * (command in ("test", "gpu-suite")))
    program = {"test": ["pytest"], "asv": ["asv"]}.get(command, ["foldeddbn", command])
    child = subprocess.Popen(
        [PYTHON, "-m", *program, *args], cwd=ROOT if command == "test" else None
    )
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the child, which ends in order
    return child.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
