"""A job's state on disk: its run, its best network and its history, in one .npz."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..core.network import Network
from ..core.trainer import Run
from ..files import reading
from ..formats import npz


@dataclass
class History:
    """What a job remembers beside its `Run`. Held-out errors start before the first epoch."""

    identity: str
    pretrained: bool = False
    held_out: list[float] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # in each stage, over all resumptions
    busy_seconds: float = 0  # what other work took of the cores during those seconds
    origins: list[str] = field(default_factory=list)  # each `Job.origin` that spent some of them


def save_checkpoint(path: Path, run: Run, best: Network, history: History) -> None:
    networks = npz.pack(vars(run.network)) | npz.pack(vars(best), "best_")
    notes = json.dumps(asdict(history) | {"errors": run.errors})
    npz.write(path, networks | npz.numbered("moments", run.moments) | {"notes": notes})


def load_checkpoint(path: Path) -> tuple[Run, Network, History]:
    with reading(path, "a checkpoint"):
        archive = npz.read(path)
        notes = json.loads(str(archive["notes"]))
        network = Network(**npz.unpack(archive))
        run = Run(network, notes.pop("errors"), npz.listed("moments", archive))
        return run, Network(**npz.unpack(archive, "best_")), History(**notes)
