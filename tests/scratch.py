"""Tests run real commands in this scratch copy of the project, with no home files or terminal."""

import json
import os
import re
import shutil
import site
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from foldeddbn.host import cards
from foldeddbn.report import load_results

ROOT = Path(__file__).parents[1]
# Every copy uses the kernels that the tests have compiled, and adds its own to them.
KERNELS = os.environ.get("NUMBA_CACHE_DIR", str(ROOT / "foldeddbn/backends/cpu/__pycache__"))
# Other tests may be writing these files. Finished bytecode is copied with the rest.
NOT_COPIED = shutil.ignore_patterns("*.nbc", "*.tmp.*", "*.pyc.*")
# A short process would spend a third of its time looking for garbage, as it imports and as it ends.
SELDOM_COLLECTING = """
import atexit, gc
gc.set_threshold(200_000)
atexit.register(gc.freeze)
"""
# This toy benchmark exercises the real harness. Its "times" are constants of the commit.
TOY = """
import os
import time
from foldeddbn.errors import UnavailableError
from foldeddbn.harness.benchmark import DEFAULT, OPT_IN, Benchmark
from foldeddbn.measure import Measurement

class Toy(Benchmark):
    version, axes = "1", {"kind": ("plain", "long", "absent", "broken")}
    series = {"fp": "seconds", "bp": "seconds"}

    def tier(self, cell):
        return OPT_IN if cell["kind"] == "long" else DEFAULT

    def cost(self, cell):
        return 99

    def measure(self, kind, options):
        from foldeddbn.toy import FP
        with open(os.environ["TOY_LOG"], "a") as log:
            print(kind, file=log)
        time.sleep(float(os.environ.get("TOY_SLEEP", 0)))
        if kind == "absent" or "TOY_SKIP" in os.environ:
            raise UnavailableError("no such thing")
        assert kind != "broken" and kind != os.environ.get("TOY_FAIL"), "planted"
        scale = 9 if options.quick else float(os.environ.get("TOY_SCALE", 1))
        times = {"fp": scale * FP, "bp": scale}
        jitter = [i / 1e3 for i in range(options.least_samples)]
        series = {name: [t + more for more in jitter] for name, t in times.items()}
        return Measurement(series, {"data": os.environ.get("TOY_DATA", "real")})
"""
# Each of asv's processes would search all installed packages for kinds of benchmark that we do not
# have, and load NumPy for one that we do not use. This sitecustomize.py spares it both.
NO_PLUGINS = """
import sys
if any(word.endswith("benchmark.py") for word in sys.orig_argv[:2]):
    from importlib import metadata
    sys.modules["pympler"] = None
    installed, metadata.distributions = metadata.distributions, list
    import asv_runner.benchmarks
    metadata.distributions = installed
"""
LOADED_BEFORE_FORKING = """
import sys
if "run_server" in sys.argv:
    import foldeddbn.backends.cpu.fused, foldeddbn.host.conditions, foldeddbn.measure.epochs
    from numba.core.registry import cpu_target
    cpu_target.target_context.refresh()
"""
PLAIN = ("-b", "Toy.*plain")


@cache
def canned_probe():
    """Return the start of a `measure/setup.py` that repeats the real one's answer at once."""
    answer = subprocess.check_output([sys.executable, "-m", "foldeddbn.measure.setup"], text=True)
    return f"if __name__ == '__main__':\n    print({answer.strip()!r})\n    raise SystemExit\n"


