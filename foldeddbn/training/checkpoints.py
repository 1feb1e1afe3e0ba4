"""A checkpoint is one .npz file that holds a job's run, its best network and its history."""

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

FULL = "all data: "  # Every `full_identity` begins with this.


@dataclass
class History:
    """A job keeps this history beside its `Run`. Held-out errors start before the first epoch."""

    identity: str
    pretrained: bool = False
    held_out: list[float] = field(default_factory=list)
    # These are the times of the stages, summed over all resumptions.
    seconds: dict[str, float] = field(default_factory=dict)
    busy_seconds: float = 0  # Other processes used the cores for this long meanwhile.
    # The time was spent under these values of `Job.origin`.
    origins: list[str] = field(default_factory=list)


def sampled_identity(
    settings: object, pretraining: Pretraining, recipe: Recipe, rows: Rows, start: Network
) -> str:
    """Hash the settings and a sample of rows, which identify a checkpoint of release 0.1.0."""
    known = {name: value for name, value in asdict(pretraining).items() if name != "shuffle"}
    digest = hashlib.sha256(repr((settings, (known, asdict(recipe)))).encode())
    digest.update(rows.sample(256).scaled().tobytes())
    digest.update(start.weights[0].tobytes())
    return digest.hexdigest()


def full_identity(
    sampled: str, settings: object, start: Network, rows: Rows, held_out: Rows | None
) -> str:
    """Hash `sampled` with every row and the remaining settings, which reads all data once."""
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
    """Say whether release 0.1.0 wrote this checkpoint, which then resumes with its defaults."""
    if path is None or not path.exists():
        return False
    _, _, history = load_checkpoint(path)
    return not history.identity.startswith(FULL)
