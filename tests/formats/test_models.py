import errno
import shutil
import subprocess
import sys

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal

from conftest import FIXTURES, parameters, pixels, random_network, sample_file
from foldeddbn import Network, Scaling, UserError
from foldeddbn.core.rbm import initial_network
from foldeddbn.files import replacing

SCALED = random_network((6, 4, 1), scaling=Scaling(np.arange(6), np.full(6, 3)), gaussian=True)
DEEP = random_network((12, 9, 7, 5, 3))


@pytest.mark.parametrize("name", ["m.npz", "m.mat"])
@pytest.mark.parametrize("net", [SCALED, DEEP, DEEP.unfold(), initial_network((5, 2), 0, "f")])
def test_a_model_comes_back_whole(net, name, tmp_path):
    net.save(tmp_path / name)
    loaded, X = Network.load(tmp_path / name), pixels(4, net.sizes[0])
    assert repr(loaded) == repr(net)
    assert_array_equal(parameters(loaded), parameters(net))
    assert_array_equal(loaded.decode(loaded.encode(X)), net.decode(net.encode(X)))


def test_format_1_opens():
    net = Network.load(FIXTURES / "model-format-1.npz")
    assert_allclose(parameters(net), parameters(SCALED))
    assert net.gaussian and net.scaling.offset.tolist() == [0, 1, 2, 3, 4, 5]


def test_damaged_foreign_and_newer_models_are_named(tmp_path):
    DEEP.save(path := tmp_path / "m.npz")
    whole, arrays = path.read_bytes(), dict(np.load(path))
    for content in (b"", whole[:-50], whole[:600] + b"\1" * 9 + whole[609:]):
        path.write_bytes(content)
        with pytest.raises(UserError, match="Could not read .*m.npz as a model"):
            Network.load(path)
    np.savez(path, x=[1])
    with pytest.raises(UserError, match="foldeddbn did not write it"):
        Network.load(path)
    np.savez(path, **arrays | {"foldeddbn_format": 2})
    with pytest.raises(UserError, match="format 2.*upgrade"):
        Network.load(path)


def test_a_full_disk_leaves_the_old_model(tmp_path, monkeypatch):
    def fill(file, **_):
        file.write(b"half of it")
        raise OSError(errno.ENOSPC, "No space left on device")

    DEEP.save(path := tmp_path / "m.npz")
    monkeypatch.setattr(np, "savez", fill)
    with pytest.raises(UserError, match="m.npz: No space"):
        SCALED.save(path)
    assert Network.load(path).sizes == DEEP.sizes and list(tmp_path.iterdir()) == [path]


def test_hintons_own_files_load():
    paths = sample_file("mnisthp2.mat"), sample_file("mnistpo.mat")
    net = Network.load(*paths)
    assert net.sizes == (500, 250, 30)
    assert_array_equal(net.biases[-1], scipy.io.loadmat(paths[0])["hidgenbiases2"][0])
    with pytest.raises(UserError, match="no hidtop"):
        Network.load(paths[0])


def test_one_rbm_loads_and_a_run_with_a_hole_does_not(tmp_path):
    rbm = {"vishid": np.ones((6, 4)), "hidbiases": np.arange(4), "visbiases": np.arange(6)}
    scipy.io.savemat(path := tmp_path / "m.mat", rbm)
    assert Network.load(path).sizes == (6, 4) and Network.load(path).biases[0][3] == 3
    random_network((10, 6, 6, 6, 2)).save(path)
    run = {k: v for k, v in scipy.io.loadmat(path).items() if k[:3] in ("vis", "hid", "pen", "top")}
    for missing in ("vishid", "hidpen"):
        scipy.io.savemat(path, {name: run[name] for name in run if name != missing})
        with pytest.raises(UserError, match=f"no {missing}:"):
            Network.load(path)


OCTAVE = """
load m.mat; load x.mat; f = @(z) 1 ./ (1 + exp(-z)); o = ones(rows(x), 1);
code = [f([f([f([x o] * w1) o] * w2) o] * w3) o] * w4;
y = f([f([f([f([code o] * w5) o] * w6) o] * w7) o] * w8);
h = f(f(f(x * vishid + hidrecbiases) * hidpen + penrecbiases) * hidpen2 + penrecbiases2);
h = f(f((h * hidtop + toprecbiases) * hidtop' + topgenbiases) * hidpen2' + hidgenbiases2);
z = f(f(h * hidpen' + hidgenbiases) * vishid' + visbiases);
save -v6 out.mat y z
"""


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="GNU Octave is not installed")
def test_octave_computes_the_same_reconstruction(tmp_path):
    DEEP.save(tmp_path / "m.mat")
    scipy.io.savemat(tmp_path / "x.mat", {"x": (X := pixels(5, 12))})
    subprocess.run(["octave-cli", "--eval", OCTAVE], cwd=tmp_path, check=True, capture_output=True)
    for name in "yz":
        assert_allclose(
            scipy.io.loadmat(tmp_path / "out.mat")[name], DEEP.decode(DEEP.encode(X)), atol=1e-12
        )


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_saving_over_a_model_keeps_its_mode(mode, tmp_path):
    DEEP.save(path := tmp_path / "m.npz")
    path.chmod(mode)
    with replacing(path) as draft:
        assert not draft.stat().st_mode & 0o077  # Nobody else can read the draft meanwhile.
    SCALED.save(path)
    assert path.stat().st_mode & 0o777 == mode and Network.load(path).sizes == SCALED.sizes


KILLED = """
import os, pathlib, sys
from foldeddbn.files import replacing
with replacing(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("half of it")
    os._exit(1)
"""


def test_the_next_save_removes_a_killed_ones_draft_and_no_other(tmp_path):
    path = tmp_path / "m.npz"
    with replacing(path) as live:
        live.write_text("still being written")
        subprocess.run([sys.executable, "-c", KILLED, path])
        assert len(list(tmp_path.glob(".*"))) == 2
        DEEP.save(path)
        assert sorted(tmp_path.iterdir()) == [live, path]
