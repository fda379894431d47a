import numpy as np
import pytest

from retrieval.errors import InvalidInput
from retrieval.networks import DeepAutoencoder, resumable

ROWS = np.random.default_rng(0).random((240, 12), dtype=np.float32)
SETTINGS = {"layers": (8, 3), "pretrain_epochs": 8, "epochs": 5, "batch_size": 72}


def stop_fit(folder, stage, done, **settings):
    def stop(step):
        if (step.stage, step.done) == (stage, done):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), resumable(folder, every=0):
        DeepAutoencoder(**SETTINGS, **settings, progress=stop).fit(ROWS)


@pytest.mark.parametrize(
    ("optimizer", "stage", "done"),
    [
        ("adam", "RBM 1 of 2", 5),
        ("adam", "RBM 2 of 2", 11),
        ("adam", "Fine-tuning", 8),
        ("cg", "Fine-tuning", 14),
    ],
)
def test_a_stopped_fit_goes_on_from_its_last_epoch_to_the_same_weights(tmp_path, optimizer, stage, done):
    whole = DeepAutoencoder(**SETTINGS, optimizer=optimizer).fit(ROWS)
    stop_fit(tmp_path, stage, done, optimizer=optimizer)
    steps = []
    with resumable(tmp_path):
        resumed = DeepAutoencoder(**SETTINGS, optimizer=optimizer, progress=steps.append).fit(ROWS)
    assert (steps[0].stage, steps[0].done) == (stage, done - 1)
    assert resumed.history_ == whole.history_
    np.testing.assert_array_equal(resumed.decode(resumed.encode(ROWS)), whole.decode(whole.encode(ROWS)))


def test_the_best_epoch_outlives_a_stop(tmp_path):
    # At so wild a rate, which epoch is best depends on the processor's rounding.
    wild = ({"optimizer": "adam", "learning_rate": 1, "random_state": seed} for seed in range(30))
    fits = ((settings, DeepAutoencoder(**SETTINGS, **settings).fit(ROWS)) for settings in wild)
    settings, whole = next(fit for fit in fits if np.argmin(fit[1].history_.validation) < 4)
    stop_fit(tmp_path, "Fine-tuning", 14, **settings)
    with resumable(tmp_path):
        resumed = DeepAutoencoder(**SETTINGS, **settings).fit(ROWS)
    np.testing.assert_array_equal(resumed.encode(ROWS), whole.encode(ROWS))


def test_another_fits_folder_is_refused(tmp_path):
    stop_fit(tmp_path, "RBM 1 of 2", 5)
    with pytest.raises(InvalidInput, match="other data or settings"), resumable(tmp_path):
        DeepAutoencoder(**SETTINGS, random_state=1).fit(ROWS)