class Project:
    def __init__(self, tmp_path, one_setup=False):
        """With `one_setup`, asv does not load the libraries before each run to find the setup."""
        if not shutil.which("git"):
            pytest.skip("git is not installed")
        self.path, self.log = tmp_path / "project", tmp_path / "log"
        (tmp_path / "home").mkdir()
        self.env = os.environ | {"HOME": str(tmp_path / "home"), "TOY_LOG": str(self.log)}
        self.env["PYTHONUSERBASE"] = site.getuserbase()
        self.env["NUMBA_CACHE_DIR"] = KERNELS
        self.env["OPENBLAS_THREAD_TIMEOUT"] = "4"  # Idle threads leave the cores to other tests.
        for folder in ("foldeddbn", "benchmarks"):
            shutil.copytree(ROOT / folder, self.path / folder, ignore=NOT_COPIED)
        for name in (
            "asv.conf.json",
            "pyproject.toml",
            "hatch_build.py",
            "README.md",
            "run.py",
            ".gitignore",
            ".gitattributes",
        ):
            shutil.copy(ROOT / name, self.path)
        (self.path / "foldeddbn/COMMIT").write_text("$Format:%H %ct$\n")
        (self.path / "benchmarks/toy.py").write_text(TOY)
        (self.path / "sitecustomize.py").write_text(NO_PLUGINS)
        self.rewrite("foldeddbn/__init__.py", r"\Z", SELDOM_COLLECTING)
        self._sample_briefly()
        if one_setup:
            probe = self.path / "foldeddbn/measure/setup.py"
            probe.write_text(canned_probe() + probe.read_text())
        self.run("git", "init", "-q")
        self.first = self.commit(2)

    def _sample_briefly(self):
        brief = {"RETAKE_SECONDS": 0, "SHORTEST": 0.001, "BUDGET": 0, "CEILING_SIZE": 64}
        for name, value in brief.items():
            self.rewrite("foldeddbn/measure/sampling.py", rf"(?m)^{name} = .*", f"{name} = {value}")
        self.rewrite("foldeddbn/measure/sampling.py", r"0\.05 / timed", "SHORTEST / timed")
        self.rewrite("foldeddbn/measure/products.py", r"n\*\*3, 1, 100", "n**3, 1, 2")

    def run(self, *line, expect=0, cwd=None, **env):
        done = subprocess.run(
            line,
            cwd=cwd or self.path,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + done.stderr

    def asv(self, *args, **options):
        return self.run(sys.executable, "-m", "asv", *args, **options)

    def commit(self, fp):
        (self.path / "foldeddbn/toy.py").write_text(f"FP = {fp}\n")
        self.run("git", "add", "foldeddbn", "benchmarks", "*.*", ".git?*")
        self.run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "Change")
        return self.run("git", "rev-parse", "HEAD").strip()

    def toy(self, folder="results"):
        frame = load_results(self.path / folder).query("benchmark == 'toy.Toy' and series == 'fp'")
        return frame.set_index("kind")

    def foldeddbn(self, *args, **options):
        return self.run(sys.executable, "-m", "foldeddbn", *args, **options)

    def rewrite(self, name, pattern, replacement):
        text, count = re.subn(pattern, replacement, (self.path / name).read_text())
        assert count, pattern
        (self.path / name).write_text(text)

    def configure(self, **settings):
        path = self.path / "asv.conf.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | settings))

    def only_toy(self):
        for name in ("paper", "complexity", "learning", "rivals"):
            (self.path / f"benchmarks/{name}.py").unlink()
        self.rewrite("benchmarks/toy.py", ', "broken"[)]', ")")
        return self.commit(2)

    def with_known_time(self):
        """Run the whole suite on tiny networks and noise, timed by the clock of `known_time`."""
        shutil.copy(ROOT / "tests/known_time.py", self.path)
        (self.path / "benchmarks/toy.py").unlink()
        install = (
            "        import known_time\n"
            "        clock = known_time.install()\n"
            "        if 'contests' in name:\n"
            "            known_time.install_peers(clock)\n"
        )
        self.rewrite("benchmarks/__init__.py", "        taken = sig", install + r"\g<0>")
        if sys.platform == "linux" and not cards.gpus():  # Forking saves most of each start.
            self.configure(launch_method="forkserver")
            self.rewrite("benchmarks/__init__.py", r"\Z", LOADED_BEFORE_FORKING)
        self.rewrite("benchmarks/paper.py", r"HALF_OCTAVES = .*", "HALF_OCTAVES = [64, 128]")
        self.rewrite("benchmarks/paper.py", r"\(128, 512, 2048\)", "(128,)")
        for size, rows in ((784, 60), (625, 120)):
            tiny = f"Experiment((24, 9, 3), 20, {rows}),"
            self.rewrite("foldeddbn/data/paper.py", rf"Experiment\(\({size}.*", tiny)
        self.env["FOLDEDDBN_DATA"] = str(self.path / "no-data")

    def shorten(self):
        """Keep only Figure 4 and the tables, on tiny networks, noise and two sizes of product."""
        for name in ("toy", "complexity", "learning", "rivals"):
            (self.path / f"benchmarks/{name}.py").unlink()
        self.rewrite("benchmarks/paper.py", r"(?s)\nclass Rbm.*", "")
        self.rewrite("benchmarks/paper.py", r"(?s)class FusedGemm.*?(class Epoch)", r"\1")
        self.rewrite("benchmarks/__init__.py", ', "fused"', "")
        self.rewrite("benchmarks/paper.py", r"HALF_OCTAVES = .*", "HALF_OCTAVES = [91, 128]")
        self.rewrite(
            "foldeddbn/data/paper.py", r"Experiment\(\(.*", "Experiment((24, 9, 3), 20, 60),"
        )
        self.rewrite("benchmarks/__init__.py", r'[(]"float32", "float64"[)]', '("float64",)')
        self.rewrite("benchmarks/__init__.py", ', "bfloat16"', "")
        self.env["FOLDEDDBN_DATA"] = str(self.path / "no-data")
        return self.commit(0)
