"""This module repeats the paper's training runs, which are pre-training and then 200 epochs."""

import base64
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..backends import open_backend
from ..core.rbm import Pretraining, initial_network
from ..data import paper
from ..host import hardware, revision
from ..training.job import Job, OnEpoch
from . import Measurement, setup
from .options import Options
from .workloads import Workload

ENGINE = ("rows.py", "backends/**/*.[pc][yu]", "core/*.py", "data/*.py", "training/*.py")
AS_HINTON = Pretraining(shuffle=False)
OTHER_SEEDS = (1, 2)  # These seeds repeat only the pre-training, to show how its error varies.


def _checkpoint(folder: Path, cell: str) -> Path:
    """Return a checkpoint's path, which depends on the training code, the machine and the setup.

    A run therefore never continues from one whose arithmetic was different.
    """
    files = [file for pattern in ENGINE for file in revision.PACKAGE.glob(pattern)]
    where = json.dumps([hardware.describe(), setup.loaded()], sort_keys=True)
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{cell}-{revision.digest(files, where)}.checkpoint"


def replicate(
    network: str, device: str, precision: str, options: Options, report: OnEpoch = lambda *_: None
) -> Measurement:
    backend = open_backend(device, precision)
    work = Workload.of_paper(network, real_only=True)
    recipe = paper.recipe(work.batch_size)
    work.check(backend, recipe)
    net, rows = work.start(backend)
    path = _checkpoint(Path(options.checkpoints), f"{network}-{device}-{precision}")
    code = revision.current()
    origin = code.commit[:8] + (" (dirty)" if code.dirty else "") if code else "an unknown commit"
    job = Job(backend, net, rows, AS_HINTON, recipe, checkpoint=path, origin=origin)
    run = job.train(report)
    test = paper.load(network, "test")
    series = {
        "before": [job.best.error(rows, device)],
        "after": [run.network.error(rows, device)],
        "test": [run.network.error(test, device)],
        "seconds": [sum(job.history.seconds.values())],
    }
    for seed in OTHER_SEEDS:
        start = initial_network(work.sizes, seed, backend.dtype)
        own_path = path.with_stem(f"{path.stem}-seed{seed}")
        other = Job(
            backend, start, rows, AS_HINTON, replace(recipe, epochs=0), seed, checkpoint=own_path
        )
        series["before"].append(other.train(report).network.error(rows, device))
    shown = paper.examples(test)
    pictures = np.array([net.decode(net.encode(shown)) for net in (job.best, run.network)])
    pixels = (255 * pictures).round().astype("u1")
    notes: dict[str, Any] = {
        "busy_cores": round(max(0, job.history.busy_seconds) / series["seconds"][0], 2),
        "data": "real",
        "curve": [round(error, 4) for error in run.errors],
        "reconstructions": base64.b64encode(pixels.tobytes()).decode(),
    }
    if job.history.origins != [origin]:
        del series["seconds"]
        spent = " and ".join(job.history.origins)
        notes["skipped"] = {
            "seconds": f"The training ran at {spent}. To time this commit, delete {path.name}."
        }
    return Measurement(series, notes, backend.describe())
