"""These trials show how steady the suite is on a machine. Each measures HEAD in a scratch clone.

`python tests/trials.py disturbance` measures Figure 4 on a quiet machine and beside a busy loop.
`python tests/trials.py regressions BENCHMARKS` runs `asv continuous` with and without a slower BP.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from foldeddbn.report import load_results

BUSY = """
import time
while True:
    end = time.monotonic() + 1
    while time.monotonic() < end: pass
    time.sleep(3)
"""
PHASES = "        return forward_propagation, back_propagation, weight_update\n"
SLOWER = """        def slower() -> None:
            from time import perf_counter

            began = perf_counter()
            back_propagation()
            end = began + 1.2 * (perf_counter() - began)
            while perf_counter() < end:
                pass

        return forward_propagation, slower, weight_update
"""


def asv(clone, *args):
    shutil.rmtree(clone / "results", ignore_errors=True)
    line = [sys.executable, "-m", "asv", *args]
    return subprocess.run(line, cwd=clone, capture_output=True, text=True).stdout


def sweep(clone):
    asv(clone, "run", "-b", "paper.Gemm.*cpu")
    return load_results(clone / "results").query("status == 'measured'").set_index("cell")


def disturbance(clone):
    quiet = sweep(clone)
    with subprocess.Popen([sys.executable, "-c", BUSY]) as loop:
        try:
            busy = sweep(clone)
        finally:
            loop.kill()
    busy["gap"] = busy["gflops"] / quiet["gflops"] - 1
    # A second quiet sweep shows the machine's own drift.
    busy["gap when quiet"] = sweep(clone)["gflops"] / quiet["gflops"] - 1
    print(busy[["gflops", "gap", "gap when quiet", "retakes", "disturbed"]].to_string())
    unmarked = busy.loc[~busy["disturbed"], "gap"].abs()
    print(f"{len(quiet)} points when quiet, and {len(busy)} when busy.")
    print(f"{busy['disturbed'].sum()} are marked, and the rest are within {unmarked.max():.1%}.")


def regressions(clone, benchmarks):
    git = ["git", "-c", "user.name=trial", "-c", "user.email="]
    source = clone / "foldeddbn/core/finetuning.py"
    for change, text, runs in (("No change", PHASES, 10), ("BP 20% slower", SLOWER, 5)):
        assert PHASES in source.read_text()
        source.write_text(source.read_text().replace(PHASES, text))
        subprocess.run([*git, "commit", "--allow-empty", "-qam", change], cwd=clone, check=True)
        for _ in range(runs):
            output = asv(clone, "continuous", "-b", benchmarks, "HEAD~1", "HEAD")
            assert "SIGNIFICANTLY" in output, output
            flags = re.findall(r"(?m)^\| [-+] .*\| +([\d.]+) +\| \S+track_(\w+)", output)
            print(f"{change}: {flags or 'nothing flagged'}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["git", "clone", "-q", Path(__file__).parents[1], scratch], check=True)
        trial = {"disturbance": disturbance, "regressions": regressions}[sys.argv[1]]
        trial(Path(scratch), *sys.argv[2:])
