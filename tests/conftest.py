import gc
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from hypothesis import settings

from foldeddbn import Network
from foldeddbn.backends import open_backend
from foldeddbn.backends.cuda import backend as cuda
from foldeddbn.backends.cuda import card
from foldeddbn.core.rbm import initial_network
from foldeddbn.data import paper
from foldeddbn.errors import UnavailableError
from foldeddbn.measure import sampling
from scratch import Project
from stand_in import environment

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests/fixtures"
settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(200_000)  # Looking for garbage would otherwise take a tenth of the time.
if "FOLDEDDBN_DATA" in os.environ:
    os.environ["FOLDEDDBN_DATA"] = os.path.abspath(os.environ["FOLDEDDBN_DATA"])


@pytest.fixture(autouse=True)
def no_retakes(monkeypatch):
    """Tests run side by side, and so disturb each other."""
    monkeypatch.setattr(sampling, "RETAKE_SECONDS", 0)


@pytest.fixture
def gpu():
    """Skips the test unless there is a card, or this Python runs on the stand-in for one."""
    if not environment.is_running():  # There, a card that does not open is a failure.
        gpu_backend("float32", "plain")


@pytest.fixture
def stand_in(monkeypatch):
    """The stand-in's package, for a test that watches it or plants a fault in it."""
    if not environment.is_running():
        pytest.skip("it runs only on the stand-in for a GPU")
    monkeypatch.setattr(cuda, "open_card", cache(card.Card))  # A card remembers a fault.
    import_module("cupy")
    return import_module("stand_in")


def stand_in_python(cuda=13):
    """The Python that runs on the stand-in for a GPU. Without it, the test is skipped."""
    if reason := environment.obstacle():
        pytest.skip(reason)
    if not environment.is_built(cuda):
        option = " --card P100" if cuda == 12 else ""
        pytest.skip(f"`python -m tests.stand_in{option}` builds the stand-in for a GPU.")
    return environment.python(cuda)


def gpu_backend(precision, launch=None):
    """Skips the test if there is no card, or the card lacks this precision."""
    try:
        return open_backend("gpu", precision, launch)
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(
    params=["cpu fused", "cpu plain"]
    + [pytest.param(f"gpu {launch}", marks=pytest.mark.gpu) for launch in ("plain", "graph")]
)
def engine(request):
    """Keywords for `pretrain`, `finetune` and `open_backend`."""
    device, launch = request.param.split()
    if device == "gpu":
        request.getfixturevalue("gpu")
    return {"device": device, "launch": launch}


def real(name, split="train"):
    try:
        return paper.load(name, split)
    except UnavailableError as error:
        pytest.skip(str(error))


def sample_file(name):
    path = paper.folder().parent / "samples" / name
    if not path.exists():
        pytest.skip(f"there is no samples/{name} beside FOLDEDDBN_DATA")
    return path


def random_network(sizes, seed=0, **options):
    net, rng = initial_network(sizes, seed, "f8"), np.random.default_rng(seed + 1)
    return Network(
        [5 * w for w in net.weights], [rng.normal(0, 0.3, len(b)) for b in net.biases], **options
    )


def pixels(rows, columns, seed=0):
    """Rows in [0, 1] with some structure to learn."""
    rng = np.random.default_rng(seed)
    return 1 / (1 + np.exp(-rng.normal(size=(rows, 3)) @ rng.normal(size=(3, columns))))


def parameters(net):
    return np.concatenate([p.ravel() for p in net.weights + net.biases])


def command(*args, launcher=(), **options):
    """`foldeddbn ...` in a process of its own."""
    line = [*launcher, sys.executable, "-m", "foldeddbn", *map(str, args)]
    return subprocess.run(line, capture_output=True, text=True, timeout=600, **options)


@pytest.fixture
def page():
    """A tab in Chromium, which can reach no host but loopback."""
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    flags = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield browser.new_page()
        browser.close()


@contextmanager
def served(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
