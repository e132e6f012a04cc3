"""Assumed-neutral clips and the speaker context model, on planted vectors."""

from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file
from sklearn.linear_model import LogisticRegression

from sertool.errors import SertoolError, UsageError
from sertool.inference.classifier import EmotionClassifier
from sertool.models.serialization import read_model
from sertool.ridge import PENALTY
from sertool.steps.adapt import adapt
from sertool.steps.evaluate import evaluate
from sertool.steps.report import scores
from sertool.steps.sweep import sweep
from sertool.steps.train import train
from tests.planted import planted_store, save, scores_of


def relabel(store, change):
    return replace(store, clips=list(map(change, store.clips)))


ACTED = relabel(
    planted_store("abcde", takes=8, shift=1.2),
    lambda clip: replace(clip, emotion="neutral") if clip.emotion == "disgust" else clip,
)
# Corpus e is calm speech. It resembles acted sadness, as real conversation does.
STORE = relabel(
    ACTED.where(lambda clip: clip.corpus != "e" or clip.emotion == "sadness"),
    lambda clip: replace(clip, emotion=None, assumed_neutral=True) if clip.corpus == "e" else clip,
)
TARGET = STORE.where(lambda clip: clip.corpus == "d")


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("context")
    return train(save(STORE, directory / "store.h5"), directory / "model", target="d", context=True)


def compute_logits(model, store, use_context):
    classifier = EmotionClassifier(model)
    logits = classifier.classify_embeddings(store.clips, store.features).logits
    return classifier.apply_context(store.clips[0], logits, store.features) if use_context else logits


def measure_accuracy(model, use_context, speakers="0123"):
    parts = [TARGET.where(lambda clip, name=name: clip.speaker == name) for name in speakers]
    predictions = np.concatenate([compute_logits(model, part, use_context).argmax(1) for part in parts])
    return np.mean(np.array(model.classes)[predictions] == [clip.emotion for part in parts for clip in part.clips])


def test_assumed_neutral_clips_train_as_neutral_and_are_never_scored_as_labelled(tmp_path):
    calm, shares = STORE.where(lambda clip: clip.corpus == "e" and clip.speaker == "3"), []
    for source in (STORE.where(lambda clip: clip.corpus != "e"), STORE.where(lambda clip: clip.speaker_id != "e/3")):
        rows = evaluate(
            train(save(source, tmp_path / "source.h5"), tmp_path / "model"), save(calm, tmp_path / "calm.h5")
        )
        shares.append(np.mean([row["prediction"] == "neutral" for row in rows]))
    assert shares[1] > shares[0] + 0.3 and {row["emotion"] for row in rows} == {None}


def test_context_cancels_an_offset_and_ignores_order_and_repetition(model_path):
    model, speaker = read_model(model_path), TARGET.where(lambda clip: clip.speaker == "0")
    assert measure_accuracy(model, True) > measure_accuracy(model, False) + 0.1
    expected, order = compute_logits(model, speaker, True), np.random.default_rng(0).permutation(40)
    np.testing.assert_allclose(compute_logits(model, speaker.take(order), True), expected[order], atol=1e-4)
    repeated = compute_logits(model, speaker.take(np.tile(np.arange(40), 50)), True)
    assert np.mean(repeated[:40].argmax(1) == expected.argmax(1)) > 0.9


def test_the_block_size_changes_no_logit(model_path, monkeypatch):
    model, speaker = read_model(model_path), TARGET.where(lambda clip: clip.speaker == "0")
    expected = compute_logits(model, speaker, True)
    monkeypatch.setattr("sertool.inference.classifier.BLOCK_SIZE", 7)
    np.testing.assert_allclose(compute_logits(model, speaker, True), expected, atol=1e-4)


def test_only_an_utterance_much_shorter_than_its_speakers_others_is_shrunk_to_their_mean(model_path):
    classifier, speaker = EmotionClassifier(read_model(model_path)), TARGET.where(lambda clip: clip.speaker == "0")
    arguments = speaker.clips[0], compute_logits(classifier.model, speaker, False), speaker.features
    expected, durations = classifier.apply_context(*arguments), np.linspace(9, 10, 40)
    for scale in (1, 0.05):
        np.testing.assert_allclose(classifier.apply_context(*arguments, scale * durations), expected, atol=1e-5)
    durations[0] = 0.3
    before, after = (
        logits[0] - logits.mean(0) for logits in (expected, classifier.apply_context(*arguments, durations))
    )
    assert np.linalg.norm(after) < np.linalg.norm(before) / 3


