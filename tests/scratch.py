"""Tests run real commands in this scratch copy of the project, with no home files or terminal."""

import json
import os
import re
import shutil
import site
import subprocess
import sys
from pathlib import Path

from foldeddbn.report import load_results

ROOT = Path(__file__).parents[1]
# Other tests may be writing these files. Finished caches are copied with the rest.
HALF_WRITTEN = shutil.ignore_patterns("*.tmp.*", "*.pyc.*")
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
PLAIN = ("-b", "Toy.*plain")


class Project:
    def __init__(self, tmp_path):
        self.path, self.log = tmp_path / "project", tmp_path / "log"
        (tmp_path / "home").mkdir()
        self.env = os.environ | {"HOME": str(tmp_path / "home"), "TOY_LOG": str(self.log)}
        self.env["PYTHONUSERBASE"] = site.getuserbase()
        for folder in ("foldeddbn", "benchmarks"):
            shutil.copytree(ROOT / folder, self.path / folder, ignore=HALF_WRITTEN)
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
        self.rewrite("foldeddbn/measure/sampling.py", r"RETAKE_SECONDS = \d+", "RETAKE_SECONDS = 0")
        self.run("git", "init", "-q")
        self.first = self.commit(2)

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
        self.rewrite("foldeddbn/measure/sampling.py", r"CEILING_SIZE = .*", "CEILING_SIZE = 64")
        self.rewrite("foldeddbn/measure/sampling.py", r"SHORTEST = [\d.]+", "SHORTEST = 0.001")
        self.rewrite("foldeddbn/measure/sampling.py", r"BUDGET = [\d.]+", "BUDGET = 0")
        self.rewrite("benchmarks/__init__.py", r'[(]"float32", "float64"[)]', '("float64",)')
        self.rewrite("benchmarks/__init__.py", ', "bfloat16"', "")
        self.env["FOLDEDDBN_DATA"] = str(self.path / "no-data")
        return self.commit(0)
