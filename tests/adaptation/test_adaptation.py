from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from sertool.adaptation.few_shot import (
    PRIOR_STD,
    add_local_bias,
    fit_few_shot_classifier,
    fit_majority_bias,
    fit_speaker_subspace,
)
from sertool.models.serialization import read_model
from sertool.ridge import PENALTY, LinearModel, NormalEquations
from sertool.scoring.calibration import fit_temperature
from sertool.steps.evaluate import evaluate
from sertool.steps.train import train
from tests.planted import accuracy, planted_store, save, scores_of

STORE = planted_store("abcd", takes=8, shift=1.0)


def run(folder, store, method, **options):
    path = save(store, folder / "store.h5")
    return evaluate(train([path], folder / "model", method, target="d", **options), [path])


def target_of(wanted):
    return STORE.where(lambda clip: clip.corpus != "d" or wanted(clip, int(clip.id[-3:])))


def test_the_ridge_is_scikit_learns():
    random = np.random.default_rng(0)
    inputs, targets, weights = random.normal(size=(50, 8)), random.normal(size=(50, 3)), random.random(50)
    without = NormalEquations.of(inputs, targets, weights) - NormalEquations.of(inputs[40:], targets[40:], weights[40:])
    expected = Ridge(PENALTY * 8, fit_intercept=False).fit(inputs[:40], targets[:40], weights[:40])
    np.testing.assert_allclose(without.solve(), expected.coef_.T)


@pytest.mark.parametrize("style_count", [0, 2])
def test_from_a_model_that_knows_nothing_labels_give_scikit_learns_logistic_regression(style_count):
    random = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [10, 20, 30])
    features = (random.normal(size=(60, 9)) + labels[:, None] / 2).astype("f")
    styles, blank = random.normal(size=(9, style_count)) / 4, LinearModel(0, 1, np.zeros((9, 2)), np.zeros(2))
    learned = fit_few_shot_classifier(blank, styles if style_count else None, features, labels, 3)
    inputs = np.hstack([features / 3, features @ styles / PRIOR_STD, np.ones((60, 1))])
    expected = LogisticRegression(alpha=PRIOR_STD**-2, fit_intercept=False, class_weight="balanced", tol=1e-8).fit(
        inputs, labels
    )
    np.testing.assert_allclose(learned(features), expected.decision_function(inputs), atol=0.01)


def test_styles_spread_as_the_voices_own_ridge_classifiers_do():
    random = np.random.default_rng(0)
    speakers, labels = np.repeat(np.arange(0, 80, 2), 30), np.tile([0, 1, 2], 400)
    inputs = random.normal(size=(1200, 12)) + random.normal(size=(80, 3, 12))[speakers, labels] * np.arange(12)
    targets = np.hstack([(np.eye(3)[labels] - 1 / 3) * (speakers == one)[:, None] for one in set(speakers)])
    classifiers = Ridge(500, fit_intercept=False).fit(inputs, targets).coef_.T

    def styles(voices):
        return fit_speaker_subspace(inputs, labels, voices, np.ones(1200), inputs.T @ inputs + 500 * np.eye(12))

    expected = classifiers @ classifiers.T / (inputs @ classifiers).var(0).sum()
    np.testing.assert_allclose(styles(speakers) @ styles(speakers).T, expected, atol=1e-8)
    assert not styles(labels).any()  # a voice of one emotion has no classifier


def test_calibration_recovers_a_known_temperature():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(6000, 4))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_temperature(logits / 7, labels) == pytest.approx(7, rel=0.05)


def test_a_corpus_with_a_class_of_its_own_still_calibrates(tmp_path):
    """Were only the easy corpus judged, the model would be far too sure."""
    store = planted_store("abd", takes=16, shift=0).where(lambda clip: (clip.corpus, clip.emotion) != ("a", "fear"))
    random, emotions = np.random.default_rng(0), ["anger", "disgust", "happiness", "sadness"]
    clips = [
        replace(clip, emotion=str(random.choice(emotions))) if clip.corpus != "a" and random.random() < 0.4 else clip
        for clip in store.clips
    ]
    rows = run(tmp_path, replace(store, clips=clips), "erm")
    assert np.mean([max(row["scores"].values()) for row in rows]) == pytest.approx(accuracy(rows), abs=0.15)


