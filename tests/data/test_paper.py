import gzip
import hashlib
import shutil

import numpy as np
import pytest
from scipy import ndimage

from conftest import real, served
from foldeddbn import UserError
from foldeddbn.backends import open_backend
from foldeddbn.data import faces, paper
from foldeddbn.errors import UnavailableError
from foldeddbn.measure import replication
from foldeddbn.measure.options import Options
from foldeddbn.rows import Rows
from foldeddbn.training.pca import PCA


def test_mnist_has_the_known_pca_error():
    train, test = real("mnist"), real("mnist", "test")
    assert (train.shape, test.shape) == ((60_000, 784), (10_000, 784))
    pca = PCA.of(Rows.of(train, None), 30, open_backend())
    assert pca.error(Rows.of(test, None)) == pytest.approx(13.866, abs=0.001)


def test_the_extended_faces():
    train, test = real("olivetti"), real("olivetti", "test")
    assert (train.shape, test.shape) == ((108_000, 625), (36_000, 625))
    assert train.min() >= 0 and train.max() <= 1
    rows = Rows.of(train, None).sample(10_000)
    assert PCA.of(rows, 30, open_backend()).error(rows) == pytest.approx(2.28, rel=0.15)


def test_a_turned_face_matches_scipy():
    face = (255 * ndimage.gaussian_filter(np.random.default_rng(0).random((64, 64)), 2)).astype(
        "u1"
    )
    turned = ndimage.shift(ndimage.rotate(face / 255, 30, reshape=False), -0.5)[9:54, 9:54]
    expected = np.kron(turned, np.ones((5, 5))).reshape(25, 9, 25, 9).mean(axis=(1, 3))
    assert abs(faces.extend(face[None])[29].reshape(25, 25) - expected).max() < 0.01


def test_stand_ins_serve_timings_but_no_error_figure(tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDEDDBN_DATA", str(tmp_path))
    X, source = paper.load_for_timing("mnist")
    assert (X.shape, source) == ((60_000, 784), "stand-in")
    with pytest.raises(UnavailableError, match="foldeddbn fetch"):
        replication.replicate("mnist", "cpu", "float32", Options())


@pytest.mark.parametrize("name", paper.SHA256)
def test_a_damaged_file_is_named(name, tmp_path, monkeypatch):
    real("mnist", "test")
    shutil.copytree(paper.folder(), tmp_path / "data", copy_function=shutil.copyfile)
    monkeypatch.setenv("FOLDEDDBN_DATA", str(tmp_path / "data"))
    (tmp_path / "data" / name).write_bytes((tmp_path / "data" / name).read_bytes()[:9999])
    with pytest.raises(UserError, match=f"{name.split('/')[1]} is damaged"):
        paper.source(name.split("/")[0])


def test_fetch_checks_sums_and_tries_each_address(tmp_path, monkeypatch):
    content = gzip.compress(bytes([0, 0, 8, 3, 0, 0, 0, 1, 0, 0, 0, 28, 0, 0, 0, 28, *[7] * 784]))
    (tmp_path / "good").write_bytes(content)
    (tmp_path / "bad").write_bytes(content[:-1])
    with served(tmp_path) as address:
        urls = [address + name for name in ("missing", "bad", "good")]
        monkeypatch.setenv("FOLDEDDBN_DATA", str(tmp_path / "data"))
        checksum, target = hashlib.sha256(content).hexdigest(), tmp_path / "data/mnist/x.gz"
        monkeypatch.setattr(paper, "SHA256", {"mnist/x.gz": checksum})
        monkeypatch.setattr(paper, "ADDRESSES", {"mnist/x.gz": urls[:2]})
        with pytest.raises(UnavailableError, match="x.gz"):
            paper.fetch()
        assert not target.exists()
        monkeypatch.setattr(paper, "ADDRESSES", {"mnist/x.gz": urls})
        assert (paper.fetch(), paper.fetch()) == ([target], [])
