"""Which classes are learned, and what a corpus that lacks one says about it."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from sertool.balance import balanced_weights, build_class_mask
from sertool.models.serialization import read_model
from sertool.ridge import PENALTY, NormalEquations
from sertool.scoring.splits import numbered
from sertool.steps.evaluate import evaluate
from sertool.steps.sweep import sweep
from sertool.steps.train import train
from tests.planted import planted_store, save

STORE = planted_store()


def relabelled(store, change):
    return replace(store, clips=[replace(clip, emotion=change(clip) or clip.emotion) for clip in store.clips])


@pytest.mark.parametrize("width", [24, 900])
def test_the_default_model_is_scikit_learns_ridge(tmp_path, width):
    store = planted_store(width=width)
    path = save(store, tmp_path / "store.h5")
    rows = evaluate(train(path, tmp_path / "model", target="c"), path, embeddings=True)
    inputs = (store.features - store.features[:160].mean(0)) / store.features[:160].std(0)
    targets = np.eye(5)[numbered([clip.emotion for clip in store.clips])] - 1 / 5
    expected = Ridge(PENALTY * width).fit(inputs[:160], targets[:160]).predict(inputs[160:])
    np.testing.assert_allclose([row["embedding"] for row in rows], expected, atol=1e-4)


def test_with_missing_classes_the_solution_is_that_of_the_written_out_least_squares():
    random = np.random.default_rng(0)
    corpora = np.arange(60) // 30
    labels, inputs = np.arange(60) % np.where(corpora, 2, 4), random.normal(size=(60, 5))
    rivals, weights, targets = (
        build_class_mask(labels, corpora, 4),
        balanced_weights(labels, corpora),
        np.eye(4)[labels],
    )
    centring = [
        np.sqrt(w) * (np.diag(r * 1.0) - np.outer(r, r) / r.sum()) for r, w in zip(rivals, weights, strict=True)
    ]
    design = np.vstack([np.kron(x[None], matrix) for x, matrix in zip(inputs, centring, strict=True)])
    wanted = np.concatenate([matrix @ target for matrix, target in zip(centring, targets, strict=True)])
    expected = Ridge(PENALTY * 5, fit_intercept=False).fit(design, wanted).coef_.reshape(5, 4)
    np.testing.assert_allclose(NormalEquations.of(inputs, targets, weights, rivals).solve(), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("method", "settings"),
    [("erm", {}), ("rsc", {}), ("erm", {"loss": "cross-entropy"}), ("svm", {}), ("selftrain", {})],
)
def test_a_corpus_that_lacks_a_class_says_nothing_against_it(tmp_path, method, settings):
    """Corpora b and c call their fear sadness. That must not teach the model that there is no fear."""
    store = relabelled(
        planted_store("abcd", shift=0.1), lambda clip: clip.corpus in "bc" and clip.emotion == "fear" and "sadness"
    )
    path = save(store, tmp_path / "store.h5")
    rows = evaluate(train(path, tmp_path / "model", method, target="d", settings=settings), path)
    assert np.mean([row["prediction"] == "fear" for row in rows if row["emotion"] == "fear"]) > 0.5


def test_the_default_is_any_usual_emotion_and_any_label_that_all_sources_have(tmp_path, caplog):
    caplog.set_level(logging.INFO, "sertool")
    names = {"disgust": "stressed"}
    store = relabelled(
        STORE, lambda clip: (names | {"fear": "calm"} if clip.corpus == "a" else names).get(clip.emotion)
    )
    model = read_model(train(save(store, tmp_path / "store.h5"), tmp_path / "model", name="mine"))
    assert model.classes == ["anger", "fear", "happiness", "sadness", "stressed"]
    assert "left out, as not every corpus has them: calm" in caplog.text and model.run.name == "mine"


def test_every_column_of_a_sweep_has_the_same_classes(tmp_path):
    store = STORE.where(lambda clip: (clip.corpus, clip.emotion) != ("a", "fear"))
    rows = sweep(save(store, tmp_path / "store.h5"), work_folder=tmp_path)
    assert {tuple(row["scores"]) for row in rows} == {("anger", "disgust", "happiness", "sadness")}


def test_a_model_that_could_not_be_calibrated_says_so(tmp_path, caplog):
    model = train(save(STORE.take(range(5)), tmp_path / "store.h5"), tmp_path / "model")
    assert "not calibrated" in caplog.text and not read_model(model).is_calibrated
