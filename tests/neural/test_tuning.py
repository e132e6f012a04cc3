"""Training the encoder, on a small Whisper with random weights."""

import numpy as np
import pytest

from sertool.errors import SertoolError
from sertool.formats.checkpoint import CheckpointFile
from sertool.models.serialization import read_model
from sertool.steps.evaluate import evaluate
from sertool.steps.featurize import featurize
from sertool.steps.predict import predict
from sertool.steps.train import train
from tests.planted import scores_of
from tests.recordings import is_one_utterance


@pytest.fixture(scope="module")
def tune(demo_clips, small_whisper, tmp_path_factory):
    def run(output, method="erm", **settings):
        return train(
            store, output, method, target="demo-c", init=small_whisper, settings={"steps": 3, "batch": 6} | settings
        )

    store = run.store = featurize(demo_clips[::4], tmp_path_factory.mktemp("tuning") / "audio.h5", "audio")
    return run


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("erm", {"validation": 0.25}),
        ("mldg", {}),
        ("mldg", {"order": "second"}),
        ("selfreg", {}),
        ("rsc", {"precision": "bfloat16"}),
    ],
)
def test_every_method_moves_every_layer(tune, tmp_path, method, settings):
    updates = read_model(tune(tmp_path / "model", method, **settings)).lora_weights
    assert len(updates) == 2 * (2 + 4 * 2) and all(np.abs(matrix).max() > 0 for matrix in updates.values())


def test_a_tuned_model_scores_alike_from_audio_and_from_any_store(tune, demo_clips, small_whisper, tmp_path):
    model, clips = tune(tmp_path / "model", rate=0.02), list(filter(is_one_utterance, demo_clips[160::4]))
    own = featurize(clips, tmp_path / "own.h5", models=[str(model)])
    plain = featurize(clips, tmp_path / "plain.h5", models=[small_whisper])
    expected = list(scores_of(predict(model, clips)).values())
    for store in (own, plain, tune.store):
        actual = scores_of(evaluate(model, store))
        np.testing.assert_allclose([actual[clip.id] for clip in clips], expected, atol=0.02)
    with pytest.raises(SertoolError, match="different feature settings: tuning"):
        train([own, plain], tmp_path / "mixed")


def test_a_model_on_a_tuned_encoder_carries_it_and_who_it_heard(tune, demo_clips, tmp_path):
    encoder = tune(tmp_path / "encoder")
    store = featurize(demo_clips[::4], tmp_path / "tuned.h5", models=[str(encoder)])
    model = train(store, tmp_path / "model", "svm", target="demo-a")
    encoder.unlink()
    run = next(predict(model, demo_clips[:1]))["run"]
    assert run["include_seen"] and run["used_target_labels"] and not read_model(model).is_calibrated
    with pytest.raises(SertoolError, match="trained on every clip"):
        evaluate(model, store)


def test_a_killed_run_resumes_to_the_same_model(tune, tmp_path, monkeypatch):
    save = CheckpointFile.save

    def killed(self, arrays):
        save(self, arrays)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(CheckpointFile, "save", killed)
        tune(tmp_path / "model", checkpoint_seconds=0)
    assert (
        tune(tmp_path / "model", checkpoint_seconds=0).read_bytes()
        == tune(tmp_path / "other", checkpoint_seconds=0).read_bytes()
    )
