"""What every method promises, whatever its mathematics."""

import subprocess
import sys
import tracemalloc
from dataclasses import asdict, fields
from functools import cache

import numpy as np
import pytest
from safetensors.numpy import load, save
from sklearn.preprocessing import minmax_scale
from sklearn.svm import LinearSVC

from sertool.errors import SertoolError, UsageError
from sertool.methods.settings import describe, override
from sertool.methods.subspace_settings import SUBSPACE_METHODS
from sertool.scoring.calibration import fit_temperature, softmax
from sertool.subspace import memory
from sertool.subspace.apply import class_scores, embed
from sertool.subspace.fit import fit
from sertool.subspace.scaling import scale_corpora
from tests.subspace.support import fit_one_source, probabilities, settings_of, shifted_corpora

SOURCE, LABELS, LATER, TRUTH = shifted_corpora(target_count=150)
TARGET = LATER[:75]
every_method = pytest.mark.parametrize("method", SUBSPACE_METHODS)
pytestmark = pytest.mark.filterwarnings("error")


@cache
def fitted(method):
    return fit_one_source(method, settings_of(method), SOURCE, LABELS, TARGET)[0]


@every_method
def test_a_saved_model_scores_new_clips_each_on_its_own(method):
    tensors = load(save(fitted(method)))
    scores = probabilities(tensors, LATER[75:].astype(np.float32))
    assert np.mean(scores.argmax(axis=1) == TRUTH[75:]) > 0.9
    np.testing.assert_allclose(scores.sum(axis=1), 1)
    np.testing.assert_allclose(probabilities(tensors, LATER[80:81]), scores[5:6], atol=1e-5)
    assert (class_scores(tensors, embed(tensors, LATER[75:])).argmax(axis=1) == scores.argmax(axis=1)).all()
    assert probabilities(tensors, LATER[:0]).shape == (0, 3)


@every_method
def test_a_fit_repeats_exactly_and_leaves_its_inputs_alone(method):
    source, target = SOURCE.copy(), TARGET.copy()
    assert save(fit_one_source(method, settings_of(method), source, LABELS, target)[0]) == save(fitted(method))
    assert (source == SOURCE).all() and (target == TARGET).all()


@every_method
def test_defaults_pass_their_own_checks(method):
    defaults = settings_of(method)
    assert override(defaults, {name: value for name, value, _ in describe(defaults)}) == defaults


@every_method
@pytest.mark.parametrize("width", [1, 3, 200])
def test_tiny_corpora_with_constant_features_and_duplicates(method, width):
    source, labels, target, truth = shifted_corpora(6, 5, width, classes=2, noise=0.02, seed=3)
    source, target = np.hstack([source, source[:, :1], np.full((6, 1), 0.1)]), np.hstack([target, np.ones((5, 2))])
    target[4] = target[0]
    tensors, _ = fit_one_source(method, settings_of(method), source, labels, target)
    scores = probabilities(tensors, target)
    assert np.isfinite(scores).all() and scores.shape == (5, 2)
    if width == 200 and method != "svm":
        assert (scores.argmax(axis=1) == truth).all()


@every_method
def test_every_weight_at_its_least(method):
    least = {
        entry.name: entry.type(entry.metadata["least"])
        for entry in fields(settings_of(method))
        if entry.type in (int, float)
    }
    tensors, _ = fit_one_source(method, settings_of(method, **least), SOURCE, LABELS, TARGET)
    assert np.isfinite(probabilities(tensors, TARGET)).all()


@pytest.mark.parametrize("method", [name for name in SUBSPACE_METHODS if "variance" in asdict(settings_of(name))])
def test_variance_confines_the_projection_to_the_leading_components(method):
    tensors, _ = fit_one_source(method, settings_of(method, variance=0.01), SOURCE, LABELS, TARGET)
    assert tensors["projection"].shape == (30, 1)


@every_method
def test_one_source_clip_of_each_class(method):
    tensors, _ = fit_one_source(method, settings_of(method), SOURCE[:3], LABELS[:3], TARGET)
    assert np.isfinite(probabilities(tensors, TARGET)).all()


@pytest.mark.parametrize(
    ("source", "labels", "target", "message"),
    [
        (SOURCE, LABELS, TARGET[:2], "at least 5 target clips"),
        (SOURCE, LABELS, None, "at least 5 target clips"),
        (SOURCE, LABELS, TARGET[:, :4], "same length"),
        (SOURCE, LABELS, np.ones_like(TARGET), "target clips have the same features"),
        (np.ones_like(SOURCE), LABELS, TARGET, "source clips have the same features"),
        (SOURCE, LABELS, TARGET * np.nan, "NaN"),
        (SOURCE, LABELS * 0, TARGET, "two classes"),
        (SOURCE, LABELS * 2, TARGET, "a source clip of each"),
    ],
)
def test_unusable_data_is_refused(source, labels, target, message):
    with pytest.raises(SertoolError, match=message):
        fit_one_source("utcl", settings_of("utcl"), source, labels, target)


