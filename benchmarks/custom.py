"""Each of a user's networks becomes a benchmark with its own name, and so its own history."""

import json
import os
from typing import Any

from foldeddbn.harness.benchmark import DEFAULT, NEVER, Benchmark

from . import DEVICES, PAPER_PRECISIONS, PHASES, call


def _define(name: str, network: dict[str, Any]) -> type:
    """Make one network's class. It runs only if `reproduce --layers` has just described it."""
    members = {
        "__module__": __name__,
        "title": f"Your network {name.removeprefix('Net_')}",
        "source": "# `foldeddbn reproduce --layers` times this network as in Tables III and IV.",
        "version": "2",
        "axes": {"device": DEVICES, "precision": PAPER_PRECISIONS},
        "series": PHASES,
        "tier": lambda self, cell: DEFAULT if network else NEVER,
        "measure": call("foldeddbn.measure.epochs:custom_epoch", **network),
    }
    return type(name, (Benchmark,), members)


# This is `Options.networks`, which not every commit's package has. asv finds classes by name.
for _name, _network in json.loads(os.environ.get("FOLDEDDBN_NETWORKS", "{}")).items():
    globals()[_name] = _define(_name, _network)
