import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from conftest import FIXTURES, parameters, pixels
from foldeddbn import Recipe, UserError
from foldeddbn.backends import open_backend
from foldeddbn.core.rbm import Pretraining, initial_network
from foldeddbn.training.job import Job


def job(checkpoint=None, engine=None, **options):
    net = initial_network((12, 8, 3), 0, "f")
    rows = net.rows(pixels(130, 12).round(3))
    settings = {"recipe": Recipe(4, 32), "held_out": rows.take(slice(20))} | options
    backend = open_backend(**engine or {})
    return Job(
        backend, net, rows.take(slice(20, None)), Pretraining(2), checkpoint=checkpoint, **settings
    )


@pytest.mark.parametrize("stop", range(1, 9))
def test_a_job_stopped_after_any_epoch_ends_the_same(stop, tmp_path, monkeypatch, engine):
    def interrupt(job, stage, epochs, error):
        if epochs == stop:
            raise KeyboardInterrupt

    monkeypatch.setattr("foldeddbn.training.job.SAVE_SHARE", np.inf)
    with pytest.raises(KeyboardInterrupt):
        job(tmp_path / "c", engine).train(interrupt)
    done = []
    resumed = job(tmp_path / "c", engine).train(
        lambda job, stage, epochs, error: done.append(epochs)
    )
    assert done == list(range(stop + 1, 9))
    assert_array_equal(parameters(resumed.network), parameters(job(None, engine).train().network))


def test_a_checkpoint_of_other_settings_is_left_alone(tmp_path):
    job(tmp_path / "c").train()
    with pytest.raises(UserError, match="other data or settings"):
        job(tmp_path / "c", seed=1)


def test_early_stopping_keeps_the_best_network():
    unrelated = initial_network((12, 3), 0, "f").rows(np.zeros((5, 12)))
    stopped = job(recipe=Recipe(500, 32, schedule="constant"), held_out=unrelated, patience=3)
    run, errors = stopped.train(), stopped.history.held_out
    assert len(run.errors) == np.argmin(errors) + 3 < 500
    assert run.network.error(unrelated) == pytest.approx(min(errors))


def test_a_checkpoint_of_format_1_resumes(tmp_path):
    shutil.copy(FIXTURES / "checkpoint-format-1.npz", tmp_path / "c")
    done = []
    resumed = job(tmp_path / "c").train(lambda job, stage, epochs, error: done.append(epochs))
    assert done == [7, 8]
    assert_allclose(parameters(resumed.network), parameters(job().train().network), atol=1e-4)
