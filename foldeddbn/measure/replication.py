"""The paper's own runs: pre-training and 200 epochs, continued from a checkpoint."""

import base64
import hashlib
from pathlib import Path

import numpy as np

from ..backends import open_backend
from ..core.rbm import Pretraining
from ..data import paper
from ..host.revision import PACKAGE
from ..training.job import Job, Report
from . import Measurement
from .options import Options
from .workloads import Workload

ENGINE = ("rows.py", "backends/**/*.[pc][yu]", "core/*.py", "data/*.py", "training/*.py")


def _checkpoint(folder: Path, cell: str) -> Path:
    """Named after the engine's source, so that no run continues another commit's arithmetic."""
    files = sorted(file for pattern in ENGINE for file in PACKAGE.glob(pattern))
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{cell}-{digest[:12]}.checkpoint"


def replicate(
    network: str, device: str, precision: str, options: Options, report: Report = lambda *_: None
) -> Measurement:
    backend = open_backend(device, precision)
    work = Workload.of_paper(network, real_only=True)
    work.check(backend)
    net, rows = work.start(backend)
    path = _checkpoint(Path(options.checkpoints), f"{network}-{device}-{precision}")
    job = Job(backend, net, rows, Pretraining(), paper.recipe(work.batch_size), checkpoint=path)
    run = job.train(report)
    test = paper.load(network, "test")
    series = {
        "before": [job.best.error(rows, device)],
        "after": [run.network.error(rows, device)],
        "test": [run.network.error(test, device)],
        "seconds": [sum(job.history.seconds.values())],
    }
    shown = test[np.random.default_rng(0).choice(len(test), 10, replace=False)]
    pictures = np.array([net.decode(net.encode(shown)) for net in (job.best, run.network)])
    pixels = (255 * pictures).round().astype("u1")
    notes = {
        "data": "real",
        "curve": [round(error, 4) for error in run.errors],
        "reconstructions": base64.b64encode(pixels.tobytes()).decode(),
    }
    return Measurement(series, notes, backend.describe())
