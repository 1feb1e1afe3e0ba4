"""A user's own network, when `foldeddbn reproduce --layers` has described one.

Each network is a benchmark of its own name, so it disturbs no other series.
"""

import json
import os
from typing import Any

from foldeddbn.harness.benchmark import DEFAULT, Benchmark
from foldeddbn.measure import NETWORK, Measurement

from . import DEVICES, PAPER_PRECISIONS, PHASES


def _define(name: str, **network: Any) -> None:
    def measure(self: Benchmark, **cell: Any) -> Measurement:
        from foldeddbn.measure.epochs import custom_epoch

        return custom_epoch(**network, **cell)

    members = {
        "__module__": __name__,
        "version": "1",
        "axes": {"device": DEVICES, "precision": PAPER_PRECISIONS},
        "series": PHASES,
        "tier": lambda self, cell: DEFAULT,
        "measure": measure,
    }
    globals()[name] = type(name, (Benchmark,), members)


if NETWORK in os.environ:
    _define(**json.loads(os.environ[NETWORK]))