def test_contrasts_equal_scikit_learns_logistic_regression_on_speaker_centred_vectors(tmp_path):
    store = planted_store("ab", takes=8)
    model = read_model(train(save(store, tmp_path / "store.h5"), tmp_path / "model", context=True))
    inputs, speakers = model.classifier.standardize(store.features), np.array([c.speaker_id for c in store.clips])
    centred = inputs - np.stack([inputs[speakers == speaker].mean(0) for speaker in speakers])
    reference = LogisticRegression(alpha=1.5 * PENALTY * inputs.shape[1], fit_intercept=False, tol=1e-8)
    reference.fit(centred, [clip.emotion for clip in store.clips])
    np.testing.assert_allclose(model.context.contrast_weights, reference.coef_.T, atol=1e-3)


def test_context_changes_no_single_clip_and_reads_no_target_label(model_path, tmp_path):
    store = model_path.with_name("store.h5")
    assert scores_of(evaluate(model_path, store)) == scores_of(
        evaluate(train(store, tmp_path / "plain", target="d"), store)
    )
    scrambled = relabel(STORE, lambda clip: replace(clip, emotion="anger") if clip.corpus == "d" else clip)
    again = train(save(scrambled, tmp_path / "store.h5"), tmp_path / "model", target="d", context=True)
    np.testing.assert_equal(load_file(again), load_file(model_path))


def test_adapt_keeps_the_context_model_and_extends_it_to_a_new_class(model_path, tmp_path):
    labelled = relabel(TARGET, lambda clip: replace(clip, emotion="alarm") if clip.emotion == "fear" else clip)
    labels = save(labelled.where(lambda clip: clip.speaker in "01"), tmp_path / "labels.h5")
    model, speaker = (
        read_model(adapt(model_path, labels, tmp_path / "adapted")),
        labelled.where(lambda clip: clip.speaker == "2"),
    )
    predictions = np.array(model.classes)[compute_logits(model, speaker, True).argmax(1)]
    is_correct = predictions == [clip.emotion for clip in speaker.clips]
    assert model.context and is_correct[predictions == "alarm"].any()
    assert is_correct.mean() > measure_accuracy(read_model(model_path), False, "2")


def test_sweep_marks_context_as_target_audio_and_never_targets_calm_speech(model_path, tmp_path):
    options = {"only": ["d"], "work_folder": tmp_path}
    plain, with_context = (
        scores(sweep(model_path.with_name("store.h5"), context=flag, **options))["results"][0] for flag in (False, True)
    )
    assert with_context["uar"] > plain["uar"] + 5 and "[target audio]" in with_context["label"]
    assert "[target audio]" not in plain["label"]
    with pytest.raises(UsageError, match="unknown"):
        sweep(model_path.with_name("store.h5"), only=["e"], work_folder=tmp_path)


def test_context_is_refused_where_it_cannot_be_trained(model_path, tmp_path):
    with pytest.raises(UsageError, match="--context needs the default method"):
        train(model_path.with_name("store.h5"), tmp_path / "model", "rsc", context=True)
    strangers = relabel(TARGET, lambda clip: replace(clip, speaker=clip.id))
    with pytest.raises(SertoolError, match="no source speaker"):
        train(save(strangers, tmp_path / "store.h5"), tmp_path / "model", context=True)


@pytest.mark.parametrize("extra", [{}, {"model_prediction": "fear"}])
def test_adapt_keeps_the_contrasts_and_lowers_the_prior_of_classes_that_a_page_lacks(model_path, tmp_path, extra):
    labelled = TARGET.where(lambda clip: clip.speaker in "01" and clip.emotion in ("anger", "neutral"))
    labels = save(relabel(labelled, lambda clip: replace(clip, extra=extra)), tmp_path / "labels.h5")
    original, adapted = read_model(model_path), read_model(adapt(model_path, labels, tmp_path / "adapted"))
    np.testing.assert_array_equal(adapted.context.contrast_weights, original.context.contrast_weights)
    assert adapted.class_prior == dict.fromkeys(("fear", "happiness", "sadness") if extra else (), 0.25)