@pytest.mark.parametrize("method", ["erm", "rsc", "selftrain"])
def test_a_noisier_corpus_gets_humbler_probabilities(tmp_path, method):
    store = planted_store("abcd", takes=16, width=200, shift=0, noise=2.5)
    noise = np.random.default_rng(1).normal(0, 6, store.features.shape) * [[clip.corpus == "d"] for clip in store.clips]
    rows = run(tmp_path, replace(store, features=store.features + noise.astype("f")), method)
    assert 0.3 < accuracy(rows) < 0.7
    assert np.mean([max(row["scores"].values()) for row in rows]) == pytest.approx(accuracy(rows), abs=0.1)


@pytest.mark.parametrize(("method", "normalize"), [("selftrain", None), ("erm", "speaker"), ("svm", "corpus")])
def test_a_planted_offset_is_removed(tmp_path, method, normalize):
    rows = run(tmp_path, STORE, method, normalize=normalize)
    assert rows[0]["run"]["used_target_audio"]
    assert accuracy(rows) > accuracy(run(tmp_path, STORE, "erm")) + 0.05


@pytest.mark.parametrize("emotion", ["anger", "fear", "sadness"])
@pytest.mark.parametrize("shift", [0.5, 1.0])
def test_a_skewed_batch_is_not_evened_out(tmp_path, emotion, shift):
    store = planted_store("abcd", takes=8, shift=shift)
    store = store.where(lambda clip: clip.corpus != "d" or clip.emotion == emotion or int(clip.id[-3:]) % 19 == 1)
    rows = run(tmp_path, store, "selftrain")
    model, plain = read_model(tmp_path / "model"), run(tmp_path, store, "erm")
    if shift < 1:  # an offset larger than the gaps between classes can hide which of them is the commonest
        # What is promised is not the mix's exact shares, but that it is seen to be skewed and then left alone.
        assert model.classes[model.normalizer.target_offsets.class_priors.mean(0).argmax()] == emotion
        np.testing.assert_allclose(list(scores_of(rows).values()), list(scores_of(plain).values()), atol=1e-5)
    assert accuracy(rows) > accuracy(plain) - 0.03


def test_speakers_with_one_emotion_each_keep_it(tmp_path):
    store = target_of(lambda clip, number: number % 5 == int(clip.speaker))
    assert accuracy(run(tmp_path, store, "selftrain")) > accuracy(run(tmp_path, store, "erm")) - 0.03


@pytest.mark.parametrize("method", ["selftrain", "erm"])
def test_one_clip_is_barely_moved(tmp_path, method):
    store = target_of(lambda clip, number: clip.id == "d/0-000")
    (adapted,), (plain,) = run(tmp_path, store, method, normalize="speaker"), run(tmp_path, store, "erm")
    assert adapted["prediction"] == plain["prediction"]


def test_an_adapted_model_scores_a_speaker_it_never_heard(tmp_path):
    def gain(speaker):
        run(tmp_path, target_of(lambda clip, _: clip.speaker != speaker), "selftrain")
        later = STORE.where(lambda clip: clip.speaker_id == f"d/{speaker}")
        later = save(replace(later, clips=[replace(clip, speaker=None) for clip in later.clips]), tmp_path / "later.h5")
        adapted = accuracy(evaluate(tmp_path / "model", [later]))
        run(tmp_path, STORE, "erm")
        return adapted - accuracy(evaluate(tmp_path / "model", [later]))

    assert np.mean([gain(speaker) for speaker in "0123"]) > 0.05


def test_a_local_bias_holds_for_like_speech_in_any_emotion_and_not_for_the_sources():
    random = np.random.default_rng(0)
    class_offsets, features = random.normal(size=(3, 9)), random.normal(1, 1, size=(20, 9))
    model = add_local_bias(LinearModel(0, 1, np.zeros((9, 3)), 0), features, class_offsets, 1, np.log(4))
    np.testing.assert_allclose(model(features.mean(0) + class_offsets), [[0, np.log(4), 0]] * 3, atol=1e-5)
    np.testing.assert_allclose(model(class_offsets), 0, atol=1e-5)


@pytest.mark.parametrize(
    ("old_recall", "other_count", "expected"), [(0.5, 2, 0.45), (1, 2, 0.9), (1, 5, np.log(2)), (1, 10, 0)]
)
def test_a_majority_class_regains_its_old_recall_up_to_its_lead(old_recall, other_count, expected):
    labels, logits = np.repeat([0, 1], [10, other_count]), np.outer(np.arange(10 + other_count), [0, 0.1])
    old_predictions = (np.arange(len(labels)) >= 10 * old_recall).astype(int)
    assert fit_majority_bias(logits, labels, 0, old_predictions) == pytest.approx(expected)
