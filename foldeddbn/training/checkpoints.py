"""A job's state on disk: its run, its best network and its history, in one .npz."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..core.network import Network
from ..core.rbm import Pretraining
from ..core.recipes import Recipe
from ..core.trainer import Run
from ..files import reading
from ..formats import npz
from ..rows import Rows

FULL = "all data: "  # marks a `full_identity`


@dataclass
class History:
    """What a job remembers beside its `Run`. Held-out errors start before the first epoch."""

    identity: str
    pretrained: bool = False
    held_out: list[float] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # in each stage, over all resumptions
    busy_seconds: float = 0  # what other work took of the cores during those seconds
    origins: list[str] = field(default_factory=list)  # each `Job.origin` that spent some of them


def sampled_identity(
    settings: object, pretraining: Pretraining, recipe: Recipe, rows: Rows, start: Network
) -> str:
    """All that a checkpoint of release 0.1.0 knows of its job."""
    known = {name: value for name, value in asdict(pretraining).items() if name != "shuffle"}
    digest = hashlib.sha256(repr((settings, (known, asdict(recipe)))).encode())
    digest.update(rows.sample(256).scaled().tobytes())
    digest.update(start.weights[0].tobytes())
    return digest.hexdigest()


def full_identity(
    sampled: str, settings: object, start: Network, rows: Rows, held_out: Rows | None
) -> str:
    """Adds every row and the other settings, for one reading of the data."""
    digest = hashlib.sha256(repr((sampled, settings, start.gaussian)).encode())
    digest.update(rows.scaling.offset.tobytes() + rows.scaling.span.tobytes())
    for part in filter(None, (rows, held_out)):
        for chunk in part.chunks():
            digest.update(chunk.raw().tobytes())
    return FULL + digest.hexdigest()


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


def is_of_first_release(path: Path | None) -> bool:
    """Such a checkpoint resumes with the defaults that it began with."""
    if path is None or not path.exists():
        return False
    _, _, history = load_checkpoint(path)
    return not history.identity.startswith(FULL)
