from dataclasses import replace

import pytest
from sklearn.decomposition import PCA

from benchmarks.images import curve_points, ink_curves
from benchmarks.papers import reconstruction
from benchmarks.papers.checkpoints import Checkpoints
from benchmarks.papers.reconstruction import ADAM, EXPERIMENTS, PRETRAINED, RANDOM, UNROLLED, run, stages


def test_a_stage_is_done_once_for_each_of_its_settings(tmp_path):
    assert Checkpoints(tmp_path).figures("error", lambda: {"value": 1}, {"rate": 0.1}) == {"value": 1}
    assert Checkpoints(tmp_path).figures("error", lambda: {"value": 2}, {"rate": 0.2}) == {"value": 2}
    assert Checkpoints(tmp_path).figures("error", pytest.fail, {"rate": 0.1}) == {"value": 1}


def test_a_run_is_scored_drawn_and_kept(tmp_path, monkeypatch):
    short = ADAM | {"pretrain_epochs": 2, "epochs": 10, "learning_rate": 0.01}
    small = replace(EXPERIMENTS["curves"], layers=(16, 3), baseline_sizes=(3,), short=short)
    train, test = ink_curves(curve_points(100, seed=0)), ink_curves(curve_points(20, seed=1))
    errors = run("curves", small, train, test, False, Checkpoints(tmp_path))
    pca = PCA(3, svd_solver="full").fit(train)
    expected = ((pca.inverse_transform(pca.transform(test)) - test) ** 2).sum(axis=1).mean()
    assert errors["PCA, 3"] == pytest.approx(expected, rel=1e-3)
    assert errors[PRETRAINED] < errors[UNROLLED]
    assert {path.name for path in tmp_path.glob("*.png")} == {
        "curves-fields.png",
        "curves-reconstructions.png",
    }
    monkeypatch.setattr(reconstruction, "fit_autoencoder", pytest.fail)
    assert run("curves", small, train, test, False, Checkpoints(tmp_path)) == pytest.approx(errors)


@pytest.mark.parametrize(("name", "full"), [("curves", False), ("mnist", True), ("faces", True)])
def test_random_weights_get_the_epochs_that_pretraining_took(name, full):
    settings = stages(EXPERIMENTS[name], full)
    assert settings[RANDOM]["pretrain_epochs"] == 0 < settings[PRETRAINED]["pretrain_epochs"]
    assert (
        settings[RANDOM]["epochs"] == settings[PRETRAINED]["pretrain_epochs"] + settings[PRETRAINED]["epochs"]
    )