def test_wrong_names_and_shapes_are_refused():
    with pytest.raises(UsageError, match="did you mean 'gsda'"):
        fit_one_source("gdsa", None, SOURCE, LABELS, TARGET)
    with pytest.raises(SertoolError, match="30 features"):
        embed(fitted("pca"), TARGET[:, :4])
    with pytest.raises(SertoolError, match="no source corpus"):
        embed(fitted("pca"), SOURCE, corpus=1)


@pytest.mark.parametrize("method", [name for name in SUBSPACE_METHODS if name != "svm"])
def test_a_method_builds_no_matrix_of_clips_by_clips_or_refuses_first(method, monkeypatch):
    monkeypatch.setattr(memory, "memory_bytes", lambda: 200_000_000)
    source, labels, target, _ = shifted_corpora(2000, 2000, width=6)
    defaults = settings_of(method)
    quick = override(defaults, {"rounds": 2} if hasattr(defaults, "rounds") else {})
    tracemalloc.start()
    try:
        if method in ("tjm", "jdsc"):
            with pytest.raises(SertoolError, match="4,000 x 4,000 .* at most 1,767 clips"):
                fit_one_source(method, quick, source, labels, target)
        else:
            fit_one_source(method, quick, source, labels, target)
        assert tracemalloc.get_traced_memory()[1] < 8 * 4000**2 / 3
    finally:
        tracemalloc.stop()


def test_svm_is_scikit_learns_and_reads_no_target():
    assert save(fit_one_source("svm", settings_of("svm"), SOURCE, LABELS, None)[0]) == save(fitted("svm"))
    source, target = ((clips - SOURCE.mean(axis=0)) / SOURCE.std(axis=0) / np.sqrt(30) for clips in (SOURCE, TARGET))
    expected = LinearSVC(C=settings_of("svm").cost).fit(source, LABELS).decision_function(target)
    np.testing.assert_allclose(class_scores(fitted("svm"), embed(fitted("svm"), TARGET)), expected, atol=1e-3)


def test_a_rare_class_counts_as_much_as_a_common_one():
    random = np.random.default_rng(0)
    labels = (np.arange(1000) % 20 == 0).astype(int)
    tensors, _ = fit_one_source(
        "svm", settings_of("svm"), random.normal(size=(1000, 1)) + labels[:, None], labels, None
    )
    assert probabilities(tensors, np.array([[0.2], [0.8]])).argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize("scaling", ["minmax", "zscore", "source"])
def test_the_stored_scaling_reproduces_the_fitted_one(scaling):
    source, corpora = SOURCE.copy(), np.repeat([4, 1, 7], [45, 43, 2])
    source[:45, 0] = 3
    clips, tensors = scale_corpora(scaling, source, corpora, TARGET)
    tensors["unit_length"] = np.zeros(2)
    again = [embed(tensors, source[corpora == index], index) for index in (4, 1, 7)] + [embed(tensors, TARGET)]
    np.testing.assert_allclose(np.concatenate(again), clips, atol=1e-12)
    np.testing.assert_allclose(clips.mean(axis=0), 0, atol=1e-12)
    assert np.mean(np.sum(clips**2, axis=1)) == pytest.approx(1)


def test_minmax_is_scikit_learns_for_each_corpus():
    clips, _ = scale_corpora("minmax", SOURCE, np.arange(90) // 45, TARGET)
    expected = np.concatenate([minmax_scale(part) for part in (SOURCE[:45], SOURCE[45:], TARGET)])
    expected -= expected.mean(axis=0)
    np.testing.assert_allclose(clips / clips.std(), expected / expected.std(), atol=1e-12)


def test_each_source_corpus_is_scaled_on_its_own():
    corpora = np.arange(90) // 45
    louder = np.where(corpora[:, None] == 1, 10 * SOURCE + 100, SOURCE)
    models = [fit("pca", settings_of("pca"), clips, LABELS, corpora, TARGET)[0] for clips in (SOURCE, louder)]
    np.testing.assert_allclose(*(probabilities(model, TARGET) for model in models), atol=1e-4)


@every_method
def test_pure_noise_gives_no_confidence(method):
    source, target = np.random.default_rng(0).normal(size=(2, 90, 150))
    thirds = np.arange(90) // 30
    folds = [(np.flatnonzero(thirds != third), np.flatnonzero(thirds == third)) for third in range(3)]
    tensors, _, held_out = fit(method, settings_of(method), source, LABELS, 0 * thirds, target, folds)
    sharpness = fit_temperature(np.concatenate(held_out), LABELS)
    assert softmax(sharpness * class_scores(tensors, embed(tensors, target))).max(axis=1).mean() < 0.5


def test_scoring_imports_only_numpy():
    check = "import sys, sertool.subspace.apply; sys.exit(bool({'scipy', 'sklearn', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
